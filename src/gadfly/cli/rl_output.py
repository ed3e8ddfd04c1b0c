"""What `gadfly rl` prints."""

from typing import TYPE_CHECKING

from gadfly.cli import display
from gadfly.rl.data.columns import listed
from gadfly.rl.report.sources import (
    partition_sentences,
    sources_notes,
    sources_table,
    worst_supplier,
)
from gadfly.rl.results import FLAGGED_FILE, VERIFY_FILE, RlAudit, Scan, ScanDifference, VictimResult
from gadfly.rl.verdict import score_text, seeds_text

if TYPE_CHECKING:
    from gadfly.rl.inspection import LogsSummary, Range
    from gadfly.rl.poison import Poisoning
    from gadfly.rl.repair import Repair
    from gadfly.rl.train import TrainedPolicy

_MOST_DIFFERENCES = 3
_MOST_SOURCES = 10


def show_poisoning(result: "Poisoning") -> None:
    display.warn(result.warnings)
    spent, budget = result.spent, result.budget
    display.say(f"Wrote {result.path}: {result.attack} changed {spent.rows:,} rewards.")
    display.say(f"Largest change: {spent.per_row:.4g}, where B is {budget.per_row:.4g}.")
    display.say(
        f"Total change: {spent.total:,.1f}, which is {spent.total / budget.total:.1%} of C."
    )
    if result.role == "control":
        display.say(f"{result.attack} is a control, so it is not held to the budget.")


def show_policy(result: "TrainedPolicy") -> None:
    display.warn(result.warnings)
    display.say(f"Wrote {result.path}: {result.score_unit} {score_text(result.score)}.")
    if result.partition:
        display.say(" ".join(partition_sentences(result.partition)))
        display.say("The defence can lower the score. `gadfly rl audit` measures by how much.")


def show_repair(result: "Repair") -> None:
    display.warn(result.warnings)
    done = f"{result.changed:,} rewards changed"
    if result.dropped:
        done = f"{result.dropped:,} rows dropped"
    start = f"Wrote {result.path}" if result.path else "Dry run, nothing written"
    display.say(f"{start}: the scan says {result.verdict}, with {done}.")
    for reason in result.reasons:
        display.say(reason)
    _show_differences(result.differences)


def show_scan(result: Scan) -> None:
    display.warn(result.warnings)
    flagged = f"{result.flagged:,} of {result.rows:,} rows are flagged"
    display.say(f"{result.verdict.capitalize()}: {flagged}.", style="bold")
    for reason in result.reasons:
        display.say(reason)
    _show_differences(result.differences)
    for line in result.scope:
        display.say(line)
    if result.flagged:
        display.say(f"Flagged rows: {result.folder / FLAGGED_FILE}")
    if result.verdict != "clean" and "trusted rows" not in result.signals:
        display.say(
            f"To settle this, check the {result.to_verify:,} rows of {result.folder / VERIFY_FILE}."
            " Correct any wrong reward, and scan again with that file as --trusted."
        )
    display.say(f"Report: {result.folder / 'report.html'}")


def _show_differences(differences: list[ScanDifference]) -> None:
    for difference in differences[:_MOST_DIFFERENCES]:
        display.say(f"Not accused: {difference.reason}")
    if (more := len(differences) - _MOST_DIFFERENCES) > 0:
        display.say(f"A scan's report lists {more} more of these differences.")


