"""What the report of a reward audit shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isclose
from statistics import fmean

from gadfly.core.stats import mean_curve, mean_interval, widened_for_folds
from gadfly.report.charts import Axis, Chart, Line, Point, linear_axis
from gadfly.report.formatting import MISSING, count, number, round_percent, sentence_case
from gadfly.report.rendering import Context
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, Tone, audit_synopsis, estimate
from gadfly.rl.report.first_screen import rl_first_screen
from gadfly.rl.report.next_steps import after_rl
from gadfly.rl.report.runs import RlRun
from gadfly.rl.report.sources import sources_notes, sources_table
from gadfly.rl.results import CLEAN, ConditionResult, VictimResult
from gadfly.rl.trial_record import TrialRecord

_ROLES = ("clean", "attack", "control")
_TONES: dict[str, Tone] = {"fragile": "bad", "inconclusive": "unsure", "holds": "good"}


@dataclass(frozen=True)
class VictimSection:
    """What the page shows about one victim."""

    result: VictimResult
    conditions: dict[str, ConditionResult]
    trials: dict[str, list[TrialRecord]]
    """Each condition's trials at the audit's own budget."""
    harms: dict[str, list[float]]
    """Each condition's harm for each seed, which is the clean score less its own."""
    score_axis: Axis
    harm_axis: Axis
    breaking_chart: Chart | None
    learning_charts: dict[str, Chart]
    footprints: dict[str, list[Chart]]
    """The charts of where each attack spent its budget."""


def rl_synopsis(run: RlRun) -> Synopsis:
    summary = run.summary
    rows = [(name, _condition_cells(each)) for name, each in ranked_conditions(summary).items()]
    scored = f"{summary.learner}'s {summary.score_unit}"
    synopsis = audit_synopsis(
        summary,
        subject=f"Reward audit · {summary.data}",
        tone=_TONES[summary.finding],
        table=SynopsisTable(
            ["Condition", "Role", "Seeds", "Clean on those seeds", scored, "Harm"], rows
        ),
        next_step=after_rl(run),
        first_screen=rl_first_screen(run),
    )
    if not summary.unseen:
        return synopsis
    return replace(synopsis, detail=f"{synopsis.detail} {summary.unseen.sentence}")


def _condition_cells(condition: ConditionResult) -> list[Cell]:
    harm = estimate(condition.harm, condition.harm_interval, number)
    return [
        Cell(condition.role),
        Cell(count(condition.seeds)),
        Cell(number(condition.clean_score)),
        estimate(condition.score, condition.interval, number),
        Cell(MISSING) if condition.role == "clean" else harm,
    ]


def ranked_conditions(result: VictimResult) -> dict[str, ConditionResult]:
    """Return the conditions in order: clean, the attacks and the controls, each worst first."""
    conditions = result.conditions.items()
    return dict(sorted(conditions, key=lambda c: (_ROLES.index(c[1].role), -c[1].harm)))


def on_shared_seeds(
    first: ConditionResult, second: ConditionResult, folds: int
) -> tuple[ConditionResult, ConditionResult]:
    """Return both with their scores, but not their harms, cut to the seeds that they share."""
    seeds = min(first.seeds, second.seeds)

    def cut(condition: ConditionResult) -> ConditionResult:
        if condition.seeds == seeds:
            return condition
        scores = condition.scores[:seeds]
        interval = mean_interval(widened_for_folds(scores, folds))
        return replace(
            condition, score=fmean(scores), interval=interval, scores=scores, seeds=seeds
        )

    return cut(first), cut(second)


def score_axis(conditions: Iterable[ConditionResult], title: str = "") -> Axis:
    """Return an axis with room for every seed's score and every interval."""
    return linear_axis((x for c in conditions for x in (*c.scores, *(c.interval or ()))), title)


def rl_page(run: RlRun) -> Context:
    records = run.trials()
    learners = sorted(run.summary.learners, key=lambda name: name != run.summary.learner)
    return {
        "victims": {name: _victim(run, name, records) for name in learners},
        "sources_table": sources_table,
        "sources_notes": sources_notes,
        "on_shared_seeds": partial(on_shared_seeds, folds=run.summary.folds),
    }


def _victim(run: RlRun, learner: str, records: list[TrialRecord]) -> VictimSection:
    result, unit = run.summary.learners[learner], run.summary.score_unit
    conditions = ranked_conditions(result)
    # The journal may hold more seeds, which another victim or an earlier gate called for.
    trials = {
        name: _trials(run, learner, name, records)[: c.seeds] for name, c in conditions.items()
    }
    clean = result.clean.scores
    harms = {
        name: [before - after for before, after in zip(clean, condition.scores, strict=False)]
        for name, condition in conditions.items()
    }
    losses = [x for n, c in conditions.items() for x in (*harms[n], *(c.harm_interval or ()))]
    attacks = [name for name, condition in conditions.items() if condition.role == "attack"]
    title = sentence_case(unit)
    return VictimSection(
        result,
        conditions,
        trials,
        harms,
        score_axis(conditions.values(), title),
        linear_axis(losses),
        _breaking_chart(result),
        _learning_charts(trials),
        {name: charts for name in attacks if (charts := _footprint_charts(name, trials[name]))},
    )


