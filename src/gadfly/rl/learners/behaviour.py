"""The policies that `collect` logs: gadfly's own, SAC checkpoints, and users' functions."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from gadfly.core.user_code import load_function, names_code
from gadfly.errors import InputError
from gadfly.rl.learners.base import Policy
from gadfly.rl.learners.loading import load_policy, read_arrays
from gadfly.rl.learners.policy import StoredPolicy

_NPZ_LAYERS = ("0", "1", "_mean", "_log_std")
_ANT_SIZES = (27, 111)
_D4RL_LAYERS = ("fc0", "fc1", "last_fc", "last_fc_log_std")


@dataclass(frozen=True)
class SacPolicy:
    """A SAC policy of two ReLU layers and a tanh-Gaussian head. It samples actions, as in D4RL."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    """The weights (outputs, inputs) and biases of two hidden layers, the mean and the log
    deviation.
    """
    rng: np.random.Generator

    @property
    def observation_size(self) -> int:
        return self.layers[0][0].shape[1]

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        first, second, mean, log_std = self.layers
        if (observations.shape[1], self.observation_size) == _ANT_SIZES:
            # Ant's contact forces, which were always 0 when such policies were trained.
            observations = np.pad(observations, ((0, 0), (0, 84)))
        hidden = np.maximum(_affine(first, observations), 0)
        hidden = np.maximum(_affine(second, hidden), 0)
        spread = np.exp(np.clip(_affine(log_std, hidden), -20, 2))
        return np.tanh(self.rng.normal(_affine(mean, hidden), spread))


def load_behaviour(spec: str | Path | Policy, state_size: int, rng: np.random.Generator) -> Policy:
    if callable(spec):
        return spec
    if names_code(str(spec)):
        return load_function(str(spec), "--policy")
    policy = _read_policy(Path(spec), rng)
    inputs = policy.observation_size
    if inputs != state_size and (state_size, inputs) != _ANT_SIZES:
        raise InputError(
            f"{spec} takes {inputs} numbers for a state, and the simulator gives {state_size}. "
            "Give --env the simulator that the policy was made for."
        )
    return policy


def _read_policy(path: Path, rng: np.random.Generator) -> SacPolicy | StoredPolicy:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check --policy.")
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                layers = [file[f"metadata/policy/{name}"] for name in _D4RL_LAYERS]
                return SacPolicy([(each["weight"][()], each["bias"][()]) for each in layers], rng)
        arrays = read_arrays(path)
        if "format" in arrays:
            return load_policy(path)
        return SacPolicy([(arrays[f"w{name}"], arrays[f"b{name}"]) for name in _NPZ_LAYERS], rng)
    except KeyError as error:
        raise InputError(
            f"{path} holds no policy. Give --policy a file from `gadfly rl train`, a SAC "
            "checkpoint, a D4RL medium or expert file, or file.py:function."
        ) from error


def _affine(layer: tuple[np.ndarray, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer[0].T + layer[1]
