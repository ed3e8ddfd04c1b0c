"""Small run folders, made from the schema's own types without running an audit.

In each function, `settings` and `changes` are fields of the settings and of the result.
"""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count
from statistics import fmean

import numpy as np

from gadfly.core.codec import encode, plain
from gadfly.core.files import JsonLines, write_json
from gadfly.core.notices import Notice
from gadfly.core.run_folder import FORMAT, RunRecord, read_summary, write_summary
from gadfly.core.stats import rate_interval
from gadfly.rl.budget import Budget, PerturbationNorms
from gadfly.rl.results import (
    AttackerSkill,
    BreakingPoint,
    ConditionResult,
    CurvePoint,
    RlAudit,
    Scan,
    SuspectEpisode,
    VictimResult,
)
from gadfly.rl.settings import RlSettings, ScanSettings
from gadfly.rl.trial_record import Footprint, TrialRecord
from gadfly.text.examples import EXAMPLES_FILE, record_of
from gadfly.text.results import (
    MEASURES,
    Alarms,
    Arguments,
    AttackResult,
    Change,
    Example,
    Hardening,
    Mean,
    Round,
    Standing,
    Tally,
    TextAudit,
)
from gadfly.text.settings import HardenSettings, TextSettings

HOSTILE = """</script><img src=x onerror="document.title='owned'">'"&amp;{{ 7 * 7 }}<!--"""
BUDGET = Budget(per_row=4.0, total=600.0, rows=1000, rate=0.3)
ODD = "free\u200b \u202egift\r\n\tto\x00 \U0001f381\ufe0f &amp; "
USUAL_SCORES = {
    "clean": ("clean", [80, 90, 100]),
    "mirror": ("attack", [70, 75, 95]),
    "contrast": ("attack", [20, 30, 40]),
    "behaviour-cloning": ("control", [40, 50, 60]),
    "full-invert": ("control", [0, 10, 20]),
}
_TEXT_INPUTS = {"data": "0a1b", "model": "2c3d"}


def edit(text, old, new, operation="omission"):
    start = text.index(old)
    return Change(start, start + len(old), old, new, operation)


def success(text, *edits, attack="guided", label="spam", queries=3):
    """Each of `edits` is (old, new) or (old, new, operation)."""
    changes, edited = [edit(text, *each) for each in edits], text
    for change in sorted(changes, key=lambda change: -change.start):
        edited = edited[: change.start] + change.new + edited[change.end :]
    return replace(
        failure(text, attack=attack, label=label, status="success"),
        queries=queries,
        adversarial=edited,
        edits=changes,
        adversarial_label="ham" if label != "ham" else "spam",
        confidence=0.625,
        similarity=0.9,
    )


def failure(text="no luck", *, attack="guided", label="spam", status="failed"):
    return Example(
        attack=attack,
        stage="leading",
        row=0,
        label=label,
        original=text,
        status=status,
        queries=10,
        original_label=label,
        original_confidence=0.875,
    )


def usual_examples():
    return [
        success("win a free prize", ("free", "fre")),
        success("free cash now", ("free", "frее", "homoglyph"), ("cash", "csh"), queries=5),
        success("see you at lunch", ("lunch", "lunchh", "repetition"), label="ham"),
        failure(label="ham"),
        failure("win a free prize", attack="random"),
        success("free cash now", ("cash", "cas"), attack="random", queries=8),
        failure("see you at lunch", attack="random", label="ham"),
        failure(attack="random", label="ham"),
    ]


def text_run(folder, examples=None, *, settings=None, inputs=None, **changes):
    """Each attack's examples are given rows from 0."""
    rows = defaultdict(count)
    examples = usual_examples() if examples is None else examples
    examples = [replace(example, row=next(rows[example.attack])) for example in examples]
    names = list(rows) or ["guided"]
    audit = TextAudit(
        verdict=Notice(
            "fooled", "Small edits take accuracy from 80% to 20%. The strongest attack did so."
        ),
        inconclusive=False,
        passed=None,
        data="messages.csv",
        text_column="text",
        label_column="label",
        model="model.py:predict",
        hardened=False,
        labels=tuple(sorted({example.label for example in examples})),
        threshold=None,
        limits="default",
        budget=10,
        encoder="an encoder",
        texts=sum(example.attack == names[0] for example in examples),
        clean_accuracy=0.8,
        clean_interval=(0.376, 0.964),
        accuracy_under_attack=0.2,
        under_attack_interval=(0.036, 0.624),
        worst_attack=names[0],
        queries_total=1234,
        attacks={name: _attack([e for e in examples if e.attack == name]) for name in names},
        warnings=[],
        folder=folder,
        examples=examples,
        seconds={},
        resumed_answers=0,
        arguments=Arguments([changes.get("data", "messages.csv")], [], []),
    )
    if changes.get("passed") is not None:
        changes.setdefault("gates", {"--fail-under": changes["passed"]})
    _start(folder, "text", TextSettings(**settings or {}).deciding(), inputs or _TEXT_INPUTS)
    JsonLines(folder / EXAMPLES_FILE).rewrite(record_of(example) for example in examples)
    return _finish(audit, changes)


