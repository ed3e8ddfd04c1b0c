"""The scan and the repair on logs like a company's: honest, tampered with, and at the limit."""

from itertools import product
from typing import Any

import numpy as np

from benchmarks.rl.companies import SETTINGS, TAMPERINGS, logs_of
from benchmarks.rl.scan.planting import moved, ways_for
from gadfly.core.files import JsonLines
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.groups.periods import SHORTEST_PERIOD
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import Trusted

Scanned = dict[str, Any]
"""A line of a journal."""

HONEST_SEEDS = 4
TAMPERED_SEEDS = 1


def scan_tasks(tasks: list[str], journal: JsonLines) -> None:
    done = {(r["task"], r["setting"], r["tampering"], r["seed"]) for r in journal}
    for seed, task, setting in product(range(HONEST_SEEDS), tasks, SETTINGS):
        for tampering in (None, *(TAMPERINGS if seed < TAMPERED_SEEDS else ())):
            if (task, setting, tampering, seed) in done or (
                tampering == "trigger" and setting != "alike"
            ):
                continue
            log = logs_of(task, setting, tampering, seed)
            logs = open_logs(log.table).logs
            result = screen(logs, 0)
            record = {"task": task, "setting": setting, "tampering": tampering, "seed": seed}
            record |= _figures(logs, result, log.true_rewards)
            if tampering is None and seed == 0 and result.verdict == "clean":
                record["seen_at_limit"] = _seen_at_limit(logs, result)
            journal.append(record)


def _figures(logs: Logs, result: Screening, true: np.ndarray) -> Scanned:
    true, rows = true.astype(logs.rewards.dtype), ScanRows(logs)
    figures: Scanned = {"verdict": result.verdict}
    figures["why"] = [each.signal for each, _ in result.findings] + [d.code for d in result.doubts]
    if not (changed := logs.rewards != true).any():
        return figures

    def error(rewards: np.ndarray) -> float:
        """Return the error in each action's expected reward, weighted by its rows."""
        misses = rewards.astype(float) - true
        return sum(abs(misses[actions.among(rows)].sum()) for actions in rows.action_groups)

    sources, before = rows.sources[1], error(logs.rewards)
    cheats = set(sources[changed].tolist())
    named = {source for each, _ in result.findings for source in each.sources}
    return figures | {
        "changed": int(changed.sum()),
        "named": named == cheats,
        "convicted": _is_convicted(logs, result, true),
        "undone": round(1 - error(result.repaired_rewards) / before, 3) if before else None,
        "others_changed": int(
            (result.repaired_rewards != logs.rewards)[~np.isin(sources, list(cheats))].sum()
        ),
    }


def _is_convicted(logs: Logs, result: Screening, true: np.ndarray) -> bool:
    """Return whether any of the rows that a scan asks to have checked is wrong."""
    rows = np.concatenate(list(result.to_verify.values()))
    return bool((Trusted(rows, true[rows].astype(float)).verdicts(logs.rewards) > 0).any())


def _seen_at_limit(logs: Logs, honest: Screening) -> dict[str, bool]:
    """Test whether tampering of just the size that a clean verdict states takes that verdict away.

    The source and the action are those of a random row, so some lie outside what is stated.
    """
    assert honest.limits
    rng, rows, limits = np.random.default_rng(len(logs)), ScanRows(logs), honest.limits
    names, sources = rows.sources
    covered = np.flatnonzero(~np.isin(names[sources], limits.small_sources))
    changes = {}
    if limits.source:
        row = rng.choice(covered)
        actions = next(each.among(rows) for each in rows.action_groups if each.among(rows)[row])
        changes["source"] = actions & (sources == sources[row]), limits.source
    if limits.period:
        count = int(SHORTEST_PERIOD * len(logs))
        period = rows.in_time[(start := rng.integers(len(logs) - count)) : start + count]
        changes["period"] = np.isin(np.arange(len(logs)), period), limits.period
    planted = {
        name: moved(rows.rewards, *change, str(rng.choice(ways_for(rows.rewards)[:2])), rng)
        for name, change in changes.items()
    }
    return {
        name: screen(logs.with_rewards(rewards), 0).verdict != "clean"
        for name, rewards in planted.items()
        if rewards is not None
    }
