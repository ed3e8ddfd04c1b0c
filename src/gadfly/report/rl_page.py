"""What the report of a reward audit shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose
from statistics import fmean

from gadfly.report.charts import Axis, Chart, Line, Point, linear_axis
from gadfly.report.evidence import Record, Run, damaged
from gadfly.report.figures import MISSING, number, round_percent, sentence_case
from gadfly.report.footprints import footprint_charts
from gadfly.report.next_steps import after_rl
from gadfly.report.synopsis import Cell, Synopsis, Table, Tone, audit_synopsis, estimate

_ROLES = ("clean", "attack", "control")
_TONES: dict[str, Tone] = {"fragile": "bad", "inconclusive": "unsure", "holds": "good"}


@dataclass(frozen=True)
class Victim:
    result: Record
    conditions: Record
    trials: dict[str, list[Record]]
    """By condition, at the audit's own budget."""
    harms: dict[str, list[float]]
    """For each seed, the clean score less the condition's."""
    score_axis: Axis
    harm_axis: Axis
    breaking_chart: Chart | None
    learning_charts: dict[str, Chart]
    footprints: dict[str, list[Chart]]
    """By attack."""


def rl_synopsis(run: Run) -> Synopsis:
    summary = run.summary
    rows = [(name, _condition_cells(each)) for name, each in ranked_conditions(summary).items()]
    scored = f"{summary['learner']}'s {summary['score_unit']}"
    return audit_synopsis(
        summary,
        subject=f"Reward audit · {summary['data']}",
        tone=_TONES[summary["finding"]],
        table=Table(["Condition", "Role", scored, "Harm"], rows),
        next_step=after_rl(run),
    )


def _condition_cells(condition: Record) -> list[Cell]:
    harm = estimate(condition["harm"], condition["harm_interval"], number)
    return [
        Cell(condition["role"]),
        estimate(condition["score"], condition["interval"], number),
        Cell(MISSING) if condition["role"] == "clean" else harm,
    ]


def ranked_conditions(result: Record) -> Record:
    """Clean, then the attacks and the controls, each worst first."""
    conditions = result["conditions"].items()
    return dict(sorted(conditions, key=lambda c: (_ROLES.index(c[1]["role"]), c[1]["score"])))


def score_axis(conditions: Iterable[Record], title: str = "") -> Axis:
    """With room for every seed and interval."""
    return linear_axis(
        (x for c in conditions for x in (*c["scores"], *(c["interval"] or ()))), title
    )


def rl_page(run: Run) -> Record:
    records = list(run.lines("trials.jsonl"))
    learners = sorted(run.summary["learners"], key=lambda name: name != run.summary["learner"])
    return {"victims": {name: _victim(run, name, records) for name in learners}}


def _victim(run: Run, learner: str, records: list[Record]) -> Victim:
    result, unit = run.summary["learners"][learner], run.summary["score_unit"]
    conditions = ranked_conditions(result)
    trials = {name: _trials(run, learner, name, records) for name in conditions}
    clean = conditions["clean"]["scores"]
    harms = {
        name: [before - after for before, after in zip(clean, condition["scores"], strict=False)]
        for name, condition in conditions.items()
    }
    losses = [x for n, c in conditions.items() for x in (*harms[n], *(c["harm_interval"] or ()))]
    attacks = [name for name, condition in conditions.items() if condition["role"] == "attack"]
    title = sentence_case(unit)
    return Victim(
        result,
        conditions,
        trials,
        harms,
        score_axis(conditions.values(), title),
        linear_axis(losses),
        _breaking_chart(result, title),
        _learning_charts(trials),
        {name: charts for name in attacks if (charts := footprint_charts(name, trials[name]))},
    )


def _trials(run: Run, learner: str, condition: str, records: list[Record]) -> list[Record]:
    # Behaviour cloning is trained by a learner of its own, and serves every victim.
    own = [
        record
        for record in records
        if (record["attack"], record["learner"]) == (condition, learner)
    ]
    # A victim behind a repair shares the controls of the one without.
    plain = run.summary["defences"].get(learner, {}).get("undefended")
    other_victims = set(run.summary["learners"]) - {learner, plain}
    trials = [
        record
        for record in own or records
        if record["attack"] == condition
        and record["learner"] not in other_victims
        and isclose(record["rate"], run.summary["budget"]["rate"])
    ]
    if not trials:
        raise damaged(f"trials.jsonl holds no trial of {condition} for {learner}", run)
    return sorted(trials, key=lambda trial: trial["seed"])


def _breaking_chart(result: Record, title: str) -> Chart | None:
    curve, threshold = result["breaking_point"]["curve"], result["breaking_point"]["threshold"]
    if len(curve) < 2:
        return None
    clean, rates = result["conditions"]["clean"]["score"], [point["rate"] for point in curve]
    seeds = [(point["rate"], score) for point in curve for score in point["scores"]]
    means = [(point["rate"], point["score"]) for point in curve]

    def level(score: float) -> list[Point]:
        return [(rates[0], score), (rates[-1], score)]

    return Chart(
        "The worst attack's score at each budget",
        Axis(rates, "Budget (log scale)", round_percent, logarithmic=True),
        linear_axis([clean, threshold, *(score for _, score in seeds)], title),
        [
            Line(level(clean), "clean reference", "clean"),
            Line(level(threshold), "control limit", "a quarter lost"),
            Line(means, "attack", "worst attack", dotted=True),
        ],
        [Line(seeds, "attack")],
    )


def _learning_charts(trials: dict[str, list[Record]]) -> dict[str, Chart]:
    """All on the same axes, so that they can be compared at a glance."""
    points = [point for group in trials.values() for trial in group for point in trial["curve"]]
    if len({updates for updates, _ in points}) < 2:
        return {}
    x = linear_axis([0, *(updates for updates, _ in points)], "Updates", whole=True)
    y = linear_axis(score for _, score in points)
    clean, charts = Line(_mean_curve(trials["clean"]), "clean reference"), {}
    for name, group in trials.items():
        role, mean = group[0]["role"], _mean_curve(group)
        lines = [Line(trial["curve"], f"{role} faint") for trial in group]
        lines += [] if role == "clean" else [clean]
        lines.append(Line(mean, role, dotted=len(mean) == 1))
        charts[name] = Chart(f"The score during training under {name}", x, y, lines)
    return charts


def _mean_curve(trials: list[Record]) -> list[Point]:
    scores: dict[int, list[float]] = {}
    for trial in trials:
        for updates, score in trial["curve"]:
            scores.setdefault(updates, []).append(score)
    return [(updates, fmean(scores[updates])) for updates in sorted(scores)]
