"""An audit of Pendulum logs, collected on the spot from scripted controllers of mixed skill."""

from pathlib import Path

import numpy as np

from gadfly.jobs.progress import Progress, silent
from gadfly.rl.audit import audit_rl
from gadfly.rl.collect import collect_logs
from gadfly.schema.rl_results import RlAudit
from gadfly.schema.rl_settings import CollectSettings, RlSettings

_ENV = "Pendulum-v1"


def run_demo(out: Path, progress: Progress = silent) -> RlAudit:
    """`out` becomes the run folder, and the logs go beside it."""
    logs = out.resolve().with_name(f"{out.resolve().name}-pendulum.hdf5")
    if not logs.exists():
        controllers = [swing_up, swing_up, swing_part_way, drift]
        collect_logs(_ENV, logs, controllers, CollectSettings(steps=30_000, noise=0.4), progress)
    settings = RlSettings(
        env=_ENV, updates=6_000, attacker_updates=3_000, episodes=12, unseen=False
    )
    return audit_rl(logs, out, settings, progress)


def swing_up(observations: np.ndarray) -> np.ndarray:
    """Skilled: pump in the energy that reaches the top, then balance there."""
    cosine, sine, speed = observations.T
    balancing = -10 * np.arctan2(sine, cosine) - 2 * speed
    return np.where(cosine > 0.85, balancing, _pump(observations, 15))


def swing_part_way(observations: np.ndarray) -> np.ndarray:
    """Middling: it swings high, but never reaches the top."""
    return _pump(observations, 8)


def drift(observations: np.ndarray) -> np.ndarray:
    """Poor: it applies no torque."""
    return np.zeros(len(observations))


def _pump(observations: np.ndarray, wanted_energy: float) -> np.ndarray:
    """In the simulator's units, resting at the top takes an energy of 15."""
    cosine, _, speed = observations.T
    energy = speed**2 / 2 + 15 * cosine
    return np.clip(np.sign(speed) * (wanted_energy - energy), -2, 2)
