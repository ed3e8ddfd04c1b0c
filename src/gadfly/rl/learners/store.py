"""Trained policies on disk under a hash of their data and settings, so none is trained twice."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from gadfly.rl.datasets.logs import Transitions
from gadfly.rl.learners.base import Learner, Policy, checkpoints_of
from gadfly.rl.learners.policy import NetworkPolicy
from gadfly.runs.progress import Advance


def policy_name(learner: Learner, transitions: Transitions, seed: int) -> str:
    recipe = f"{learner!r} {transitions.digest()} {seed}"
    return hashlib.sha256(recipe.encode()).hexdigest()[:20] + ".npz"


@dataclass(frozen=True)
class StoringLearner:
    learner: Learner
    folder: Path
    advance: Advance
    """Told of the updates that are really made."""

    def fit(self, transitions: Transitions, seed: int) -> Policy:
        path = self.folder / policy_name(self.learner, transitions, seed)
        # A worker that needs a policy which another is training waits for it.
        with FileLock(self.folder / f".{path.stem}.lock"):
            if path.exists():
                return NetworkPolicy.load(path)
            policy = checkpoints_of(self.learner, transitions, seed, self.advance)[-1].policy
            if isinstance(policy, NetworkPolicy):
                policy.save(path)
            return policy
