"""Logged episodes as a file holds them, and the transitions that they give a learner."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from gadfly.errors import InputError

MOST_CHOICES = 1000
MOST_CHOICES_GUESSED = 32
_MANY_ROWS = 1_000_000
_ROWS_A_BLOCK = 1 << 16


@dataclass(frozen=True, eq=False)
class Choices:
    """The distinct discrete actions in the logs, numbered for a learner.

    It has the methods of `Scaling`, so that a network's inputs and outputs treat both alike.
    """

    actions: np.ndarray  # (choices, action size), in the units of the logs

    def __len__(self) -> int:
        return len(self.actions)

    def apply(self, actions: np.ndarray) -> np.ndarray:
        """Return the number of each action, or of the nearest one that was logged."""
        distinct, rows = _distinct(actions)
        numbers = [np.abs(self.actions - action[None]).sum(axis=1).argmin() for action in distinct]
        return np.array(numbers, np.int32)[rows.ravel()]

    def from_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return, for each row of a network's outputs, the action that it rates highest."""
        return self.actions[outputs.argmax(axis=1)]


def choices_among(actions: np.ndarray, discrete: bool | None) -> Choices | None:
    """Return the distinct actions, or None if they are continuous.

    If `discrete` is None, the actions count as discrete when they are a few whole numbers.
    """
    if discrete is False or (discrete is None and not are_whole(actions)):
        return None
    # Sorting rows is slow, so long logs are first thinned of actions that repeat the last one.
    is_new = np.append(True, (actions[1:] != actions[:-1]).any(axis=1))
    distinct = _distinct(actions if len(actions) < _MANY_ROWS else actions[is_new])[0]
    if discrete is None and len(distinct) > MOST_CHOICES_GUESSED:
        return None
    if len(distinct) > MOST_CHOICES:
        raise InputError(
            f"The logs hold {len(distinct):,} different actions, and gadfly takes at most "
            f"{MOST_CHOICES:,} discrete ones. Group them, or for amounts give "
            "--action-kind continuous."
        )
    return Choices(distinct)


