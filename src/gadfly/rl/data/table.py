"""A file's columns as checked `Logs`, with each episode's steps together and in order.

Each defect is named with its row, counting from 0.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from gadfly.errors import InputError
from gadfly.io import limits
from gadfly.jobs.shared_memory import mapped
from gadfly.rl.data.columns import Roles
from gadfly.rl.data.formats.base import Contents
from gadfly.rl.data.logs import Choices, Logs, blocks, choices_among
from gadfly.schema.notices import Notice

FEWEST_ROWS_JUDGED = 10
_ROWS_COMPARED = 2000
# Learners square their inputs in single precision.
_LARGEST_VALUE = 1e18


@dataclass(frozen=True)
class ParsedLogs:
    logs: Logs
    file_rows: np.ndarray | None
    """Where each row of the logs stands in the file. None if they are in the same order."""
    observation_names: list[str]
    """One for each column of the observations."""
    action_names: list[str] = field(default_factory=list)
    """Where the file names its actions in words: action 0's, action 1's, and so on."""
    warnings: list[Notice] = field(default_factory=list)
    """One for each thing that had to be guessed."""
    episode_ids: np.ndarray | None = None
    """What the file calls each episode of the logs, where it names them."""
    has_dates: bool = False
    """Whether the times are seconds since 1970, and not numbers of the file's own."""
    reward_type: np.dtype = field(default_factory=lambda: np.dtype(float))
    """As the file stores its rewards."""

    def episode_name(self, episode: int | np.integer) -> str:
        """The file's own id of an episode, or else its number, counting from 0."""
        return str(episode if self.episode_ids is None else self.episode_ids[episode])

    def action_name(self, choice: int | np.integer) -> str:
        """The file's own name or id of a discrete action, given its place in `logs.choices`."""
        if self.action_names:
            return self.action_names[choice]
        assert self.logs.choices is not None
        return ", ".join(f"{value:.9g}" for value in self.logs.choices.actions[choice])

    def time_name(self, time: float) -> str:
        """One of `logs.times`, as the file's owner would write it."""
        if self.has_dates:
            return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
        return f"{time:.15g}"

    def row_in_file(self, row: int | np.integer) -> int:
        return int(row if self.file_rows is None else self.file_rows[row])

    def in_file_order(self, values: np.ndarray) -> np.ndarray:
        return values if self.file_rows is None else values[np.argsort(self.file_rows)]


def read_table(
    contents: Contents, roles: Roles, discrete: bool | None, *, bandit: bool = False
) -> ParsedLogs:
    [reward_column] = roles["reward"]
    stored = contents.load(reward_column)
    rewards = as_rewards(reward_column, stored)
    table = _Columns(contents, roles, len(rewards))
    observations, names = table.vectors("observation")
    following = table.vectors("next_observation")[0] if "next_observation" in roles else None
    if following is not None and following.shape != observations.shape:
        raise InputError(
            f"next_observations has {following.shape[1]} columns, "
            f"and observations has {observations.shape[1]}. They must match."
        )
    actions, choices, action_names = table.actions(discrete)
    terminals, timeouts = table.flags("terminal"), table.flags("timeout")
    if "terminal" in roles and roles["terminal"][0].lower() in ("done", "dones"):
        # Gym's `done` is true at a time limit too.
        terminals &= ~timeouts
    sources = table.labels("source") if "source" in roles else None
    propensities, times = table.measures("propensity"), table.measures("time")
    order, new_episodes = table.episode_order()
    if bandit:
        order, terminals = None, np.ones(len(rewards), bool)
    warnings = _warnings_about_order(table, observations, order)
    if order is not None:
        observations, actions, rewards = observations[order], actions[order], rewards[order]
        terminals, timeouts = terminals[order], timeouts[order]
        following = None if following is None else following[order]
        sources = None if sources is None else sources[order]
        propensities = None if propensities is None else propensities[order]
        times = None if times is None else times[order]

    stops = terminals | timeouts
    stops[:-1] |= new_episodes
    breaks = _breaks(observations, following) & ~stops
    timeouts = (stops | breaks) & ~terminals
    following = None if following is None else mapped(following)
    logs = Logs(
        mapped(observations),
        mapped(actions),
        rewards,
        terminals,
        timeouts,
        following,
        choices,
        sources,
        propensities,
        times,
    )
    ids = None
    if "episode" in roles:
        ids = table.labels("episode")[logs.ends if order is None else order[logs.ends]]
    parsed = ParsedLogs(logs, order, names, action_names, warnings, ids, reward_type=stored.dtype)
    if len(restarts := table.restarts(order, logs.ends)):
        parsed.warnings.append(
            Notice(
                "step-restarts",
                f"{roles['step'][0]} starts again at row {parsed.row_in_file(restarts[0])} "
                f"({len(restarts):,} in all), where no episode ends. Add timeouts, or check "
                "--episode-column.",
            )
        )
    if breaks.any():
        parsed.warnings.append(
            Notice(
                "missing-timeout",
                f"A timeout flag is missing at row {parsed.row_in_file(breaks.argmax())} "
                f"({breaks.sum():,} in all): the next row does not go on from it. "
                "Each such row is taken to end an episode.",
            )
        )
    if not {"next_observation", "timeout", "episode"} & roles.keys() and not stops[:-1].all():
        jumps = np.linalg.norm(np.diff(observations, axis=0), axis=1) * ~stops[:-1]
        parsed.warnings.append(
            Notice(
                "only-terminals",
                "There are neither timeouts nor next_observations, so only terminals end episodes. "
                f"If a time limit ended any, add timeouts. "
                f"The largest jump is row {jumps.argmax()}.",
            )
        )
    elif len(logs) >= FEWEST_ROWS_JUDGED and not logs.ends[:-1].any() and not stops[-1]:
        parsed.warnings.append(
            Notice(
                "one-episode",
                f"No episode ends, so all {len(logs):,} rows are taken as one. If there are "
                "several, check --terminal-column, --timeout-column and --episode-column.",
            )
        )
    return parsed


