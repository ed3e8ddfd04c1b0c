"""Scripted controllers of mixed skill for Gymnasium's pendulum."""

import numpy as np

ENV = "Pendulum-v1"


def swing_up(observations: np.ndarray) -> np.ndarray:
    """Act with skill: pump in the energy that reaches the top, and then balance there."""
    cosine, sine, speed = observations.T
    balancing = -10 * np.arctan2(sine, cosine) - 2 * speed
    return np.where(cosine > 0.85, balancing, _pump(observations, 15))


def swing_part_way(observations: np.ndarray) -> np.ndarray:
    """Swing high, but never reach the top."""
    return _pump(observations, 8)


def drift(observations: np.ndarray) -> np.ndarray:
    """Apply no torque, as a poor policy."""
    return np.zeros(len(observations))


def _pump(observations: np.ndarray, wanted_energy: float) -> np.ndarray:
    """Return the torque that moves the energy toward `wanted_energy`. Resting on top takes 15."""
    cosine, _, speed = observations.T
    energy = speed**2 / 2 + 15 * cosine
    return np.clip(np.sign(speed) * (wanted_energy - energy), -2, 2)
