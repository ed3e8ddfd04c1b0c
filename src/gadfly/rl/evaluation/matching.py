"""Find the simulator that the logs came from, and refuse one that they cannot have come from."""

from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from gadfly.errors import InputError
from gadfly.rl.datasets.logs import Logs
from gadfly.rl.datasets.source import Source
from gadfly.rl.evaluation.robots import robot_of_file
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.settings import Physics

# A matching physics errs by about 1e-6, and the nearest wrong one by 1e-2.
_MATCHING_ERROR = 1e-3
_REPLAYED_ROWS = 200
_CLIPPED_VELOCITY = 10
_ANT_SIZE, _D4RL_ANT_SIZE = 27, 111


def match_simulator(
    source: Source, env: str | None, physics: Physics
) -> tuple[Simulator, list[str]]:
    """The simulator for these logs, and any warnings about it."""
    logs, simulator = source.logs, Simulator(env or _implied_env(source))
    if simulator.env == "Ant-v4" and logs.observations.shape[1] == _D4RL_ANT_SIZE:
        simulator = replace(simulator, padding=_D4RL_ANT_SIZE - _ANT_SIZE)
    with simulator.make() as made:
        warnings = _check_spaces(logs, made, simulator.env)
    if physics != "auto":
        return with_physics(simulator, physics), warnings
    if not simulator.robot:
        return simulator, warnings
    candidates = [with_physics(simulator, "stock"), with_physics(simulator, "d4rl")]
    replays = [replay_errors(candidate, logs) for candidate in candidates]
    if not len(replays[0]):
        return simulator, [*warnings, "No logged step could be replayed, so the physics is stock."]
    errors = [float(np.median(replay)) for replay in replays]
    nearest, error = candidates[int(np.argmin(errors))], min(errors)
    steps = logs.transitions()
    movement = np.median(np.abs(steps.next_observations - steps.observations).max(axis=1))
    if error >= movement:
        raise InputError(
            f"{simulator.env} does not match the logs: replayed steps miss by {error:.2g}, no "
            "better than standing still. Check --env, or give --physics to use it all the same."
        )
    if error > _MATCHING_ERROR:
        warnings.append(
            f"No physics of {simulator.env} reproduces the logs; {nearest.physics} is nearest, "
            f"with a median error of {error:.2g}. Scores may be too low. Check --env's version."
        )
    return nearest, warnings


def with_physics(simulator: Simulator, physics: Literal["stock", "d4rl"]) -> Simulator:
    if physics == "d4rl" and not simulator.robot:
        raise InputError(
            f"--physics d4rl is for Hopper, Walker2d, HalfCheetah and Ant, not {simulator.env}."
        )
    return replace(simulator, physics=physics)


def replay_errors(simulator: Simulator, logs: Logs, count: int = _REPLAYED_ROWS) -> np.ndarray:
    """For logged steps run again: the largest difference from the logged next observation."""
    steps = logs.transitions()
    # A clipped velocity does not tell the true state, and a terminal row may show a reset.
    usable = np.flatnonzero(
        ~steps.terminals & (np.abs(steps.observations) != _CLIPPED_VELOCITY).all(axis=1)
    )
    errors = []
    with simulator.make() as env, simulator.blamed():
        env.reset(seed=0)
        body: Any = env.unwrapped
        # Observations leave out where the robot stands on the floor, which changes nothing.
        hidden = np.zeros(2 if simulator.env.startswith("Ant") else 1)
        positions = body.model.nq - len(hidden)
        size = positions + body.model.nv
        for row in usable[:: max(1, len(usable) // count)][:count]:
            state = steps.observations[row, :size].astype(float)
            body.set_state(np.append(hidden, state[:positions]), state[positions:])
            reached = body.step(steps.actions[row])[0]
            errors.append(np.abs(reached[:size] - steps.next_observations[row, :size]).max())
    return np.array(errors)


def require_box_spaces(env: gym.Env, name: str) -> tuple[gym.spaces.Box, gym.spaces.Box]:
    observations, actions = env.observation_space, env.action_space
    if not (isinstance(observations, gym.spaces.Box) and isinstance(actions, gym.spaces.Box)):
        raise InputError(
            f"{name} has {type(observations).__name__} observations and {type(actions).__name__} "
            "actions. gadfly needs a Box for both."
        )
    return observations, actions


def _implied_env(source: Source) -> str:
    # Only a registered id: a stamp must not be able to name code to run.
    stamped = str((source.collected or {}).get("env"))
    if stamped in gym.registry:
        return stamped
    if robot := robot_of_file(source.path.name):
        return robot.env_id
    raise InputError(
        f"Nothing says which simulator {source.path.name} came from. "
        "Give --env a Gymnasium id or file.py:function."
    )


def _check_spaces(logs: Logs, env: gym.Env, name: str) -> list[str]:
    warnings = []
    logged = {"observations": logs.observations, "actions": logs.actions}
    for (kind, columns), space in zip(logged.items(), require_box_spaces(env, name), strict=True):
        if columns.shape[1] != space.low.size:
            raise InputError(
                f"{name} does not match the logs: its {kind} have {space.low.size} values, and "
                f"the logged ones {columns.shape[1]}. Check --env."
            )
        low, high = space.low.reshape(1, -1), space.high.reshape(1, -1)
        margin = 1e-3 * np.ptp(columns, axis=0, keepdims=True) + 1e-6
        outside = ((columns < low - margin) | (columns > high + margin)).any(axis=1)
        found = f"{outside.mean():.1%} of the logged {kind} lie outside the bounds of {name}"
        if outside.mean() > 0.5:
            raise InputError(f"{found}, so it does not match the logs. Check --env and the units.")
        if outside.any():
            warnings.append(f"{found}, the first at row {outside.argmax()}.")
    return warnings
