"""Trained policies on disk under a hash of their data and settings, so none is trained twice."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from gadfly.jobs.progress import Advance
from gadfly.rl.data.logs import Transitions
from gadfly.rl.learners.base import Learner, Policy, checkpoints_of
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.rl.learners.saved import SavedTraining


def policy_name(learner: Learner, transitions: Transitions, seed: int) -> str:
    recipe = f"{learner.stored_name} {transitions.digest()} {seed}"
    return hashlib.sha256(recipe.encode()).hexdigest()[:20] + ".npz"


def training_lock(policy: Path) -> FileLock:
    """A worker that needs a policy which another is training waits for it."""
    return FileLock(policy.with_name(f".{policy.stem}.lock"))


def saved_training(folder: Path, learner: Learner, steps: Transitions, seed: int) -> SavedTraining:
    return SavedTraining.for_policy(folder / policy_name(learner, steps, seed))


@dataclass(frozen=True)
class StoringLearner:
    learner: Learner
    folder: Path
    advance: Advance
    """Told of the updates that are really made."""

    @property
    def stored_name(self) -> str:
        return self.learner.stored_name

    def fit(self, transitions: Transitions, seed: int) -> Policy:
        path = self.folder / policy_name(self.learner, transitions, seed)
        with training_lock(path):
            if path.exists():
                return NetworkPolicy.load(path)
            saved = SavedTraining.for_policy(path)
            policy = checkpoints_of(self.learner, transitions, seed, self.advance, saved)[-1].policy
            if isinstance(policy, NetworkPolicy):
                policy.save(path)
            saved.discard()
            return policy
