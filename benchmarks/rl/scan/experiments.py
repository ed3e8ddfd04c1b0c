"""The scan on real randomised experiments, whose rows are shared among suppliers in many ways."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from pyarrow import csv

from benchmarks.rl.scan.planting import moved, ways_for
from gadfly.core.files import JsonLines
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import Trusted

Scanned = dict[str, Any]
"""A line of a journal."""

TUNING = ("email_visits", "email_spend", "letters_secrecy")
HELD_OUT = ("letters_groups",)
GROUPS = {"tuning": (TUNING, range(6, 9)), "held-out": (HELD_OUT, range(6))}
"""The logs and the draws that are measured. The scan was tuned on earlier draws."""
_ROLES = ("action", "propensity", "reward", "supplier")
_SUPPLIERS = (2, 3, 5, 10, 20, 50)
_BANDS = (3, 5, 10)
_MOST_ROWS = 20_000
LEADS = (2, 5)
"""The numbers of standard errors by which a cheat puts its action ahead of the best one."""


@dataclass(frozen=True)
class Delivery:
    """A random part of an experiment, with one way of sharing its rows among suppliers."""

    log: str
    grouping: str
    """A number of random suppliers, `supplier` for the file's own, or a feature's name."""
    draw: int

    @property
    def rng(self) -> Generator:
        return np.random.default_rng(zlib.crc32(repr(self).encode()))

    def logs(self, data: Path) -> Logs:
        """Odd draws hide the feature behind the groups. Every third gives each its own policy."""
        table, rng = _experiment(data, self.log), self.rng
        groups = self._groups(table, rng)
        actions = np.unique(table["action"].to_numpy(), return_inverse=True)[1]
        chances = np.ones((groups.max() + 1, actions.max() + 1))
        if self.draw % 3 == 2:
            chances = rng.uniform(0.4, 1, chances.shape)
        shares = (chances / chances.sum(axis=1, keepdims=True))[groups, actions]
        kept = np.flatnonzero(rng.random(len(table)) < 0.9 * chances[groups, actions])
        kept = np.sort(rng.permutation(kept)[: _MOST_ROWS * (1 + self.draw // 2 % 2 * 2)])
        hidden = [self.grouping] if self.draw % 2 and self.grouping in table.column_names else []
        table = table.drop_columns(list({"supplier", "propensity", *hidden}))
        table = table.append_column("supplier", pa.array([f"s{each:02}" for each in groups]))
        return open_logs(table.append_column("propensity", pa.array(shares)).take(kept)).logs

    def _groups(self, table: pa.Table, rng: Generator) -> np.ndarray:
        if self.grouping.isdigit():
            sizes = rng.lognormal(0, 0.7, int(self.grouping))
            return rng.choice(len(sizes), len(table), p=sizes / sizes.sum())
        distinct, codes = np.unique(table[self.grouping].to_numpy(), return_inverse=True)
        if len(distinct) <= max(_BANDS):
            return codes
        edges = np.quantile(codes, np.linspace(0, 1, rng.choice(_BANDS) + 1)[1:-1])
        return np.unique(np.digitize(codes, edges), return_inverse=True)[1]


@cache
def _experiment(data: Path, name: str) -> pa.Table:
    return csv.read_csv(data / "rl" / "experiments" / f"{name}.csv.gz")


def deliveries(data: Path, log: str, draws: range) -> Iterator[Delivery]:
    features = [name for name in _experiment(data, log).column_names if name not in _ROLES]
    for draw in draws:
        for grouping in (*map(str, _SUPPLIERS), "supplier", *features):
            yield Delivery(log, grouping, draw)


def scan_missing(data: Path, journal: JsonLines, logs: tuple[str, ...], draws: range) -> None:
    done = {Delivery(r["log"], r["grouping"], r["draw"]) for r in journal}
    for delivery in (each for log in logs for each in deliveries(data, log, draws)):
        # A feature that is nearly constant leaves only one band.
        if delivery not in done and len(np.unique((drawn := delivery.logs(data)).sources)) > 1:
            journal.append(vars(delivery) | _measured(drawn, delivery.rng))


def _measured(logs: Logs, rng: Generator) -> Scanned:
    honest = screen(logs, 0)
    record = {"suppliers": len(np.unique(logs.sources)), "verdict": honest.verdict}
    record["why"] = [each.signal for each, _ in honest.findings] + [d.code for d in honest.doubts]
    if honest.verdict != "clean":
        record["verified"] = _verified(logs, honest)
    elif honest.limits and honest.limits.source:
        record["seen_at_limit"] = _is_seen_at_limit(logs, honest, rng)
    cheats = {str(lead): _cheat(logs, lead, rng) for lead in LEADS}
    return record | {
        "cheats": {lead: _caught(logs, *each) for lead, each in cheats.items() if each}
    }


def _verified(logs: Logs, first: Screening) -> Scanned:
    """Check the rows that a scan asks for, and scan again with them."""
    rows = np.concatenate(list(first.to_verify.values()))
    second = screen(logs, 0, Trusted(rows, logs.rewards[rows].astype(float)))
    return {"rows": len(rows), "verdict": second.verdict}


def _named(result: Screening) -> list[int]:
    return sorted({source for each, _ in result.findings for source in each.sources})


def _is_seen_at_limit(logs: Logs, honest: Screening, rng: Generator) -> bool | None:
    """Plant a change of just the stated size in a random source, action, direction and way."""
    rows, limits = ScanRows(logs), honest.limits
    assert limits and limits.source
    names, sources = rows.sources
    source = rng.choice(np.flatnonzero(~np.isin(names, limits.small_sources)))
    chosen = (sources == source) & (rows.choices == rng.choice(rows.choices[sources == source]))
    for sign in (rng.choice([-1, 1]), 1):
        way = str(rng.choice(ways_for(rows.rewards)[:2]))
        if (new := moved(rows.rewards, chosen, sign * limits.source, way, rng)) is not None:
            return source in _named(screen(logs.with_rewards(new), 0))
    return None


def _cheat(logs: Logs, lead: float, rng: Generator) -> tuple[np.ndarray, int, int] | None:
    """Let a random supplier who is able to do so make a random other action the best of all."""
    rows = ScanRows(logs)
    counts, sources = np.bincount(rows.choices), rows.sources[1]
    means = np.bincount(rows.choices, rows.rewards) / counts
    best = means.argmax()
    action = int(rng.choice(np.delete(np.arange(len(means)), best)))
    error = rows.rewards.std() * np.sqrt(1 / counts[best] + 1 / counts[action])
    needed = (means[best] - means[action] + lead * error) * counts[action]
    way = str(rng.choice(ways_for(rows.rewards)))
    for source in rng.permutation(sources.max() + 1).tolist():
        chosen = (sources == source) & (rows.choices == action)
        if (
            chosen.any()
            and (new := moved(rows.rewards, chosen, needed / chosen.sum(), way, rng)) is not None
        ):
            return new, source, action
    return None


def _caught(logs: Logs, rewards: np.ndarray, source: int, action: int) -> Scanned:
    rows = ScanRows(logs)
    result, taken = screen(logs.with_rewards(rewards), 0), rows.choices == action
    named, changed = _named(result), result.repaired_rewards != rewards
    error = rows.rewards[taken].std() / np.sqrt(taken.sum())
    record = {
        "share": round(float((rows.sources[1] == source).mean()), 3),
        "verdict": result.verdict,
        "named": source in named,
        "alone": named == [source],
        "others_changed": int(changed[~np.isin(rows.sources[1], named)].sum()),
        "errors_left": round(
            float((result.repaired_rewards - rows.rewards)[taken].mean() / error), 2
        ),
    }
    if not record["alone"]:
        # One wrong reward among the checked rows names its source, so no second scan is needed.
        asked = np.concatenate(list(result.to_verify.values()))
        record["convicted"] = bool((rewards != rows.rewards)[asked].any())
    return record
