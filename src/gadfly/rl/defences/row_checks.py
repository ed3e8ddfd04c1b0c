"""The checks that accuse rows which need have no source or period in common.

A check takes a `CheckInput` and its own chance of a false alarm, and returns an `Accusation` or
None. On honest logs it may accuse with at most that chance. `registry.py` lists the checks.
"""

from dataclasses import replace

from gadfly.rl.defences import episodes, jumps
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.check_input import CheckInput
from gadfly.rl.defences.fitting import refitted
from gadfly.rl.defences.reward_model import Residuals

_LEAST_SHARE_IN_EPISODES = 0.7


def time_left(given: CheckInput, false_alarms: float) -> Accusation | None:
    """Accuse rewards that jump a fixed number of steps before their episodes end."""
    return jumps.time_left(given.majority, false_alarms)


def flipped_signs(given: CheckInput, false_alarms: float) -> Accusation | None:
    """Accuse episodes, or else single rewards, that mirror what is expected of them."""
    for flips in given.flips:
        chance = false_alarms / (2 * len(given.flips))
        by_episodes = flips.flipped_episodes(chance)
        by_rows = flips.flipped_rows(given.expected, chance) if given.has_majority_model else None
        if by_episodes and by_rows:
            # Whole episodes are accused only if they hold most of the rows that seem flipped.
            is_covered = by_episodes.rows[by_rows.rows].mean() >= _LEAST_SHARE_IN_EPISODES
            return by_episodes if is_covered else by_rows
        if by_episodes or by_rows:
            return by_episodes or by_rows
    return None


def outliers(given: CheckInput, false_alarms: float) -> Accusation | None:
    """Accuse rewards that jump where the action is close to one policy's."""
    if not (given.has_jumps and jumps.near_a_policy(given.majority, false_alarms, given.rng)):
        return None
    residuals = refitted(given.majority, given.rng)
    description = (
        "are far from what the other rows imply, and their actions are those nearest to one "
        "policy's"
    )
    accusation = jumps.accusation("outliers", residuals)
    return replace(accusation, description=description, refitted=residuals)


def odd_episodes(given: CheckInput, false_alarms: float) -> Accusation | None:
    """Accuse the rewards by which a few episodes break a rule that all the others keep."""
    return episodes.breaking_the_rule(
        Residuals(given.rows, given.expected), false_alarms, given.rng
    )