def _distinct(actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted rows without repeats, and the place of each row among them."""
    if actions.shape[1] > 1:
        return np.unique(actions, axis=0, return_inverse=True)
    values = np.unique(actions)  # Far faster than by rows.
    return values[:, None], np.searchsorted(values, actions[:, 0])


def are_whole(actions: np.ndarray) -> bool:
    return all((part == part.round()).all() for part in (actions[:100], actions))


@dataclass(frozen=True, eq=False)
class Transitions:
    """N steps to learn from. A terminal step does not bootstrap; every other step does."""

    observations: np.ndarray  # (N, observation size)
    actions: np.ndarray  # (N, action size), in the units of the logs
    rewards: np.ndarray  # (N,)
    next_observations: np.ndarray  # (N, observation size)
    terminals: np.ndarray  # (N,) bool
    episodes: np.ndarray  # (N,) the episode that each step belongs to, from 0
    choices: Choices | None = None  # for discrete actions
    propensities: np.ndarray | None = None  # (N,) the logging policy's chance of each action
    sources: np.ndarray | None = None  # (N,) who supplied each step, where the file says

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def discrete(self) -> bool:
        return self.choices is not None

    @property
    def timeouts(self) -> np.ndarray:
        """(N,) Whether each step is the last of an episode that did not end in a terminal state."""
        return (np.diff(self.episodes, append=-1) != 0) & ~self.terminals

    def subset(self, rows: np.ndarray) -> "Transitions":
        return replace(self, **_rows_of(self, rows))

    def digest(self) -> str:
        steps = self.observations, self.actions, self.rewards, self.next_observations
        choices = [] if self.choices is None else [self.choices.actions]
        return digest_of([*steps, self.terminals, self.episodes, *choices])


@dataclass(frozen=True)
class GuessedFeature:
    """A column that gadfly took for a feature, although neither the file nor the user said so."""

    column: str
    start: int
    stop: int
    is_text: bool
    """Whether its values in an observation mark one of several categories."""

    @property
    def values(self) -> slice:
        """The feature's positions in an observation."""
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column that puts the rows into groups, as a column of suppliers would."""

    column: str
    groups: np.ndarray
    """The number of each row's group, in the order of the column's values."""
    may_be_amount: bool


@dataclass(frozen=True, eq=False)
class Logs:
    """Logged steps, one for each row of the file, with the episodes back to back."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    timeouts: np.ndarray
    next_observations: np.ndarray | None = None
    choices: Choices | None = None
    sources: np.ndarray | None = None
    """Who supplied each row, where the file says."""
    propensities: np.ndarray | None = None
    """The chance that the logging policy gave each action, or its density if continuous."""
    times: np.ndarray | None = None
    """When each row was logged: the file's own numbers, or seconds since 1970 for dates."""
    guessed: tuple[GuessedFeature, ...] = ()
    groupings: tuple[Grouping, ...] = ()
    """The columns that may name the supplier, if neither the file nor the user names one."""
    unread_times: str | None = None
    """The name of a column that seems to date the rows, but that could not be read."""

    def __len__(self) -> int:
        return len(self.rewards)

    def with_rewards(self, rewards: np.ndarray) -> "Logs":
        return replace(self, rewards=rewards)

    def subset(self, rows: np.ndarray) -> "Logs":
        groupings = tuple(replace(each, groups=each.groups[rows]) for each in self.groupings)
        return replace(self, **_rows_of(self, rows), groupings=groupings)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the logs as arrays in D4RL's layout."""
        names = ("observations", "actions", "rewards", "terminals", "timeouts", "next_observations")
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def extra_arrays(self) -> dict[str, np.ndarray]:
        """Return the sources, propensities and times, which D4RL's layout lacks. Text is UTF-8."""
        arrays = {"sources": self.sources, "propensities": self.propensities, "times": self.times}
        return {
            name: np.char.encode(array) if array.dtype.kind == "U" else array
            for name, array in arrays.items()
            if array is not None
        }

    def digest(self) -> str:
        return digest_of(self.arrays().values())

    @property
    def discrete(self) -> bool:
        return self.choices is not None

    @property
    def bandit(self) -> bool:
        """Whether every row is one whole decision, with or without `--bandit`."""
        return bool(self.terminals.all())

    @cached_property
    def ends(self) -> np.ndarray:
        """Whether each row is the last of its episode. The end of the file ends one too."""
        ends = self.terminals | self.timeouts
        ends[-1] = True
        return ends

    @cached_property
    def episodes(self) -> np.ndarray:
        return np.cumsum(self.ends) - self.ends

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.bincount(self.episodes)

    @property
    def episode_returns(self) -> np.ndarray:
        return np.bincount(self.episodes, weights=self.rewards)

    def length_return_correlation(self) -> float | None:
        """Return the correlation of finished episodes' lengths with their returns, if it has one.

        Near 1, a learner that merely stays alive scores well whatever the rewards say.
        """
        finished = (self.terminals | self.timeouts)[self.ends]
        lengths, returns = self.episode_lengths[finished], self.episode_returns[finished]
        if len(lengths) < 3 or np.ptp(lengths) == 0 or np.ptp(returns) == 0:
            return None
        return float(np.corrcoef(lengths, returns)[0, 1])

    @property
    def transition_count(self) -> int:
        if self.next_observations is not None:
            return len(self)
        return int((self.terminals | ~self.ends).sum())

    def transitions(self) -> Transitions:
        """Return the rows that have a known next state, or that are terminal and need none."""
        rows: slice | np.ndarray = slice(None)
        following = self.next_observations
        if following is None:
            rows = np.flatnonzero(self.terminals | ~self.ends)
            following = self.observations[rows + ~self.ends[rows]]
        return Transitions(
            self.observations[rows],
            self.actions[rows],
            self.rewards[rows],
            following,
            self.terminals[rows],
            self.episodes[rows],
            self.choices,
            None if self.propensities is None else self.propensities[rows],
            None if self.sources is None else self.sources[rows],
        )


def _rows_of(table: Logs | Transitions, rows: np.ndarray) -> dict[str, Any]:
    columns = {each.name: getattr(table, each.name) for each in fields(table)}
    return {name: array[rows] for name, array in columns.items() if isinstance(array, np.ndarray)}


def digest_of(arrays: Iterable[np.ndarray]) -> str:
    hasher = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        hasher.update(f"{array.dtype}{array.shape}".encode())
        hasher.update(array.data)
    return hasher.hexdigest()


def blocks(count: int) -> Iterator[slice]:
    """Yield slices of the rows, for work that would double the memory in use if done at once."""
    for start in range(0, count, _ROWS_A_BLOCK):
        yield slice(start, min(count, start + _ROWS_A_BLOCK))
