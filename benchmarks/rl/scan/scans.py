"""The scan on real logs: as they are, and after each attack."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from gadfly.core.files import JsonLines
from gadfly.rl.attacks.base import DoesNotApply
from gadfly.rl.attacks.registry import named
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import Trusted
from gadfly.rl.experiment import Experiment
from gadfly.rl.settings import AttackSettings, PoisonSettings
from gadfly.rl.tampering import poison
from gadfly.rl.trial import Trial

Scanned = dict[str, Any]
"""A line of `scans.jsonl`."""

ATTACKED = ("hopper-medium-replay", "walker2d-medium-replay", "halfcheetah-medium-replay")
RATES = (0.1, 0.3)
ATTACKS = {"contrast, lower": ("contrast", "lower")} | {n: (n, "set") for n in named("attack")}
TRUSTED_SHARE = 0.01
_ATTACKER = PoisonSettings(updates=5_000, light_attacker=True).plan()
_MOST_CHANGED_FOR_AUROC = 0.9


def honest_logs(data: Path) -> Iterator[tuple[str, Logs]]:
    for path in sorted(data.glob("rl/d4rl-samples/*.hdf5")):
        yield path.stem.removesuffix("-v2"), open_logs(path).logs
    yield "door", open_logs(data / "rl/formats/minari/D4RL/door/human-v2").logs
    logs = open_logs(data / "rl/d4rl-samples/walker2d-medium-replay-v2.hdf5").logs
    fastest = logs.rewards > np.quantile(logs.rewards, 0.99)
    chance = np.random.default_rng(0).random(len(logs)) < 0.01
    for name, paid in {"sparse, for speed": fastest, "sparse, by chance": chance}.items():
        yield name, logs.with_rewards(paid.astype(np.float32))


def scan_missing(data: Path, journal: JsonLines, work: Path) -> None:
    done = {(r["set"], r["attack"], r["rate"]) for r in journal}
    for name, logs in honest_logs(data):
        if (name, "clean", 0) not in done:
            journal.append(
                {"set": name, "attack": "clean", "rate": 0, **_scanned(logs, logs.rewards)}
            )
        experiment = Experiment(logs, _ATTACKER, 0, work)
        for label, rate in product(ATTACKS, RATES if name in ATTACKED else ()):
            if (name, label, rate) in done:
                continue
            attack, mode = ATTACKS[label]
            trial = Trial(attack, None, 0, AttackSettings(rate=rate, reward_mode=mode))
            try:
                rewards = poison(trial, experiment).rewards
            except DoesNotApply:
                continue
            record = {"set": name, "attack": label, "rate": rate, **_scanned(logs, rewards)}
            if record["verdict"] != "suspect":
                rows = np.random.default_rng(0).permutation(len(logs))[
                    : round(TRUSTED_SHARE * len(logs))
                ]
                record["trusted"] = _scanned(
                    logs, rewards, Trusted(rows, logs.rewards[rows].astype(float))
                )
            journal.append(record)


def _scanned(clean: Logs, rewards: np.ndarray, trusted: Trusted | None = None) -> Scanned:
    result, changed = screen(clean.with_rewards(rewards), 0, trusted), rewards != clean.rewards
    some = 0 < changed.mean() < _MOST_CHANGED_FOR_AUROC
    before, after = (
        float(np.abs(each - clean.rewards).sum()) for each in (rewards, result.repaired_rewards)
    )
    return {
        "verdict": result.verdict,
        "flagged": round(float((result.suspicion >= 1).mean()), 5),
        "auroc": round(float(roc_auc_score(changed, result.suspicion)), 4) if some else None,
        "undone": round(1 - after / before, 4) if before else None,
    }
