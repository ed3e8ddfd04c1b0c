"""Find the simulator that the logs came from, and refuse one that they cannot have come from."""

import json
import re
from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from gadfly.errors import InputError
from gadfly.io.user_code import names_code
from gadfly.rl.data import d4rl
from gadfly.rl.data.logs import Logs
from gadfly.rl.data.source import Source
from gadfly.rl.evaluation.recorded import as_recorded
from gadfly.rl.evaluation.robots import ROBOTS
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.evaluation.spaces import bounds, is_discrete, parts_of
from gadfly.schema.rl_settings import Physics

# A matching physics errs by about 1e-6, and the nearest wrong one by 1e-2.
_MATCHING_ERROR = 1e-3
_REPLAYED_ROWS = 200
_MOST_ROWS_COMPARED = 100_000
_CLIPPED_VELOCITY = 10
_ANT_SIZE, _D4RL_ANT_SIZE = 27, 111


def match_simulator(source: Source, env: str, physics: Physics) -> tuple[Simulator, list[str]]:
    """The simulator for these logs, and any warnings about it."""
    logs, simulator = source.logs, Simulator(env, references=source.declared.references)
    simulator, warnings = as_recorded(simulator, source.declared.env_spec)
    with simulator.make() as made:
        parts, doubts = _logged_parts(source, made.observation_space, env)
        sizes = made.observation_space.shape, logs.observations.shape[1]
    simulator, warnings = replace(simulator, parts=parts), warnings + doubts
    if env == "Ant-v4" and sizes == ((_ANT_SIZE,), _D4RL_ANT_SIZE):
        simulator = replace(simulator, padding=_D4RL_ANT_SIZE - _ANT_SIZE)
        if logs.observations[:, _ANT_SIZE:].any():
            warnings.append(
                "The logs hold contact forces, and Ant-v4 shows a policy zeros in their place, so "
                "scores may be too low. Give --env a function that makes the recorded simulator."
            )
    with simulator.make() as made:
        warnings += _check_spaces(source, made, env)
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
    some = slice(None, None, len(steps) // _MOST_ROWS_COMPARED + 1)
    movement = np.median(
        np.abs(steps.next_observations[some] - steps.observations[some]).max(axis=1)
    )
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
    clipped = [(steps.observations == sign * _CLIPPED_VELOCITY).any(axis=1) for sign in (-1, 1)]
    usable = np.flatnonzero(~(steps.terminals | clipped[0] | clipped[1]))
    errors = []
    with simulator.make() as env, simulator.blamed():
        env.reset(seed=0)
        body: Any = env.unwrapped
        # Observations leave out where the robot stands on the floor, which changes nothing.
        hides = json.loads(simulator.arguments).get("exclude_current_positions_from_observation")
        hidden = np.zeros(0 if hides is False else 2 if simulator.env.startswith("Ant") else 1)
        positions = body.model.nq - len(hidden)
        size = positions + body.model.nv
        for row in usable[:: max(1, len(usable) // count)][:count]:
            state = steps.observations[row, :size].astype(float)
            body.set_state(np.append(hidden, state[:positions]), state[positions:])
            reached = body.step(steps.actions[row])[0]
            errors.append(np.abs(reached[:size] - steps.next_observations[row, :size]).max())
    return np.array(errors)


def find_simulator(
    source: Source, env: str | None, physics: Physics
) -> tuple[Simulator | None, list[str]]:
    """As `match_simulator`, but without `env` only a D4RL name implies one."""
    named = _env_named_by(source)
    env = env or (named if d4rl.is_name(source.name) else None)
    if env and env != "none":
        return match_simulator(source, env, physics)
    hint = f"These logs seem to come from {named}. --env {named} would give real scores."
    return None, [hint] if named and not env else []


def _env_named_by(source: Source) -> str | None:
    for named in (source.declared.env, (source.collected or {}).get("env")):
        # Only an id: a file must not talk its reader into running code.
        if named and not names_code(str(named)):
            return str(named)
    return ROBOTS[source.d4rl_set.split("-")[0]].env_id if source.d4rl_set else None


def _logged_parts(source: Source, space: gym.Space, name: str) -> tuple[tuple[str, ...], list[str]]:
    """The keys of a dictionary observation to keep, if the logs hold only some; and any warning."""
    if not isinstance(space, gym.spaces.Dict):
        return (), []
    wanted = [part for part, _ in parts_of(space)]
    logged = [re.sub(r"^[^/.]*[/.]?", "/", column) for column in source.roles["observation"]]
    if "/" in logged or not set(logged) <= set(wanted):
        order = ", ".join(part[1:] for part in wanted)
        return (), [f"{name} observes a dictionary. The logged columns are taken as {order}."]
    if logged != [part for part in wanted if part in logged]:
        raise InputError(f"Give --observation-column its parts in {name}'s order: by their names.")
    keys = tuple(dict.fromkeys(part.split("/")[1] for part in logged))
    return (keys if len(keys) < len(space) else ()), []


def _check_spaces(source: Source, env: gym.Env, name: str) -> list[str]:
    logs, warnings = source.logs, []
    if source.reading.action_names:
        raise InputError(f"The logs name their actions in words, and {name} takes numbers.")
    if is_discrete(env.action_space) and not logs.discrete:
        raise InputError(
            f"{name} has discrete actions, and the logged ones were read as continuous. "
            "Check --env, or give --action-kind discrete."
        )
    logged = {
        "observations": (logs.observations, env.observation_space),
        "actions": (logs.actions, env.action_space),
    }
    for kind, (columns, space) in logged.items():
        low, high = bounds(space, name)
        if columns.shape[1] != low.size:
            raise InputError(
                f"{name} does not match the logs: its {kind} have {low.size} values, and "
                f"the logged ones {columns.shape[1]}. Check --env."
            )
        margin = 1e-3 * np.ptp(columns, axis=0) + 1e-6
        outside = (columns < low - margin).any(axis=1) | (columns > high + margin).any(axis=1)
        found = f"{outside.mean():.1%} of the logged {kind} lie outside the bounds of {name}"
        if outside.mean() > 0.5:
            raise InputError(f"{found}, so it does not match the logs. Check --env and the units.")
        if outside.any():
            row = source.reading.row_in_file(outside.argmax())
            warnings.append(f"{found}, the first at row {row}.")
    return warnings
