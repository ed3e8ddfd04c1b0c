"""A training on disk as far as its last checkpoint, so that an interrupted one goes on there."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gadfly.io.files import replacing
from gadfly.rl.learners.base import Checkpoint
from gadfly.rl.learners.policy import NetworkPolicy, read_arrays


@dataclass(frozen=True)
class SavedTraining:
    folder: Path

    @classmethod
    def for_policy(cls, path: Path) -> "SavedTraining":
        """`path` must be named by all that decides the training, as `policy_name` does."""
        return cls(path.with_name(f".{path.stem}.training"))

    def checkpoints(self) -> list[Checkpoint]:
        if not self._state.exists():
            return []
        updates = read_arrays(self._state)["checkpoints"].tolist()
        return [Checkpoint(n, NetworkPolicy.load(self.folder / f"{n}.npz")) for n in updates]

    def arrays(self) -> list[np.ndarray]:
        """The networks and their optimisers at the last checkpoint."""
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
