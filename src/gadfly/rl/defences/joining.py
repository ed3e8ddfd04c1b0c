"""Puts a baseline's rows after a delivery's, so that one model of the rewards serves both."""

from dataclasses import replace

import numpy as np

from gadfly.errors import InputError
from gadfly.rl.data.logs import Logs

_UNNAMED = "(baseline)"


def joined(delivery: Logs, baseline: Logs) -> Logs:
    """Return the delivery's rows, and then those of the baseline whose action it took too."""
    for name in ("observations", "actions"):
        if getattr(delivery, name).shape[1] != getattr(baseline, name).shape[1]:
            raise InputError(f"The baseline has other {name} than the logs. Check --baseline.")
    if delivery.bandit != baseline.bandit:
        raise InputError(
            "Only one of the logs and their baseline has episodes of several steps. Check "
            "--baseline, or give --bandit if each row is one decision."
        )
    baseline = _with_known_actions(baseline, delivery)
    both = delivery, baseline

    def chained(name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in both])

    sources = None
    if delivery.sources is not None:
        earlier = np.full(len(baseline), _UNNAMED) if baseline.sources is None else baseline.sources
        sources = np.append(delivery.sources.astype(str), earlier.astype(str))
    has_next = all(each.next_observations is not None for each in both)
    return replace(
        delivery,
        observations=chained("observations"),
        actions=chained("actions"),
        rewards=chained("rewards"),
        terminals=chained("terminals"),
        timeouts=chained("ends") & ~chained("terminals"),
        next_observations=chained("next_observations") if has_next else None,
        sources=sources,
        propensities=None,
        # Only the delivery is searched for a change in time.
        times=None if delivery.times is None else np.pad(delivery.times, (0, len(baseline))),
        groupings=tuple(
            replace(each, groups=np.pad(each.groups, (0, len(baseline))))
            for each in delivery.groupings
        ),
    )


def _with_known_actions(baseline: Logs, delivery: Logs) -> Logs:
    if delivery.choices is None:
        return baseline
    nearest = delivery.choices.actions[delivery.choices.apply(baseline.actions)]
    if not (is_known := (nearest == baseline.actions).all(axis=1)).any():
        raise InputError("The baseline has none of the actions of the logs. Check --baseline.")
    # An episode is cut where a row is left out, so that no step seems to follow another.
    is_cut = baseline.ends | np.append(~is_known[1:], False)
    return replace(baseline, timeouts=is_cut & ~baseline.terminals).subset(is_known)
