"""Logs in D4RL's layout, rolled out from given policies."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path

import gymnasium as gym
import numpy as np

from gadfly.errors import InputError, TargetError, describe
from gadfly.rl.behaviours import load_behaviour
from gadfly.rl.datasets.containers import Arrays, container_named_by
from gadfly.rl.datasets.source import COLLECT_STAMP, STAMP_FORMAT, stamp_note
from gadfly.rl.evaluation.matching import require_box_spaces, with_physics
from gadfly.rl.evaluation.rollouts import Arena, Step
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Policy
from gadfly.rl.outputs import require_free
from gadfly.rl.settings import CollectSettings
from gadfly.runs.files import replacing
from gadfly.runs.progress import Advance, Progress, silent
from gadfly.runs.seeds import keyed_rng

_POLICIES_FOR_KIND = {
    "mixed": (0, inf, "any number of policies"),
    "random": (0, 0, "no --policy"),
    "medium": (1, 1, "one --policy"),
    "expert": (1, 1, "one --policy"),
    "medium-expert": (2, 2, "--policy twice: the medium one, then the expert"),
    "medium-replay": (2, inf, "--policy for each checkpoint up to the medium one, at least two"),
}
_EPISODES_AT_ONCE = 8


@dataclass(frozen=True)
class CollectedLogs:
    path: Path
    rows: int
    episodes: int
    physics: str
    scores: list[float | None]
    """For each policy, the mean over its whole episodes. None if it finished none."""
    score_unit: str


def collect_logs(
    env: str,
    out: str | Path,
    policies: Sequence[str | Path | Policy] = (),
    settings: CollectSettings | None = None,
    progress: Progress = silent,
) -> CollectedLogs:
    """Log each policy in turn for an equal share of the steps. With none, act at random."""
    settings, out = settings or CollectSettings(), Path(out)
    fewest, most, wanted = _POLICIES_FOR_KIND[settings.kind]
    if not fewest <= len(policies) <= most:
        raise InputError(f"--kind {settings.kind} takes {wanted}.")
    if settings.steps < len(policies):
        raise InputError(f"--steps must be at least {len(policies)}, one for each policy.")
    container = container_named_by(out)
    if container is None:
        raise InputError(f"Cannot tell a format from the name {out}. End it with .hdf5 or .npz.")
    simulator = _simulator(env, settings)
    with simulator.make() as made:
        _, space = require_box_spaces(made, env)
    if not space.is_bounded() and (settings.noise or not policies):
        raise InputError(f"{env} has unbounded actions, so give --policy and no --noise.")
    rng = keyed_rng(settings.seed, "collect")
    behaviours = [load_behaviour(spec, rng) for spec in policies] or [_uniform(space, rng)]
    require_free(out)

    shares = np.diff(np.linspace(0, settings.steps, len(behaviours) + 1).round().astype(int))
    tables, scores = [], []
    with Arena(simulator) as arena, progress("Collecting logs", settings.steps) as advance:
        for number, (behaviour, share) in enumerate(zip(behaviours, shares, strict=True), start=1):
            policy = _guarded(behaviour, number, space, settings.noise, rng)
            table, returns = _roll_out(arena, policy, int(share), rng, advance)
            tables.append(table)
            scores.append(simulator.score(float(np.mean(returns))) if returns else None)

    table = _joined(tables)
    stamp = {"format": STAMP_FORMAT, **asdict(settings), "env": env, "physics": simulator.physics}
    with replacing(out) as scratch:
        container.write(scratch, table, stamp_note(COLLECT_STAMP, {**stamp, "scores": scores}))
    episodes = int((table["terminals"] | table["timeouts"]).sum())
    return CollectedLogs(
        out, settings.steps, episodes, simulator.physics, scores, simulator.score_unit
    )


def _simulator(env: str, settings: CollectSettings) -> Simulator:
    simulator = Simulator(env)
    if settings.physics != "auto":
        return with_physics(simulator, settings.physics)
    like_d4rl = simulator.robot and simulator.robot.env_id == env
    return with_physics(simulator, "d4rl" if like_d4rl else "stock")


def _uniform(space: gym.spaces.Box, rng: np.random.Generator) -> Policy:
    return lambda seen: rng.uniform(space.low, space.high, (len(seen), *space.shape))


def _guarded(
    behaviour: Policy, number: int, space: gym.spaces.Box, noise: float, rng: np.random.Generator
) -> Policy:
    """The behaviour with its noise added, and its failures named as its own."""

    def policy(observations: np.ndarray) -> np.ndarray:
        try:
            actions = np.asarray_chkfinite(behaviour(observations), float)
            actions = actions.reshape(len(observations), *space.shape)
        except Exception as error:
            raise TargetError(
                f"Policy {number} failed: {describe(error)}. It must turn observations of shape "
                f"(n, {observations.shape[1]}) into actions of shape (n, {space.low.size})."
            ) from error
        return rng.normal(actions, noise * (space.high - space.low) / 2) if noise else actions

    return policy


def _roll_out(
    arena: Arena, policy: Policy, rows: int, rng: np.random.Generator, advance: Advance
) -> tuple[Arrays, list[float]]:
    """Exactly `rows` steps, and the returns of the whole episodes among them."""
    tables, returns = [], []
    while rows:
        episodes: list[list[Step]] = [[] for _ in range(_EPISODES_AT_ONCE)]
        for step in arena.play(policy, rng.integers(2**31, size=len(episodes)).tolist()):
            episodes[step.episode].append(step)
        for episode in episodes:
            if len(episode) <= rows:
                returns.append(sum(step.reward for step in episode))
            if kept := episode[:rows]:
                tables.append(_episode_table(kept))
                rows -= len(kept)
                advance(len(kept))
    return _joined(tables), returns


def _episode_table(steps: list[Step]) -> Arrays:
    terminals = np.array([step.terminal for step in steps], bool)
    return {
        "observations": np.stack([step.observation for step in steps]),
        "actions": np.array([step.action.ravel() for step in steps], np.float32),
        "rewards": np.array([step.reward for step in steps], np.float32),
        "next_observations": np.stack([step.next_observation for step in steps]),
        "terminals": terminals,
        "timeouts": (np.arange(len(steps)) == len(steps) - 1) & ~terminals,
    }


def _joined(tables: list[Arrays]) -> Arrays:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