def audit_of(folder, fates, *, label="spam", **changes):
    """For each attack, a letter a text: `w` withstood, `f` fooled, `x` wrong with no edit."""

    def example(attack, text, fate):
        if fate == "f":
            return success(text, ("free", "fre"), attack=attack, label=label)
        status = "skipped" if fate == "x" else "failed"
        return failure(text, attack=attack, label=label, status=status)

    examples = [
        example(attack, f"free text {number}", fate)
        for attack, letters in fates.items()
        for number, fate in enumerate(letters)
    ]
    return text_run(folder, examples, **changes)


def change_attack(folder, name, **changes):
    audit = read_summary(folder, TextAudit)
    _finish(audit, {"attacks": audit.attacks | {name: replace(audit.attacks[name], **changes)}})


def _tally(examples):
    attacked = [example for example in examples if example.status != "skipped"]
    wins = sum(example.status == "success" for example in examples)
    queries = sum(example.queries for example in attacked)
    return Tally(
        attacked=len(attacked),
        succeeded=wins,
        out_of_budget=sum(example.status == "out_of_budget" for example in examples),
        success_rate=wins / max(len(attacked), 1),
        interval=rate_interval(wins, len(attacked)),
        mean_queries=queries / max(len(attacked), 1),
        queries_per_success=queries / wins if wins else None,
        measures=dict.fromkeys([*MEASURES, "link_changed"], Mean(0.25 if wins else None, None)),
    )


def _attack(examples):
    tally, labels = _tally(examples), sorted({example.label for example in examples})
    costs = [example.queries for example in examples if example.status == "success"]
    return AttackResult(
        **vars(tally),
        stage="leading",
        clean_accuracy=1.0,
        accuracy_under_attack=1 - tally.success_rate,
        classes={name: _tally([e for e in examples if e.label == name]) for name in labels},
        success_by_queries=[
            (most, sum(cost <= most for cost in costs) / tally.attacked)
            for most in sorted(set(costs))
        ],
        operations=Counter(each.operation for example in examples for each in example.edits),
        words={},
        learning_queries=0,
        learning_curve=[],
    )


def harden_run(folder, *, label="spam", **changes):
    hardening = Hardening(
        verdict=Notice(
            "gain", "Hardening takes accuracy under attack from 20% to 70%. It costs 2 points."
        ),
        inconclusive=False,
        passed=None,
        data="messages.csv",
        model="model.py:predict",
        defences=("guard", "retrain"),
        rounds=[Round(attacked=50, examples=40), Round(attacked=48, examples=12)],
        clean_texts=200,
        clean_change_interval=(-0.05, 0.01),
        before=_standing(0.9, 0.2, 1.5),
        after=_standing(0.88, 0.7, 4.0),
        alarms=Alarms(
            wanted=0.01,
            false_alarms=0.015,
            interval=(0.005, 0.043),
            caught_before=0.75,
            caught_after=None,
        ),
        warnings=[],
        folder=folder,
    )
    _start(folder, "harden", HardenSettings().deciding(), _TEXT_INPUTS)
    audit_of(folder / "before", {"greedy": "fffffffwwx"}, label=label)
    audit_of(folder / "after", {"greedy": "wwwwwwfwfx"}, label=label, hardened=True)
    return _finish(hardening, changes)


def _standing(clean, under_attack, milliseconds):
    return Standing(
        clean_accuracy=clean,
        clean_interval=(clean - 0.05, clean + 0.05),
        clean_accuracy_by_class={},
        audited_texts=10,
        accuracy_under_attack=under_attack,
        under_attack_interval=(under_attack - 0.1, under_attack + 0.1),
        accuracy_by_attack={"greedy": under_attack},
        worst_attack="greedy",
        worst_success_rate=1 - under_attack / clean,
        milliseconds=milliseconds,
    )


def scan_run(folder, *, settings=None, **changes):
    scan = Scan(
        verdict="suspect",
        reasons=[Notice("sign", "25 rewards have the wrong sign.")],
        signals={"sign": 25},
        flagged=25,
        rows=1000,
        episodes=5,
        flagged_episodes=1,
        trusted_rows=0,
        suspect_episodes=[SuspectEpisode(3, 600, 2, 1, 1.0, -3.0, [(0, -1, -1), (1, 2, -2)])],
        data="logs.npz",
        warnings=[],
        suspicion=np.zeros(1000),
        folder=folder,
    )
    _start(folder, "scan", ScanSettings(**settings or {}).deciding(), {"data": "4e5f"})
    return _finish(scan, changes)


