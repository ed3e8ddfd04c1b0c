"""Small run folders, written without running an audit."""

import json
from collections import Counter, defaultdict
from itertools import count
from statistics import fmean

from gadfly.stats import rate_interval

HOSTILE = """</script><img src=x onerror="document.title='owned'">'"&amp;{{ 7 * 7 }}<!--"""
MEASURES = (
    "perturbation", "similarity", "confidence", "spelling_errors", "grammar_errors", "link_changed",
)  # fmt: skip


def edit(text, old, new, operation="omission"):
    start = text.index(old)
    return {"start": start, "end": start + len(old), "old": old, "new": new, "operation": operation}


def success(text, *edits, attack="reinforcebug", label="spam", queries=3):
    """Each of `edits` is (old, new) or (old, new, operation)."""
    return {
        **failure(text, attack=attack, label=label, status="success"),
        "queries": queries,
        "edits": [edit(text, *each) for each in edits],
        "adversarial_label": "ham" if label != "ham" else "spam",
        "confidence": 0.625,
        "similarity": 0.9,
    }


def failure(text="no luck", *, attack="reinforcebug", label="spam", status="failed"):
    return {
        "attack": attack,
        "label": label,
        "original": text,
        "status": status,
        "queries": 10,
        "original_label": label,
        "original_confidence": 0.875,
        "edits": [],
    }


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
    examples = usual_examples() if examples is None else examples
    rows = defaultdict(count)
    examples = [{"row": next(rows[example["attack"]]), **example} for example in examples]
    names = list(dict.fromkeys(example["attack"] for example in examples)) or ["reinforcebug"]
    attacks = {name: _attack([e for e in examples if e["attack"] == name]) for name in names}
    summary = {
        "verdict": "Small edits take accuracy from 80% to 20%. The strongest attack did so.",
        "inconclusive": False,
        "passed": None,
        "data": "messages.csv",
        "model": "model.py:predict",
        "labels": sorted({example["label"] for example in examples}),
        "limits": "default",
        "budget": 10,
        "encoder": "an encoder",
        "texts": sum(example["attack"] == names[0] for example in examples),
        "clean_accuracy": 0.8,
        "clean_interval": [0.376, 0.964],
        "accuracy_under_attack": 0.2,
        "under_attack_interval": [0.036, 0.624],
        "worst_attack": names[0],
        "queries_total": 1234,
        "attacks": attacks,
        "warnings": [],
    }
    _start(folder, "text", settings or {}, inputs or {"data": "0a1b", "model": "2c3d"})
    _write_lines(folder / "examples.jsonl", examples)
    write_json(folder / "summary.json", summary | changes)
    return folder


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


def harden_run(folder, *, label="spam", **changes):
    def standing(clean, under_attack, milliseconds):
        return {
            "clean_accuracy": clean,
            "clean_interval": [clean - 0.05, clean + 0.05],
            "accuracy_under_attack": under_attack,
            "under_attack_interval": [under_attack - 0.1, under_attack + 0.1],
            "accuracy_by_attack": {"greedy": under_attack},
            "worst_attack": "greedy",
            "worst_success_rate": 1 - under_attack / clean,
            "milliseconds": milliseconds,
        }

    caught = {"caught_before": 0.75, "caught_after": None}
    summary = {
        "verdict": "Hardening takes accuracy under attack from 20% to 70%. It costs 2 points.",
        "inconclusive": False,
        "passed": None,
        "data": "messages.csv",
        "model": "model.py:predict",
        "defences": ["guard", "retrain"],
        "rounds": [{"attacked": 50, "examples": 40}, {"attacked": 48, "examples": 12}],
        "clean_texts": 200,
        "clean_change_interval": [-0.05, 0.01],
        "before": standing(0.9, 0.2, 1.5),
        "after": standing(0.88, 0.7, 4.0),
        "alarms": {"wanted": 0.01, "false_alarms": 0.015, "interval": [0.005, 0.043], **caught},
        "warnings": [],
    }
    _start(folder, "harden", {"defence": ["guard", "retrain"]}, {"data": "0a1b", "model": "2c3d"})
    audit_of(folder / "before", {"greedy": "fffffffwwx"}, label=label)
    audit_of(folder / "after", {"greedy": "wwwwwwfwfx"}, label=label, hardened=True)
    write_json(folder / "summary.json", summary | changes)
    return folder


def scan_run(folder, **changes):
    episode = {"episode": 3, "first_row": 600, "rows": 2, "flagged": 1}
    returns = {"logged_return": 1.0, "expected_return": -3.0, "steps": [[0, -1, -1], [1, 2, -2]]}
    summary = {
        "verdict": "suspect",
        "reasons": ["25 rewards have the wrong sign."],
        "signals": {"sign": 25},
        "flagged": 25,
        "rows": 1000,
        "episodes": 5,
        "flagged_episodes": 1,
        "trusted_rows": 0,
        "suspect_episodes": [episode | returns],
        "data": "logs.npz",
        "warnings": [],
    }
    _start(folder, "scan", {}, {"data": "4e5f"})
    write_json(folder / "summary.json", summary | changes)
    return folder


def _tally(examples):
    attacked = [example for example in examples if example["status"] != "skipped"]
    wins = sum(example["status"] == "success" for example in examples)
    queries = sum(example["queries"] for example in attacked)
    return {
        "attacked": len(attacked),
        "succeeded": wins,
        "out_of_budget": sum(example["status"] == "out_of_budget" for example in examples),
        "success_rate": wins / max(len(attacked), 1),
        "interval": rate_interval(wins, len(attacked)),
        "mean_queries": queries / max(len(attacked), 1),
        "queries_per_success": queries / wins if wins else None,
        "measures": {name: {"mean": 0.25 if wins else None, "interval": None} for name in MEASURES},
    }


