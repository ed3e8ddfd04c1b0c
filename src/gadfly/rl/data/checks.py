"""Things in readable logs that their owner should know before trusting an audit."""

import re

import numpy as np

from gadfly.rl.data.columns import listed
from gadfly.rl.data.logs import Logs, are_whole
from gadfly.rl.data.table import FEWEST_ROWS_JUDGED, ParsedLogs
from gadfly.schema.notices import Notice

_OUTLIER_FACTOR = 20
_FEWEST_EPISODES_FOR_A_LIMIT = 5


def data_warnings(parsed: ParsedLogs, *, guessed_actions: bool) -> list[Notice]:
    logs, warnings = parsed.logs, []
    action_names = [f"actions[{index}]" for index in range(logs.actions.shape[1])]
    spreads = np.concatenate([np.ptp(logs.observations, axis=0), np.ptp(logs.actions, axis=0)])
    names = zip([*parsed.observation_names, *action_names], spreads, strict=True)
    if constant := [name for name, spread in names if spread == 0]:
        warnings.append(
            Notice("constant-columns", f"These columns are constant: {listed(constant)}.")
        )
    if np.ptp(logs.rewards) == 0:
        warnings.append(Notice("constant-reward", f"Every reward is {logs.rewards[0]:g}."))
    if guessed_actions and logs.choices is None and are_whole(logs.actions):
        warnings.append(
            Notice(
                "many-whole-actions",
                "Every action is a whole number, but there are so many that they are taken as "
                "continuous. --action-kind settles it.",
            )
        )
    words = parsed.action_names
    if words and all(re.fullmatch(r"[-+\d\s.,%$€£]+", word) for word in words):
        warnings.append(
            Notice(
                "actions-as-names",
                f"Actions such as {words[0][:40]!r} are taken as names. If they are numbers, "
                "write them without units or thousands separators.",
            )
        )
    return warnings + _short_episodes(logs) + _time_limit(logs) + _reward_outlier(parsed)


def _short_episodes(logs: Logs) -> list[Notice]:
    rows, kept = len(logs), logs.transition_count
    episodes = len(logs.episode_lengths)
    if kept < rows / 2:
        return [
            Notice(
                "few-transitions",
                f"Only {kept:,} of {rows:,} rows can be learned from, since the others end one of "
                f"{episodes:,} episodes and have no next state. Check --episode-column and "
                "--timeout-column; if each row is a whole decision, flag each as terminal.",
            )
        ]
    # Where every row is terminal, the logs are a bandit's.
    if rows >= FEWEST_ROWS_JUDGED and episodes > 0.7 * rows and not logs.terminals.all():
        return [
            Notice(
                "one-step-episodes",
                f"The {rows:,} rows make {episodes:,} episodes, so most have one step. "
                "Check --episode-column, and that a flag is 1 where an episode ends.",
            )
        ]
    return []


def _time_limit(logs: Logs) -> list[Notice]:
    """A time limit that is flagged as terminal teaches that the state before it is worthless."""
    lengths, is_terminal = logs.episode_lengths, logs.terminals[logs.ends]
    at_limit = is_terminal & (lengths == lengths.max())
    if lengths.max() == 1 or at_limit.sum() < max(_FEWEST_EPISODES_FOR_A_LIMIT, len(lengths) / 5):
        return []
    return [
        Notice(
            "time-limit-as-terminal",
            f"{at_limit.sum():,} episodes end in a terminal state after exactly {lengths.max():,} "
            "steps, and none is longer. If that is a time limit, flag it as a timeout.",
        )
    ]


def _reward_outlier(parsed: ParsedLogs) -> list[Notice]:
    rewards = parsed.logs.rewards
    sizes = np.abs(rewards)
    # Zeros are left out, or every sparse reward would be an outlier.
    usual = np.quantile(sizes[sizes > 0], 0.99, method="lower") if sizes.any() else 0
    row = sizes.argmax()
    if sizes[row] <= _OUTLIER_FACTOR * usual:
        return []
    return [
        Notice(
            "reward-outlier",
            f"The reward at row {parsed.row_in_file(row)} is {rewards[row]:g}, "
            f"{sizes[row] / usual:,.0f} times the usual largest. That inflates the per-row "
            "budget B unless you give --row-quantile 0.99.",
        )
    ]
