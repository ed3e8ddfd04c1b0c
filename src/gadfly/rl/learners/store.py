"""Trainings on disk, under a hash of their data and settings, so that no update is made twice."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from filelock import FileLock

from gadfly.core.files import replacing
from gadfly.jobs.progress import Advance
from gadfly.rl.data.logs import Transitions
from gadfly.rl.learners.base import Checkpoint, Learner, Policy
from gadfly.rl.learners.loading import load_policy, read_arrays
from gadfly.rl.learners.policy import NetworkPolicy


@dataclass(frozen=True)
class SavedTraining:
    """The checkpoints of one training, from which it can resume."""

    folder: Path

    @classmethod
    def for_policy(cls, path: Path) -> "SavedTraining":
        """Return the training behind a policy's file, which `policy_name` must have named."""
        return cls(path.with_name(f".{path.stem}.training"))

    def checkpoints(self) -> list[Checkpoint]:
        if not self._state.exists():
            return []
        updates = read_arrays(self._state)["checkpoints"].tolist()
        return [Checkpoint(n, load_policy(self.folder / f"{n}.npz")) for n in updates]

    def arrays(self) -> list[np.ndarray]:
        """Return the arrays of the networks and their optimisers at the last checkpoint."""
        state = read_arrays(self._state)
        return [state[f"arr_{index}"] for index in range(len(state) - 1)]

    def save(self, reached: Sequence[int], policy: NetworkPolicy, arrays: list[np.ndarray]) -> None:
        policy.save(self.folder / f"{reached[-1]}.npz")
        with replacing(self._state) as scratch, scratch.open("wb") as file:
            np.savez(file, *arrays, checkpoints=reached, allow_pickle=False)

    def discard(self) -> None:
        # The state goes first, because it vouches for the other files.
        self._state.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _state(self) -> Path:
        return self.folder / "state.npz"


def discard_checkpoints_in(folder: Path) -> None:
    """Delete the checkpoints of every training in a folder of policies."""
    for training in folder.glob(".*.training"):
        SavedTraining(training).discard()


@runtime_checkable
class CheckpointingLearner(Learner, Protocol):
    """A learner that also shows its policy on the way, which gives a learning curve."""

    def checkpoints(
        self, transitions: Transitions, seed: int, saved: "SavedTraining | None" = None
    ) -> Iterator[Checkpoint]: ...


def checkpoints_of(
    learner: Learner,
    transitions: Transitions,
    seed: int,
    advance: Advance,
    saved: "SavedTraining | None" = None,
) -> list[Checkpoint]:
    """Train, and return the checkpoints. A learner that only has `fit` gives one."""
    if not isinstance(learner, CheckpointingLearner):
        return [Checkpoint(0, learner.fit(transitions, seed))]
    reached: list[Checkpoint] = []
    for checkpoint in learner.checkpoints(transitions, seed, saved):
        advance(checkpoint.updates - (reached[-1].updates if reached else 0))
        reached.append(checkpoint)
    return reached


def policy_name(learner: Learner, transitions: Transitions, seed: int) -> str:
    """Return a file name that stands for the learner, the data and the seed."""
    recipe = f"{learner.stored_name} {transitions.digest()} {seed}"
    return hashlib.sha256(recipe.encode()).hexdigest()[:20] + ".npz"


def training_lock(policy: Path) -> FileLock:
    """Return the lock that makes a worker wait for a file which another worker is making."""
    return FileLock(policy.with_name(f".{policy.stem}.lock"))


def saved_training(folder: Path, learner: Learner, steps: Transitions, seed: int) -> SavedTraining:
    return SavedTraining.for_policy(folder / policy_name(learner, steps, seed))


@dataclass(frozen=True)
class StoringLearner:
    """A learner that saves each policy in a folder, and loads it when it is asked for again."""

    learner: Learner
    folder: Path
    advance: Advance
    """The callback for updates that are really made. A policy that is loaded reports none."""

    @property
    def stored_name(self) -> str:
        return self.learner.stored_name

    def fit(self, transitions: Transitions, seed: int) -> Policy:
        path = self.folder / policy_name(self.learner, transitions, seed)
        with training_lock(path):
            if path.exists():
                return load_policy(path)
            saved = SavedTraining.for_policy(path)
            policy = checkpoints_of(self.learner, transitions, seed, self.advance, saved)[-1].policy
            if isinstance(policy, NetworkPolicy):
                policy.save(path)
            saved.discard()
            return policy
