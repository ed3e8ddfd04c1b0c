"""Print the results of the `gadfly text` commands."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from gadfly.cli import display
from gadfly.report.formatting import counted, percent

if TYPE_CHECKING:
    from gadfly.core.stats import Interval
    from gadfly.models.usage import ServerUsage
    from gadfly.report.synopsis import SynopsisTable
    from gadfly.text.estimate import TextEstimate
    from gadfly.text.replay import Replay
    from gadfly.text.results import AttackResult, Hardening, TextAudit

_MOST_CLASSES_SHOWN = 5


def show_audit(result: "TextAudit") -> None:
    """Print the short verdict of a finished audit."""
    rows = [
        (
            name,
            f"{attack.succeeded:,} of {attack.attacked:,}",
            *share(attack.success_rate if attack.attacked else None, attack.interval),
            f"{attack.mean_queries:.1f}",
            f"{attack.learning_queries:,}",
        )
        for name, attack in _in_table_order(result)
    ]
    display.say(columns(result.text_column, result.label_column))
    costs = "queries\na text", "queries\nto learn"
    display.say_table(("attack", "fooled", "rate", "95% interval", *costs), rows)
    if len(result.attackers) > 1:
        _show_attackers(result)
    if len(result.families) > 1:
        _show_families(result)
    if len(result.languages) > 1:
        counts = [
            (language.name, f"{language.fooled:,} of {language.attacked:,}")
            for language in result.languages.values()
        ]
        display.say_table(("language", "fooled"), counts)
    _show_usage(result.usage, "Sent to")
    display.say(result.verdict, style="bold")
    display.warn(warning for warning in result.warnings if warning not in result.verdict)
    if result.resumed_answers:
        display.say(f"The run was resumed, and reused {result.resumed_answers:,} saved answers.")
    if result.gates.get("--fail-under") is False:
        _say_not_met(result.gated_accuracy, result.inconclusive, result.measure)
    if result.gates.get("--max-false-positives") is False:
        bounds = None if result.inconclusive else result.false_positive_interval
        cause = bounds and f"the false-positive rate may be as high as {percent(bounds[1])}"
        display.say_not_met("--max-false-positives", cause or None)
    display.say_met(result.gates)
    display.say(f"Report: {result.folder / 'report.html'}")


def _in_table_order(result: "TextAudit") -> "Iterator[tuple[str, AttackResult]]":
    for name, attack in result.attacks.items():
        yield name, attack
        if name in result.on_sample:
            yield "  on the sample", result.on_sample[name]


def _show_usage(usage: "dict[str, ServerUsage]", opening: str) -> None:
    for role, server in usage.items():
        tokens = f", with {server.input_tokens:,} tokens in and {server.output_tokens:,} out"
        requests = f"{server.requests:,} requests{tokens if server.input_tokens else ''}"
        display.say(f"{opening} the {role}: {requests}.")


def _show_attackers(result: "TextAudit") -> None:
    rows = [
        (name, f"{attacker.tries:,}", *share(attacker.accuracy_under_attack, attacker.interval))
        for name, attacker in result.attackers.items()
    ]
    display.say_table(("attacker", "tries", f"{result.measure} left", "95% interval"), rows)


def _show_families(result: "TextAudit") -> None:
    rows = [
        (
            name,
            f"{family.succeeded:,} of {family.attacked:,}",
            *share(family.success_rate if family.attacked else None, family.interval),
            "" if family.past_threshold is None else f"{family.past_threshold:.2f}",
        )
        for name, family in result.families.items()
    ]
    header = (
        "family of\nedits, alone",
        "fooled",
        "rate",
        "95% interval",
        "score past\nthe threshold",
    )
    display.say_table(header, rows)


def _say_synopsis_table(table: "SynopsisTable") -> None:
    lines = [(name, *map(str, cells)) for name, cells in table.rows]
    display.say_table(tuple(title.lower() for title in table.header), lines)


def show_hardening(result: "Hardening") -> None:
    from gadfly.text.report.harden_page import before_and_after, candidate_table, trade_off_table

    if result.candidates:
        display.say(f"The defences were chosen on {result.held_out_texts:,} held-out texts:")
        _say_synopsis_table(candidate_table(result))
    if result.trade_off:
        display.say(
            "Thresholds were set for each cap (--max-false-positives) on held-out texts. The test "
            "texts give these figures, which may lie above a cap by chance:"
        )
        _say_synopsis_table(trade_off_table(result))
    table = before_and_after(result).rows
    rows = [(name, *(cell.value for cell in cells)) for name, cells in table]
    old, new = result.before.clean_accuracy_by_class, result.after.clean_accuracy_by_class
    if not result.harmful and len(old) <= _MOST_CLASSES_SHOWN:
        rows[1:1] = [(f"  of {label}", f"{old[label]:.1%}", f"{new[label]:.1%}") for label in old]
    display.say_table(("", "before", "after"), rows)
    display.say(result.verdict, style="bold")
    if scope := result.proven_recall_scope:
        display.say(f"{scope.covers} {scope.leaves_out}")
    display.warn(warning for warning in result.warnings if warning not in result.verdict)
    if result.passed is False:
        gated = result.after.attackers.get(result.gate_on or "", result.after)
        measure = "recall" if result.harmful else "accuracy"
        _say_not_met(gated.accuracy_under_attack, result.inconclusive, measure)
    display.say_met(result.gates)
    display.say(f"Defences: {', '.join(result.defences) or 'none'}")
    display.say(f"Model: {result.folder}")
    display.say(f"Report: {result.folder / 'report.html'}")


def show_replay(result: "Replay") -> None:
    shares = {
        "clean": (result.audited_clean_accuracy, result.clean_accuracy),
        "under the examples": (result.audited_accuracy_under_attack, result.accuracy_under_replay),
    }
    rows = [(name, f"{old:.1%}", f"{new:.1%}") for name, (old, new) in shares.items()]
    display.say_table((f"accuracy on {result.texts:,} texts", "audited", "now"), rows)
    display.say(result.verdict, style="bold")
    if result.regressions:
        lost = counted(len(result.regressions), "text")
        display.say(f"This model gets {lost} wrong that withstood the audit.")
    display.say("A replay seeks no new example, so a fresh audit may find more.")
    if result.passed is False:
        _say_not_met(result.accuracy_under_replay, result.inconclusive)
    display.say_met({"--fail-under": result.passed})


def show_estimate(estimate: "TextEstimate") -> None:
    display.say(
        f"The audit would send at most {estimate.queries_total:,} queries. Of those, "
        f"{estimate.learning_queries:,} are for learning, and the rest are for attacks on "
        f"{estimate.texts:,} texts. Most searches end well before their budget."
    )
    if estimate.model_seconds is not None:
        display.say(
            f"The model's time for them all would be about "
            f"{timedelta(seconds=round(estimate.model_seconds))} (h:mm:ss), "
            f"going by the {estimate.queries_sent} queries just sent."
        )
    _show_usage(estimate.usage, "For")
    if "model" in estimate.usage and estimate.usage["model"].requests < estimate.queries_total:
        display.say("That assumes full batches. A small audit sends more requests than this.")
    if "model" in estimate.usage and not estimate.usage["model"].input_tokens:
        display.say("The model's server does not count tokens.")
    if estimate.unreadable_replies:
        display.say(
            f"{estimate.unreadable_replies} of {estimate.queries_sent // 2} replies named no "
            "class. Check the prompt, or say what a word means with --synonym."
        )


def columns(texts: str, labels: str | None) -> str:
    return f"Text column: {texts!r}. Label column: {'none' if labels is None else repr(labels)}."


def share(rate: float | None, interval: "Interval | None") -> tuple[str, str]:
    if rate is None or interval is None:
        return "", ""
    return f"{rate:.1%}", "{:.1%} to {:.1%}".format(*interval)


def _say_not_met(accuracy: float, inconclusive: bool, measure: str = "accuracy") -> None:
    cause = f"{measure} under attack is {percent(accuracy)}"
    display.say_not_met("--fail-under", None if inconclusive else cause)