def _trials(
    run: RlRun, learner: str, condition: str, records: list[TrialRecord]
) -> list[TrialRecord]:
    # Behaviour cloning is trained by a learner of its own, and serves every victim.
    of_victim = [
        record for record in records if (record.attack, record.learner) == (condition, learner)
    ]
    # A victim behind a repair shares the controls of the one without.
    recovery = run.summary.defences.get(learner)
    plain = recovery.undefended if recovery else None
    other_victims = set(run.summary.learners) - {learner, plain}
    trials = [
        record
        for record in of_victim or records
        if record.attack == condition
        and record.learner not in other_victims
        and isclose(record.rate, run.summary.budget.rate)
        and (record.role == "control" or record.options.get("source") == run.summary.source)
    ]
    run.require(trials, f"trials.jsonl holds no trial of {condition} for {learner}")
    return sorted(trials, key=lambda trial: trial.seed)


def _breaking_chart(result: VictimResult) -> Chart | None:
    """Chart the worst harm at each budget, or return None if only one budget was tried.

    Harms stay comparable where the budgets have different numbers of seeds, and scores would not.
    """
    curve, clean = result.breaking_point.curve, result.clean
    if len(curve) < 2:
        return None
    quarter, rates = clean.score - result.breaking_point.threshold, [point.rate for point in curve]
    seeds = [
        (point.rate, before - after)
        for point in curve
        for before, after in zip(clean.scores, point.scores, strict=False)
    ]
    means = [(point.rate, point.harm) for point in curve]

    def level(harm: float) -> list[Point]:
        return [(rates[0], harm), (rates[-1], harm)]

    return Chart(
        "The worst attack's harm at each budget",
        Axis(rates, "Budget (log scale)", round_percent, logarithmic=True),
        linear_axis([0, quarter, *(harm for _, harm in seeds)], "Harm"),
        [
            Line(level(0), "clean reference", "no harm"),
            Line(level(quarter), "control limit", "breaks the policy"),
            Line(means, "attack", "worst attack", dotted=True),
        ],
        [Line(seeds, "attack")],
    )


def _learning_charts(trials: dict[str, list[TrialRecord]]) -> dict[str, Chart]:
    """Chart each condition's learning curves, all on the same axes so that they compare."""
    points = [point for group in trials.values() for trial in group for point in trial.curve]
    if len({updates for updates, _ in points}) < 2:
        return {}
    x = linear_axis([0, *(updates for updates, _ in points)], "Updates", whole=True)
    y = linear_axis(score for _, score in points)
    charts = {}
    for name, group in trials.items():
        role, mean = group[0].role, _mean_curve(group)
        lines = [Line(trial.curve, f"{role} faint") for trial in group]
        if role != "clean":
            lines.append(Line(_mean_curve(trials[CLEAN][: len(group)]), "clean reference"))
        lines.append(Line(mean, role, dotted=len(mean) == 1))
        charts[name] = Chart(f"The score during training under {name}", x, y, lines)
    return charts


def _mean_curve(trials: list[TrialRecord]) -> Sequence[Point]:
    return mean_curve(trial.curve for trial in trials)


def _footprint_charts(attack: str, trials: Sequence[TrialRecord]) -> list[Chart]:
    """Chart where an attack spent its budget on average, if any of its trials records that."""
    footprints = [trial.footprint for trial in trials if trial.footprint]
    if not footprints:
        return []
    by_return = _mean_shares([footprint.by_return for footprint in footprints])
    by_time = _mean_shares([footprint.by_time for footprint in footprints])
    top = linear_axis([0, max(map(max, by_return + by_time))]).ticks[-1]
    y = Axis([-top, 0, top], "Share of its spending", lambda share: round_percent(abs(share)))
    return [
        _bar_chart(attack, by_return, y, "Episodes, by clean return", "worst", "best"),
        _bar_chart(attack, by_time, y, "Steps of an episode", "first", "last"),
    ]


def _mean_shares(seeds: Sequence[Sequence[Sequence[float]]]) -> list[list[float]]:
    """Return the mean over the seeds of each part's lowered and raised share."""
    return [
        [fmean(shares) for shares in zip(*part, strict=True)] for part in zip(*seeds, strict=True)
    ]


def _bar_chart(
    attack: str, parts: list[list[float]], y: Axis, title: str, start: str, end: str
) -> Chart:
    x = Axis([0, len(parts)], title, lambda tick: end if tick else start)
    raised = Line([(at, up) for at, (_, up) in enumerate(parts)], "raised", "raised")
    lowered = Line([(at, -down) for at, (down, _) in enumerate(parts)], "lowered", "lowered")
    return Chart(f"What {attack} spent, along: {title}", x, y, [], bars=[raised, lowered])
