"""Fitted Q iteration: "Tree-Based Batch Mode Reinforcement Learning", Ernst et al. 2005.

Ridge regression stands in for the trees. On one-step episodes it is plain reward regression.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.cluster.vq import kmeans, vq

from gadfly.rl.data.logs import Choices, Logs, Transitions
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.policy import NetworkPolicy, Scaling
from gadfly.rl.learners.ridge import ActionRidge, RandomFeatures
from gadfly.rl.learners.store import SavedTraining
from gadfly.rl.presets import Training

_UPDATES_A_ROUND = 100
_STANDARD_ERRORS, _TIE = 2, 1e-4
_ROUNDS_ALLOWED = (20, 200)
_MOST_ROWS_ITERATED = 200_000
_LEVELS_A_COLUMN, _ROWS_CLUSTERED = 8, 2000


@dataclass(frozen=True)
class FittedQ:
    training: Training
    blends_penalties: bool = False
    """Whether to keep signals that are too faint to act on alone, for a median to add them up."""

    @property
    def stored_name(self) -> str:
        sizes = self.training.updates, self.training.width, self.training.discount
        return f"FittedQ{sizes}" + " blended" * self.blends_penalties

    def fit(self, transitions: Transitions, seed: int) -> NetworkPolicy:
        rng, steps, rounds = np.random.default_rng(seed), transitions, self._rounds(transitions)
        if rounds > 1 and len(steps) > _MOST_ROWS_ITERATED:
            steps = steps.subset(rng.choice(len(steps), _MOST_ROWS_ITERATED, replace=False))
        choices, actions = _numbered(steps, rng)
        features = RandomFeatures.draw(steps.observations, 2 * self.training.width, rng)
        ridge = ActionRidge(
            features,
            steps.observations,
            actions,
            len(choices),
            blends_penalties=self.blends_penalties,
        )
        paid, frequencies = ridge.fit(steps.rewards), ridge.frequencies()
        q, later, margin = paid.coefficients, None, 0.0

        def cautious() -> np.ndarray:
            """Return q with a bonus for usual actions, which others must beat by the margin."""
            return q + np.float32(margin + _TIE * (np.abs(q).max() or 1)) * frequencies

        going, targets = np.flatnonzero(~steps.terminals), np.zeros(len(steps))
        following = features(steps.next_observations[going])
        least, most = steps.rewards.min(initial=0), steps.rewards.max(initial=0)
        for ahead in range(1, rounds):
            best = (following @ cautious()).argmax(axis=1)
            values = (following @ q)[np.arange(len(going)), best].clip(ahead * least, ahead * most)
            targets[going] = self.training.discount * values
            # The reward has a fit of its own, or it would drown in the chance of an episode's end.
            later = ridge.fit(targets, later)
            q = paid.coefficients + later.coefficients
            # Errors feed on each other from round to round. A bandit needs no margin.
            margin = _STANDARD_ERRORS * np.sqrt(paid.variance + later.variance)
        return NetworkPolicy(features.as_layers(cautious()), features.scaling, choices)

    def checkpoints(
        self, transitions: Transitions, seed: int, saved: SavedTraining | None = None
    ) -> Iterator[Checkpoint]:
        """Yield the final policy alone. Training takes seconds, so nothing is saved on the way."""
        yield Checkpoint(self.training.updates, self.fit(transitions, seed))

    def _rounds(self, steps: Transitions) -> int:
        """Return the number of rounds, each of which looks one step further ahead.

        Past an episode's length, more rounds only add error.
        """
        if steps.terminals.all():
            return 1
        useful = _useful_rounds(np.bincount(steps.episodes).max())
        return int(np.clip(self.training.updates // _UPDATES_A_ROUND, 1, useful))


def gains_from_updates(training: Training, logs: Logs) -> bool:
    """Return whether more updates would give more rounds, and so another policy."""
    rounds = training.updates // _UPDATES_A_ROUND
    return not logs.bandit and rounds < _useful_rounds(logs.episode_lengths.max())


def _useful_rounds(longest_episode: int) -> int:
    return int(np.clip(longest_episode, *_ROUNDS_ALLOWED))


def _numbered(steps: Transitions, rng: Generator) -> tuple[Choices, np.ndarray]:
    """Return the discrete actions, and the number of each row's action among them.

    Continuous actions are first grouped into levels by k-means.
    """
    if steps.choices:
        return steps.choices, steps.choices.apply(steps.actions)
    scaling = Scaling.spanning(steps.actions)
    actions = scaling.apply(steps.actions).astype(float)
    sample = rng.choice(actions, _ROWS_CLUSTERED)
    first = sample[: _LEVELS_A_COLUMN * actions.shape[1]]
    centres, _ = kmeans(sample, np.unique(first, axis=0))
    levels = (centres * scaling.spread + scaling.centre).astype(np.float32)
    return Choices(levels), vq(actions, centres)[0]