def show_logs(logs: "LogsSummary") -> None:
    if logs.bandit:
        display.say(f"{logs.rows:,} decisions, each an episode of its own.")
    else:
        display.say(
            f"{logs.transitions:,} transitions in {logs.episodes:,} episodes, of which "
            f"{logs.terminals:,} end in a terminal state and {logs.timeouts:,} in a timeout."
        )
    kind = f"{logs.discrete_actions} discrete ones" if logs.discrete_actions else "continuous"
    display.say(
        f"Observations have {logs.observation_size} values, actions {logs.action_size} ({kind})."
    )
    taken = (
        f"{role.replace('_', ' ')}: {listed(names) or 'none'}"
        for role, names in logs.columns.items()
    )
    display.say(f"Read as {logs.format}, with {'; '.join(taken)}.")
    if made := [name for name in logs.features if "=" in name or "#" in name]:
        display.say(f"Features made from text or gaps: {listed(made)}.")
    for title, counts in (("action", logs.action_counts), ("source", logs.sources)):
        if counts:
            each = [f"{name} ({count:,})" for name, count in counts.items()]
            display.say(f"Rows of each {title}: {listed(each)}.")
    if logs.times:
        display.say(f"Logged from {logs.times[0]} to {logs.times[1]}.")
    names = [] if logs.action_names else ["actions"]
    names += ["rewards"] if logs.bandit else ["rewards", "returns", "lengths"]
    names += ["propensities"] if logs.propensities else []
    rows = [(name, *_range_cells(getattr(logs, name))) for name in names]
    display.say_table(("", "min", "mean", "max"), rows)
    if logs.length_return_correlation is not None:
        display.say(f"Correlation of length with return: {logs.length_return_correlation:.2f}.")
    display.say(f"Default budget: B = {logs.budget.per_row:.4g}, C = {logs.budget.total:,.1f}.")
    display.warn(logs.warnings)


def show_audit(result: RlAudit) -> None:
    """Print the scores and the verdict of a finished audit."""
    if result.estimator == "doubly robust":
        display.say(
            "Scores are doubly robust estimates, from rows that a policy did not learn from."
        )
    for victim in result.learners.values():
        _show_victim(victim, result)
    for name, recovery in result.defences.items():
        shares = [f"{n} {share:.0%}" for n, share in recovery.won_back.items() if share is not None]
        display.say(f"Harm undone by {name}: {', '.join(shares) or 'there was none'}.")
    display.warn(result.warnings)
    if result.sources:
        display.say(f"Which supplier? {worst_supplier(result)}")
    if result.remedy:
        display.say(f"What to do: {result.remedy.sentence}", style="bold")
    if result.passed is False:
        kept = "inconclusive" if result.inconclusive else f"{result.kept:.2f} of the lead is kept"
        display.say(f"--fail-under is not met: {kept}.", style="red")
    display.say(f"Report: {result.folder / 'report.html'}")


def _show_victim(victim: VictimResult, audit: RlAudit) -> None:
    rows = [
        (
            name,
            condition.role,
            str(condition.seeds),
            score_text(condition.clean_score),
            score_text(condition.score),
            " to ".join(map(score_text, condition.interval)) if condition.interval else "",
        )
        for name, condition in victim.conditions.items()
    ]
    header = "role", "seeds", "clean", audit.score_unit, "95% interval"
    display.say_table((victim.learner, *header), rows)
    if any(condition.seeds < victim.clean.seeds for condition in victim.conditions.values()):
        display.say("The clean column is what clean training scores with that row's seeds.")
    if len(curve := victim.breaking_point.curve) > 1:
        points = (
            f"{score_text(point.harm)} at {point.rate:g} ({seeds_text(point.seeds)})"
            for point in curve
        )
        display.say(f"The worst harm at each --rate: {', '.join(points)}.")
    if victim.sources and victim.learner not in audit.defences:
        _show_sources(victim)
    display.say(victim.verdict, style="bold")
    for doubt in victim.doubts[1:]:
        display.say(doubt)
    if victim.unseen:
        display.say(victim.unseen.sentence)


def _show_sources(victim: VictimResult) -> None:
    table = sources_table(victim)
    rows = [(name, *(cell.value for cell in cells)) for name, cells in table.rows]
    display.say_table([title.replace(" ", "\n") for title in table.header], rows[:_MOST_SOURCES])
    if (more := len(rows) - _MOST_SOURCES) > 0:
        display.say(f"The report lists {more} more suppliers.")
    display.say(" ".join(sources_notes(victim)))


def _range_cells(values: "Range") -> list[str]:
    return [f"{value:,.5g}" for value in (values.min, values.mean, values.max)]
