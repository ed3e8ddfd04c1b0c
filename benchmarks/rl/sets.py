"""D4RL-style sets, rolled out from the SAC checkpoints of "Benchmarks for Deep Off-Policy
Evaluation" (Fu et al. 2021). The same checkpoints and seed give the same file.
"""

from pathlib import Path
from typing import Any

from gadfly.jobs.progress import Progress
from gadfly.rl.collect import collect_logs
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.evaluation.simulator import ROBOTS
from gadfly.rl.experiment import Experiment
from gadfly.rl.settings import CollectSettings, RlSettings

WORK = Path("out/rl-benchmark")
"""The usual folder for the sets and for the policies that are trained on them."""
ROWS = 200_000
"""The size of a set, unless a benchmark says otherwise."""
WALKER, HOPPER = "walker2d-medium-replay", "hopper-medium-replay"
# This much noise on each action makes HalfCheetah's about as varied as those in D4RL's own files.
_NOISY_SUFFIX, _NOISE = "-noisy", 0.15
# The checkpoints that score most like D4RL's medium and expert policies.
_MEDIUM_AND_EXPERT = {"hopper": (3, 8), "walker2d": (5, 9), "halfcheetah": (1, 9)}
# They stand in for the early, clumsy part of a replay buffer.
_NOVICES = ("online_00", "ood_01", "ood_02", "ood_04")


def env_of(name: str) -> str:
    return ROBOTS[name.split("-")[0]].env_id


def checkpoints(name: str) -> list[str]:
    robot, kind = name.split("-", 1)
    medium, expert = _MEDIUM_AND_EXPERT[robot]
    numbers = {
        "medium": [medium],
        "expert": [expert],
        "medium-expert": [medium, expert],
        "medium-replay": list(range(1, medium + 1)),
    }[kind]
    stages = [*(_NOVICES if kind == "medium-replay" else ()), *(f"online_{n:02}" for n in numbers)]
    return [f"{robot}_dope_{stage}.npz" for stage in stages]


def collected(name: str, rows: int, policies: Path, work: Path, progress: Progress) -> Path:
    """Return the file of a set such as hopper-medium, and roll it out if `work` lacks it."""
    path = work / f"{rows}-rows" / f"{name}.hdf5"
    if not path.exists():
        plain = name.removesuffix(_NOISY_SUFFIX)
        kind: Any = plain.split("-", 1)[1]
        files = [policies / file for file in checkpoints(plain)]
        settings = CollectSettings(kind=kind, steps=rows, noise=0.0 if plain == name else _NOISE)
        collect_logs(env_of(name), path, files, settings, progress)
    return path


def experiment_on(
    data: Path, settings: RlSettings, policies: Path, trusted_share: float = 0.0
) -> Experiment:
    """Return an experiment on a collected set, in which all seeds face the same attacker."""
    source = open_logs(data)
    simulator, _ = match_simulator(source, env_of(data.stem), "auto")
    policies.mkdir(parents=True, exist_ok=True)
    return Experiment(
        source.logs,
        settings.plan(),
        0,
        policies,
        simulator,
        trusted_share=trusted_share,
        one_attacker=True,
    )