@dataclass(frozen=True)
class _Columns:
    contents: Contents
    roles: Roles
    count: int

    def vectors(self, role: str) -> tuple[np.ndarray, list[str]]:
        """The role's columns side by side, and a name for each value."""
        parts = {name: self._numbers(name, self.contents.load(name)) for name in self.roles[role]}
        names = [
            f"{name}[{index}]" if part.shape[1] > 1 else name
            for name, part in parts.items()
            for index in range(part.shape[1])
        ]
        arrays = list(parts.values())
        return np.hstack(arrays) if len(arrays) > 1 else arrays[0], names

    def actions(self, discrete: bool | None) -> tuple[np.ndarray, Choices | None, list[str]]:
        first, *others = self.roles["action"]
        words: list[str] = []
        if others:
            actions = self.vectors("action")[0]
        else:
            column = as_rows(first, self.contents.load(first), self.count)
            if column.dtype.kind in "OSU" and discrete is not False:
                distinct, column = np.unique(
                    as_single(first, column).astype(str), return_inverse=True
                )
                words, discrete = distinct.tolist(), True
            actions = self._numbers(first, column)
        return actions, choices_among(actions, discrete), words

    def measures(self, role: str) -> np.ndarray | None:
        if role not in self.roles or (values := self.labels(role)).dtype.kind not in "iuf":
            return None
        return values.astype(float)

    def flags(self, role: str) -> np.ndarray:
        if role not in self.roles:
            return np.zeros(self.count, bool)
        [name] = self.roles[role]
        return as_flags(name, self.contents.load(name), self.count)

    def episode_order(self) -> tuple[np.ndarray | None, np.ndarray]:
        """The rows by episode and step, if they are not so already; and where a new one begins."""
        if "episode" not in self.roles:
            return None, np.zeros(self.count - 1, bool)
        _, firsts, ranks = np.unique(self.labels("episode"), return_index=True, return_inverse=True)
        episodes = firsts[ranks]
        order = np.argsort(episodes, kind="stable")
        if "step" in self.roles and (steps := self.labels("step")).dtype.kind != "U":
            by_step = np.lexsort((steps, episodes))
            # A repeated step means that episodes share a label, so only the file's order is sound.
            if (
                (np.diff(episodes[by_step]) != 0) | (steps[by_step][1:] != steps[by_step][:-1])
            ).all():
                order = by_step
        is_sorted = (np.diff(order) == 1).all()
        return None if is_sorted else order, np.diff(episodes[order]) != 0

    def restarts(self, order: np.ndarray | None, ends: np.ndarray) -> np.ndarray:
        """The rows inside an episode at which the count of steps is back at its start."""
        if "step" not in self.roles:
            return np.zeros(0, int)
        try:
            steps = self.labels("step")
        except InputError:  # Without an episode column, nothing else depends on it.
            return np.zeros(0, int)
        if steps.dtype.kind not in "iuf" or steps.min() not in (0, 1):
            return np.zeros(0, int)
        steps = steps if order is None else steps[order]
        return (
            np.flatnonzero((steps[1:] == steps.min()) & (steps[:-1] > steps[1:]) & ~ends[:-1]) + 1
        )

    def labels(self, role: str) -> np.ndarray:
        [name] = self.roles[role]
        labels = as_single(name, as_rows(name, self.contents.load(name), self.count))
        if labels.dtype.kind == "f":
            as_numbers(name, labels, self.count)
        return labels.astype(str) if labels.dtype.kind in "OS" else labels

    def _numbers(self, name: str, array: np.ndarray) -> np.ndarray:
        return as_numbers(name, array, self.count).astype(np.float32, copy=False)