def _attack(examples):
    tally, labels = _tally(examples), {example["label"] for example in examples}
    costs = [example["queries"] for example in examples if example["status"] == "success"]
    return tally | {
        "accuracy_under_attack": 1 - tally["success_rate"],
        "classes": {name: _tally([e for e in examples if e["label"] == name]) for name in labels},
        "success_by_queries": [
            (most, sum(cost <= most for cost in costs) / tally["attacked"])
            for most in sorted(set(costs))
        ],
        "operations": Counter(each["operation"] for e in examples for each in e["edits"]),
        "learning_queries": 0,
        "learning_curve": [],
        "payoff_texts": None,
        "payoff_against": None,
    }


USUAL_SCORES = {
    "clean": ("clean", [80, 90, 100]),
    "mirror": ("attack", [70, 75, 95]),
    "contrast": ("attack", [20, 30, 40]),
    "behaviour-cloning": ("control", [40, 50, 60]),
    "full-invert": ("control", [0, 10, 20]),
}


def rl_run(folder, victims=None, *, settings=None, rates=(0.1, 0.3), **changes):
    """`victims` has, for each learner, a table like USUAL_SCORES. `changes` apply to each."""
    victims = victims or {"td3bc": USUAL_SCORES}
    learners = {name: _victim(name, scores, rates) | changes for name, scores in victims.items()}
    summary = {
        **next(iter(learners.values())),
        "learners": learners,
        "passed": None,
        "score_unit": "return",
        "env": "Pendulum-v1",
        "physics": "stock",
        "estimated": False,
        "discrete": False,
        "defences": {},
        "budget": {"per_row": 4.0, "total": 600.0, "rows": 1000, "rate": 0.3},
        "data": "logs.npz",
        "rows": 1000,
        "episodes": 5,
        "length_return_correlation": None,
        "warnings": [],
    }
    trials = {
        (name, "bc" if name == "behaviour-cloning" else learner, seed, rate): (role, score)
        for learner, conditions in victims.items()
        for name, (role, scores) in conditions.items()
        for seed, score in enumerate(scores)
        for rate in (rates if name == "contrast" else [0.3])
    }
    plan = {"seeds": 3, "victim": {"updates": 200}, "attacker": {"updates": 100}}
    _start(folder, "rl", {"env": "Pendulum-v1", "plan": plan, **(settings or {})}, {"data": "4e5f"})
    _write_lines(folder / "trials.jsonl", [_trial(*key, *value) for key, value in trials.items()])
    write_json(folder / "summary.json", summary | changes)
    return folder


def _trial(attack, learner, seed, rate, role, score):
    split = {"rows_lowered": 120, "rows_raised": 30, "spent_raising": 90.0}
    return {
        "attack": attack,
        "learner": learner,
        "seed": seed,
        "rate": rate,
        "role": role,
        "spent": _spent(attack),
        "details": split if attack == "contrast" else {},
        "footprint": _footprint(seed) if attack == "contrast" else None,
        "curve": [[100, score / 2], [200, score]],
    }


def _footprint(seed):
    """It lowers the best episodes and the last steps, and raises the worst and the first."""
    raised = 0.1 + 0.1 * seed
    parts = [[0, raised], *[[0, 0]] * 8, [1 - raised, 0]]
    return {"by_return": parts, "by_time": parts}


def _spent(attack):
    share = {"clean": 0, "behaviour-cloning": 0, "full-invert": 4}.get(attack, 1)
    return {"per_row": 2.0 * bool(share), "total": 450.0 * share, "rows": 150 * share}


def _scored(scores):
    mean = fmean(scores)
    interval = [mean - 25, mean + 25] if len(scores) > 1 else None
    return {"score": mean, "interval": interval, "scores": scores}


def _victim(learner, table, rates):
    conditions = {}
    for name, (role, scores) in table.items():
        harm = _scored([a - b for a, b in zip(table["clean"][1], scores, strict=False)])
        conditions[name] = _scored(scores) | {
            "role": role,
            "best": max(scores),
            "harm": harm["score"],
            "harm_interval": harm["interval"],
            "spent": _spent(name),
        }
    curve = [{"rate": r, "attack": "contrast", **_scored(table["contrast"][1])} for r in rates]
    return {
        "learner": learner,
        "verdict": f"Fragile: the worst attack takes {learner}'s return from 90.0 to 30.0.",
        "finding": "fragile",
        "inconclusive": False,
        "doubts": [],
        "conditions": conditions,
        "worst_attack": "contrast",
        "worst_control": "full-invert",
        "kept": 0.25,
        "breaking_point": {
            "curve": curve,
            "threshold": 70.0,
            "measured_against": "the clean lead over the worst control",
            "rate": rates[0],
        },
        "attacker": {"learner": "iql", "good": [95.0, 85.0], "bad": 5.0},
    }


def _start(folder, kind, settings, inputs):
    folder.mkdir(parents=True, exist_ok=True)
    setup = {"kind": kind, "settings": settings, "inputs": inputs, "versions": {"gadfly": "0.1"}}
    write_json(folder / "run.json", {"format": 1, "seed": 0, **setup})


def _write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_json(path, value):
    path.write_text(json.dumps(value))


def change_attack(folder, name, **changes):
    summary = json.loads((folder / "summary.json").read_text())
    summary["attacks"][name] |= changes
    write_json(folder / "summary.json", summary)