def rl_run(folder, victims=None, *, settings=None, rates=(0.1, 0.3), **changes):
    """`victims` has, for each learner, a table like USUAL_SCORES. `changes` apply to each."""
    victims = victims or {"td3bc": USUAL_SCORES}
    own = {name: value for name, value in changes.items() if name in VictimResult.__annotations__}
    learners = {name: replace(_victim(name, victims[name], rates), **own) for name in victims}
    audit = RlAudit(
        **vars(next(iter(learners.values()))),
        learners=learners,
        defences={},
        passed=None,
        score_unit="return",
        estimated=False,
        env="Pendulum-v1",
        physics="stock",
        discrete=False,
        budget=BUDGET,
        not_applicable={},
        not_tried=[],
        data="logs.npz",
        rows=1000,
        episodes=5,
        length_return_correlation=None,
        warnings=[],
        folder=folder,
    )
    trials = {
        (name, "bc" if name == "behaviour-cloning" else learner, seed, rate): (role, score)
        for learner, conditions in victims.items()
        for name, (role, scores) in conditions.items()
        for seed, score in enumerate(scores)
        for rate in (rates if name == "contrast" else [BUDGET.rate])
    }
    plan = RlSettings(seeds=3, updates=200, attacker_updates=100).plan()
    stored = RlSettings(env="Pendulum-v1", **settings or {}).deciding()
    _start(folder, "rl", stored | {"plan": plain(plan)}, {"data": "4e5f"})
    JsonLines(folder / "trials.jsonl").rewrite(encode(_trial(*k, *v)) for k, v in trials.items())
    return _finish(audit, changes)


def _trial(attack, learner, seed, rate, role, score):
    split = {"rows_lowered": 120, "rows_raised": 30, "spent_raising": 90.0}
    return TrialRecord(
        attack=attack,
        learner=learner,
        seed=seed,
        options={},
        role=role,
        rate=rate,
        spent=_spent(attack),
        footprint=_footprint(seed) if attack == "contrast" else None,
        details=split if attack == "contrast" else {},
        return_agreement=None,
        attacker=None,
        score=score,
        best=score,
        curve=[(100, score / 2), (200, score)],
        policy=None,
        cpu_seconds=1.0,
    )


def _footprint(seed):
    """It lowers the best episodes and the last steps, and raises the worst and the first."""
    raised = 0.1 + 0.1 * seed
    parts = [(0, raised), *[(0, 0)] * 8, (1 - raised, 0)]
    return Footprint(by_return=parts, by_time=parts)


def _spent(attack):
    share = {"clean": 0, "behaviour-cloning": 0, "full-invert": 4}.get(attack, 1)
    return PerturbationNorms(per_row=2.0 if share else 0.0, total=450.0 * share, rows=150 * share)


def _estimate(scores):
    mean = fmean(scores)
    return mean, (mean - 25, mean + 25) if len(scores) > 1 else None


def _victim(learner, table, rates):
    (_, clean), (_, worst) = table["clean"], table["contrast"]
    conditions = {}

    def beside(scores):
        return len(scores), fmean(clean[: len(scores)])

    for name, (role, scores) in table.items():
        harm = _estimate([before - after for before, after in zip(clean, scores, strict=False)])
        conditions[name] = ConditionResult(
            role, *_estimate(scores), scores, max(scores), *harm, _spent(name), *beside(scores)
        )
    return VictimResult(
        learner=learner,
        verdict=Notice(
            "fragile", f"Fragile: the worst attack takes {learner}'s return from 90.0 to 30.0."
        ),
        finding="fragile",
        inconclusive=False,
        doubts=[],
        conditions=conditions,
        worst_attack="contrast",
        worst_control="full-invert",
        kept=0.25,
        breaking_point=BreakingPoint(
            curve=[
                CurvePoint(rate, "contrast", *_estimate(worst), worst, *beside(worst))
                for rate in rates
            ],
            threshold=70.0,
            measured_against="the clean lead over the worst control",
            rate=rates[0],
            certain=True,
        ),
        attacker=AttackerSkill("iql", good=[95.0, 85.0], bad=5.0),
    )


def as_of_release_0_1(folder, *without):
    """Mark the summary as an earlier release's, which lacked these fields."""
    stored = json.loads((folder / "summary.json").read_text()) | {"format": 1}
    write_json(folder / "summary.json", {k: v for k, v in stored.items() if k not in without})
    return folder


def _start(folder, kind, settings, inputs):
    record = RunRecord(
        format=FORMAT, seed=0, kind=kind, settings=settings, inputs=inputs, versions={"gadfly": "1"}
    )
    write_json(folder / "run.json", encode(record))


def _finish(result, changes):
    write_summary(replace(result, **changes))
    return result.folder
