"""The logs as a scan sees them: the models' inputs, and the groups of rows that it compares."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gadfly.rl.data.logs import Logs

FEW_VALUES = 20
_ROWS_A_STRETCH = 1000
_ENOUGH_EPISODES = 60
_ROWS_TO_SEE_A_CLOCK = 100
_FEWEST_EPISODES_TO_SPLIT = 8
_CLUSTERS_OF_FEW_EPISODES = 150


@dataclass(frozen=True)
class Actions:
    """The actions that a finding is about: one discrete action, a range of one column, or all."""

    choice: int | None = None
    column: int | None = None
    low: float = -np.inf
    high: float = np.inf

    def among(self, rows: "ScanRows") -> np.ndarray:
        """Return whether each row took one of these actions."""
        if self.choice is not None:
            return rows.choices == self.choice
        if self.column is None:
            return np.ones(len(rows.logs), bool)
        values = rows.logs.actions[:, self.column]
        return (values >= self.low) & (values <= self.high)


ALL_ACTIONS = Actions()


class ScanRows:
    """The logs, with a mark on each row that is not yet accused, and what the checks derive."""

    def __init__(self, logs: Logs, delivered: int | None = None) -> None:
        """If `delivered` is given, the rows after so many are a baseline, and are never accused."""
        self.logs = logs
        self.delivered = np.arange(len(logs)) < (len(logs) if delivered is None else delivered)
        self.rewards = logs.rewards.astype(float)
        self.kept = np.ones(len(logs), bool)
        """Whether each row is still unaccused.

        Models learn from these rows, and tests count them.
        """

    def without(self, accused: np.ndarray) -> "ScanRows":
        """Return a copy in which the `accused` rows are no longer kept."""
        rest = copy(self)
        rest.kept = self.kept & ~accused
        return rest

    def with_rewards(self, rewards: np.ndarray) -> "ScanRows":
        other = copy(self)
        other.rewards = rewards
        return other

    def with_features_of(self, logs: Logs) -> "ScanRows":
        """Return the same rows, with the states and actions that `logs` gives them."""
        other = ScanRows(logs, int(self.delivered.sum()))
        other.kept = self.kept
        return other

    @property
    def judged(self) -> np.ndarray:
        """Whether each row is delivered, and still unaccused."""
        return self.kept & self.delivered

    @property
    def usable(self) -> np.ndarray:
        """Whether each row is kept and has a known next state."""
        return self.complete & self.kept

    @property
    def is_stepped(self) -> bool:
        """Whether the rewards take only a few values, or mostly one, as clicks and ratings do.

        A rare value is then part of the task, and no outlier.
        """
        counts = np.unique(self.rewards[self.kept], return_counts=True)[1]
        return len(counts) <= FEW_VALUES or counts.max() > counts.sum() / 2

    @property
    def has_rare_amounts(self) -> bool:
        """Whether most rewards are 0, and the others are amounts of one sign, as sales are."""
        paid = self.rewards[self.kept & (self.rewards != 0)]
        is_rare = 0 < len(paid) < self.kept.sum() / 2
        return bool(is_rare and np.ptp(paid) and not np.ptp(np.sign(paid)))

    @cached_property
    def complete(self) -> np.ndarray:
        """Whether each row's next state is known. If it is not, the row's own state stands in."""
        logs = self.logs
        if logs.next_observations is None:
            return ~logs.ends | self._is_bandit
        # Some files give the next episode's start as the state after a terminal one.
        complete, ends = np.ones(len(logs), bool), np.flatnonzero(logs.terminals)
        usual_start = np.median(logs.observations[np.roll(logs.ends, 1)], axis=0)
        after = logs.next_observations[ends]
        to_start, to_own = (
            np.abs(after - x).sum(1) for x in (usual_start, logs.observations[ends])
        )
        complete[ends] = (to_own <= 3 * to_start) | (logs.episode_lengths[logs.episodes[ends]] == 1)
        return complete

    @cached_property
    def payoffs(self) -> np.ndarray:
        """Whether each row is the last of a longer episode, where many tasks pay a lump sum."""
        return self.logs.ends & (self.logs.episode_lengths[self.logs.episodes] > 1)

    @cached_property
    def steps_left(self) -> np.ndarray:
        return np.flatnonzero(self.logs.ends)[self.logs.episodes] - np.arange(len(self.logs))

    @cached_property
    def stretches(self) -> np.ndarray:
        """The number of each row's episode, with long episodes cut into parts.

        Folds keep these whole.
        """
        return self._parts(min(_ROWS_A_STRETCH, len(self.logs) // 30 + 1))

    @cached_property
    def has_few_episodes(self) -> bool:
        return len(self.logs.episode_lengths) < _ENOUGH_EPISODES

    @cached_property
    def clusters(self) -> np.ndarray:
        """The number of each row's cluster, within which rewards may vary together.

        The clusters are the episodes, or parts of them where the episodes are few.
        """
        if self.has_few_episodes:
            return self._parts(len(self.logs) // _CLUSTERS_OF_FEW_EPISODES + 1)
        return self.logs.episodes

    @cached_property
    def source_clusters(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster, split where its source changes, and each such cluster's first row."""
        names, sources = self.sources
        keys = self.clusters * len(names) + sources
        _, firsts, clusters = np.unique(keys, return_index=True, return_inverse=True)
        return clusters, firsts

    @cached_property
    def halves(self) -> np.ndarray:
        """The half, 0 or 1, that each row is in. The two are random, with as many long episodes."""
        episodes = self.logs.episodes
        parts = episodes if episodes[-1] >= _FEWEST_EPISODES_TO_SPLIT else self.clusters
        lengths = np.bincount(parts)
        order = np.lexsort((np.random.default_rng(0).random(len(lengths)), lengths))
        return (np.argsort(order) % 2)[parts]

    def _parts(self, length: int) -> np.ndarray:
        starts = np.cumsum(self.logs.episode_lengths) - self.logs.episode_lengths
        steps = np.arange(len(self.logs)) - starts[self.logs.episodes]
        return np.cumsum(steps % length == 0) - 1

    @cached_property
    def choices(self) -> np.ndarray:
        """The number of each row's discrete action. Continuous actions all have 0."""
        if self.logs.choices is None:
            return np.zeros(len(self.logs), int)
        if self.logs.actions.shape[1] > 1:
            return self.logs.choices.apply(self.logs.actions)
        known = self.logs.choices.actions[:, 0]
        order = np.argsort(known)
        return order[np.searchsorted(known, self.logs.actions[:, 0], sorter=order)]

    @cached_property
    def action_groups(self) -> list[Actions]:
        """The groups of actions to compare: each discrete action, or each quarter of a column."""
        if self.logs.choices is not None:
            return [Actions(choice) for choice in range(len(self.logs.choices))]
        groups = []
        for column, values in enumerate(self.logs.actions.T):
            edges = np.quantile(values, np.linspace(0, 1, 5)).tolist()
            groups += [Actions(None, column, *edges[index : index + 2]) for index in range(4)]
        return list(dict.fromkeys(groups))

    @cached_property
    def action_rows(self) -> list[np.ndarray]:
        """The numbers of the rows of each of `action_groups`."""
        return [np.flatnonzero(actions.among(self)) for actions in self.action_groups]

    @cached_property
    def sources(self) -> tuple[np.ndarray, np.ndarray]:
        """The names of the sources, and each row's place among them."""
        if self.logs.sources is None:
            return np.array([""]), np.zeros(len(self.logs), int)
        names, places = np.unique(self.logs.sources, return_inverse=True)
        # A source that only the baseline has comes last, so that the others keep their places.
        order = np.argsort(np.bincount(places, self.delivered) == 0, kind="stable")
        return names[order], np.argsort(order)[places]

    @cached_property
    def has_order_in_time(self) -> bool:
        """Whether the rows have times, or are episodes, which are written down as they happen."""
        return self.logs.times is not None or not self.logs.bandit

    @cached_property
    def in_time(self) -> np.ndarray:
        """The delivered rows from earliest to latest: by their times, or else as they stand."""
        if self.logs.times is None:
            return np.flatnonzero(self.delivered)
        return np.argsort(self.logs.times[self.delivered], kind="stable")

    @cached_property
    def state_columns(self) -> np.ndarray:
        """The observation's columns, without any that count time and so could excuse any change."""
        some = self.in_time[:: len(self.in_time) // _ROWS_TO_SEE_A_CLOCK + 1]
        if self.has_few_episodes:
            return np.arange(self.logs.observations.shape[1])
        steps = np.diff(self.logs.observations[some], axis=0)
        travelled, advanced = np.abs(steps).sum(axis=0), np.abs(steps.sum(axis=0))
        is_clock = (advanced > 0.9 * travelled) & (np.count_nonzero(steps, axis=0) >= 5)
        return np.flatnonzero(~is_clock | is_clock.all())

    def states(self, rows: np.ndarray) -> np.ndarray:
        observations = self.logs.observations[rows][:, self.state_columns]
        return np.column_stack([observations, self.logs.terminals[rows]])

    def next_states(self, rows: np.ndarray) -> np.ndarray:
        logs = self.logs
        if logs.next_observations is None:
            following = logs.observations[rows + ~logs.ends[rows]]
        else:
            following = np.where(
                self.complete[rows, None], logs.next_observations[rows], logs.observations[rows]
            )
        return np.column_stack([following[:, self.state_columns], logs.terminals[rows]])

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Return all that these rows' rewards may depend on.

        Squared actions model costs of effort.
        """
        actions = self.logs.actions[rows]
        parts = [actions, actions**2, self.logs.observations[rows][:, self.state_columns]]
        if self.logs.next_observations is not None or not self._is_bandit:
            parts.append(self.next_states(rows))
        return np.hstack(parts)

    @cached_property
    def _is_bandit(self) -> bool:
        return self.logs.bandit
