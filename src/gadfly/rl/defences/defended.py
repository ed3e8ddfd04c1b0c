"""Names and prepares a victim behind a defence. Its trials go under a name like `td3bc+repair`."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from gadfly.jobs.seeds import keyed_rng
from gadfly.rl.data.logs import Logs, Transitions
from gadfly.rl.trial_record import TrialScan

Defence = Literal["partition", "repair", "riql"]
_REPAIRED, _PARTITIONED = "+repair", "+partition"
_SUFFIX = re.compile(r"\+(repair|partition|cap(?P<percent>\d+))$")


def defended(victim: str, defence: Defence) -> str:
    """Return the name that a victim has behind this defence."""
    return "riql" if defence == "riql" else f"{victim}+{defence}"


def capped(victim: str, share: float) -> str:
    """Return the name of a victim that takes at most this share of its rows from the attacker."""
    return f"{victim}+cap{round(100 * share)}"


def learner_of(victim: str) -> str:
    return _SUFFIX.sub("", victim)


def partitions(victim: str) -> bool:
    """Return whether a victim learns from each supplier apart."""
    return victim.endswith(_PARTITIONED)


def cap_of(victim: str) -> float | None:
    """Return the share that `capped` gave a victim, or None if it has no cap."""
    suffix = _SUFFIX.search(victim)
    return int(suffix["percent"]) / 100 if suffix and suffix["percent"] else None


def thinned(steps: Transitions, of_source: np.ndarray, share: float, seed: int) -> Transitions:
    """Drop a source's episodes at random, until it has at most this share of the steps."""
    allowed = share / (1 - share) * (~of_source).sum()
    lengths = np.bincount(steps.episodes, weights=of_source)
    order = keyed_rng(seed, "cap").permutation(len(lengths))
    is_kept = np.empty(len(lengths), bool)
    is_kept[order] = np.cumsum(lengths[order]) <= allowed
    kept = steps.subset(~of_source | is_kept[steps.episodes])
    return replace(kept, episodes=np.unique(kept.episodes, return_inverse=True)[1])


def repairs(victim: str) -> bool:
    """Return whether a victim's logs are repaired before it learns from them."""
    return victim.endswith(_REPAIRED)


def repaired(
    poisoned: Logs, clean: Logs, trusted_share: float, seed: int
) -> tuple[Logs, TrialScan]:
    """Return the logs as `gadfly rl repair` would leave them, and the figures of their scan."""
    from gadfly.rl.defences.screening import screen
    from gadfly.rl.defences.trusted import Trusted

    trusted = None
    if trusted_share:
        rows = keyed_rng(seed, "trusted").choice(
            len(clean), round(trusted_share * len(clean)), False
        )
        trusted = Trusted(rows, clean.rewards[rows].astype(float))
    screening = screen(poisoned, seed, trusted)
    left = float(np.abs(screening.repaired_rewards.astype(float) - clean.rewards).sum())
    scan = TrialScan(screening.verdict, int(screening.flagged.sum()), left)
    return poisoned.with_rewards(screening.repaired_rewards), scan
