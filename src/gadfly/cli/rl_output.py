"""What `gadfly rl` prints."""

from typing import TYPE_CHECKING

from gadfly.cli import display
from gadfly.report.formatting import counted
from gadfly.rl.data.columns import listed
from gadfly.rl.report.sources import (
    partition_sentences,
    sources_notes,
    sources_table,
    worst_supplier,
)
from gadfly.rl.results import (
    FLAGGED_FILE,
    VERIFY_FILE,
    Recovery,
    RlAudit,
    Scan,
    ScanDifference,
    VictimResult,
)
from gadfly.rl.verdict import score_text

if TYPE_CHECKING:
    from gadfly.rl.inspection import LogsSummary, Range
    from gadfly.rl.poison import Poisoning
    from gadfly.rl.repair import Repair
    from gadfly.rl.train import TrainedPolicy

_MOST_DIFFERENCES = 3
_MOST_SOURCES = 10
_TERMS = (
    "Clean training uses the rewards as logged. A control has rewards that mislead it or tell it "
    "nothing, and shows how low a policy can fall."
)


def show_poisoning(result: "Poisoning") -> None:
    display.warn(result.warnings)
    spent, budget = result.spent, result.budget
    display.say(f"Wrote {result.path}, in which {result.attack} changed {spent.rows:,} rewards.")
    display.say(
        f"The largest change is {spent.per_row:.4g}, and the budget allows {budget.per_row:.4g}. "
        f"The changes add up to {spent.total:,.1f}, which is {spent.total / budget.total:.1%} of "
        "what the budget allows."
    )
    if result.role == "control":
        display.say(f"{result.attack} is a control, so it is not held to the budget.")


def show_policy(result: "TrainedPolicy") -> None:
    display.warn(result.warnings)
    display.say(
        f"Wrote {result.path}. The policy's {result.score_unit} is {score_text(result.score)}."
    )
    if result.partition:
        display.say(" ".join(partition_sentences(result.partition)))
        display.say("The defence can lower the score. `gadfly rl audit` measures by how much.")


def show_repair(result: "Repair") -> None:
    display.warn(result.warnings)
    change = f"changes {result.changed:,} rewards"
    if result.dropped:
        change = f"drops {result.dropped:,} rows"
    display.say_repair(result.path, result.verdict, change)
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
            f"To settle this, check the {result.to_verify:,} rows of {result.folder / VERIFY_FILE} "
            "against your own records. Correct any wrong reward in that file, and scan again with "
            "the file as --trusted."
        )
    display.say(f"Report: {result.folder / 'report.html'}")


def _show_differences(differences: list[ScanDifference]) -> None:
    for difference in differences[:_MOST_DIFFERENCES]:
        display.say(f"Not accused: {difference.reason}")
    if (more := len(differences) - _MOST_DIFFERENCES) > 0:
        display.say(f"A scan's report lists {more} more of these differences.")


def show_logs(logs: "LogsSummary") -> None:
    if logs.bandit:
        display.say(f"The logs hold {logs.rows:,} decisions, each an episode of its own.")
    else:
        display.say(
            f"The logs hold {counted(logs.transitions, 'transition')} in "
            f"{counted(logs.episodes, 'episode')}, of which {logs.terminals:,} ended in a terminal "
            f"state and {logs.timeouts:,} in a timeout."
        )
    actions = f"There are {logs.discrete_actions} discrete actions."
    if not logs.discrete_actions:
        actions = f"An action has {counted(logs.action_size, 'continuous value')}."
    display.say(f"An observation has {counted(logs.observation_size, 'value')}. {actions}")
    taken = (
        f"{role.replace('_', ' ')}: {listed(names) or 'none'}"
        for role, names in logs.columns.items()
    )
    display.say(f"The format is {logs.format}, and the columns are read as {'; '.join(taken)}.")
    if made := [name for name in logs.features if "=" in name or "#" in name]:
        display.say(f"Features made from text or gaps: {listed(made)}.")
    for title, counts in (("action", logs.action_counts), ("supplier", logs.sources)):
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
    display.say(
        f"By default, an attack may change one reward by up to {logs.budget.per_row:.4g}, and all "
        f"of them together by {logs.budget.total:,.1f}."
    )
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
        display.say(_harm_undone(name, recovery))
    display.warn(result.warnings)
    if result.sources:
        display.say(f"Which supplier? {worst_supplier(result)}")
    if result.remedy:
        display.say(f"What to do: {result.remedy.sentence}", style="bold")
    if result.passed is False:
        kept = f"the policy keeps only {result.kept or 0:.2f} of clean training's lead"
        display.say_not_met("--fail-under", None if result.inconclusive else kept)
    display.say_met(result.gates)
    display.say(f"Report: {result.folder / 'report.html'}")


def _harm_undone(learner: str, recovery: Recovery) -> str:
    shares = [
        f"{share:.0%} under {attack}"
        for attack, share in recovery.won_back.items()
        if share is not None
    ]
    if not shares:
        return f"No attack did any harm for {learner} to undo."
    return f"{learner} undoes this much of the harm: {', '.join(shares)}."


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
    display.say(_TERMS)
    if any(condition.seeds < victim.clean.seeds for condition in victim.conditions.values()):
        display.say("The clean column is what clean training scores with that row's seeds.")
    if len(curve := victim.breaking_point.curve) > 1:
        budgets = [
            (f"{point.rate:g}", point.attack, str(point.seeds), score_text(point.harm))
            for point in curve
        ]
        lost = f"{audit.score_unit} lost"
        display.say_table(("budget (--rate)", "worst attack", "seeds", lost), budgets, labels=2)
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
    display.say_table(
        [title.lower().replace(" ", "\n") for title in table.header], rows[:_MOST_SOURCES]
    )
    if (more := len(rows) - _MOST_SOURCES) > 0:
        display.say(f"The report lists {more} more suppliers.")
    display.say(" ".join(sources_notes(victim)))


def _range_cells(values: "Range") -> list[str]:
    return [f"{value:,.5g}" for value in (values.min, values.mean, values.max)]