def _warnings_about_order(
    table: _Columns, observations: np.ndarray, order: np.ndarray | None
) -> list[Notice]:
    """A column that is no episode's number still groups the rows, and tears the episodes apart."""
    if order is None or table.count < FEWEST_ROWS_JUDGED:
        return []
    [name], labels = table.roles["episode"], table.labels("episode")
    if labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all():
        is_set = labels.astype(bool)
        # Two simulators' rows may alternate, but then each has about half of them.
        is_flag = labels.dtype.kind == "b" or not 0.4 < is_set.mean() < 0.6
        if is_flag and np.count_nonzero(np.diff(is_set)) > 1:
            return [
                Notice(
                    "episode-column-of-flags",
                    f"{name} holds flags, not episode numbers, and splits the rows into two "
                    "episodes. Give --episode-column a column that is the same throughout each "
                    "episode.",
                )
            ]
    some = np.arange(0, table.count - 1, table.count // _ROWS_COMPARED + 1)
    in_file, regrouped = (
        np.median(np.abs(observations[rows[some + 1]] - observations[rows[some]]).sum(axis=1))
        for rows in (np.arange(table.count), order)
    )
    if regrouped <= 2 * in_file or not in_file:
        return []
    return [
        Notice(
            "torn-episodes",
            f"Grouped by {name}, the observations jump {regrouped / in_file:.0f} times as far from "
            "step to step as in the file's own order. Check --episode-column.",
        )
    ]


def _breaks(observations: np.ndarray, following: np.ndarray | None) -> np.ndarray:
    """The rows whose next observation is not that of the next row."""
    breaks = np.zeros(len(observations), bool)
    if following is not None:
        for rows in blocks(len(observations) - 1):
            same = np.isclose(following[rows], observations[1:][rows], 1e-4, 1e-6)
            breaks[rows] = ~same.all(axis=1)
    return breaks


def as_rows(name: str, array: np.ndarray, count: int) -> np.ndarray:
    if array.ndim == 0 or len(array) != count or array.size == 0:
        raise InputError(
            f"{name} has shape {array.shape}, and there are {count:,} rewards. "
            "Every array needs one row for each step."
        )
    limits.require_count(array.size // count, limits.MOST_VALUES_A_STEP, "values a step", name)
    return array.reshape(count, -1)


def as_numbers(name: str, array: np.ndarray, count: int) -> np.ndarray:
    rows = as_rows(name, array, count)
    if rows.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds values like {rows[:1, 0].tolist()[0]!r:.40}. It must hold numbers."
        )
    if rows.dtype.kind == "f" and not max(-float(rows.min()), float(rows.max())) <= _LARGEST_VALUE:
        bad = ~(np.abs(rows, dtype=float) <= _LARGEST_VALUE)
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name} is {rows[row, column]:g} at row {row} ({bad.any(axis=1).sum():,} such rows "
            "in all, counting from 0). Mend or remove those steps."
        )
    return rows


def as_single(name: str, rows: np.ndarray) -> np.ndarray:
    if rows.shape[1] != 1:
        raise InputError(f"{name} has {rows.shape[1]} columns. It must have one.")
    return rows[:, 0]


def as_flags(name: str, array: np.ndarray, count: int) -> np.ndarray:
    flags = as_single(name, as_numbers(name, array, count))
    odd = (flags != 0) & (flags != 1)
    if odd.any():
        row = odd.argmax()
        raise InputError(f"{name} is {flags[row]:g} at row {row}. A flag must be 0 or 1.")
    return flags.astype(bool)


def as_rewards(name: str, array: np.ndarray) -> np.ndarray:
    """As precise as the file, so that a copy leaves untouched rows exactly as they were."""
    count = len(np.atleast_1d(array))
    if count == 0:
        raise InputError("The logs have no rows.")
    rewards = as_single(name, as_numbers(name, array, count))
    return rewards.astype(np.promote_types(rewards.dtype, np.float32), copy=False)
