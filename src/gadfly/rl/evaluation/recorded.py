"""The simulator's settings that a data set records, in Gymnasium's `EnvSpec`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym

from gadfly.errors import GadflyError
from gadfly.io.user_code import names_code
from gadfly.rl.data.columns import listed
from gadfly.rl.evaluation.simulator import Simulator

_DISPLAY_SETTINGS = {"render_mode", "width", "height", "camera_id", "camera_name"}
_PASSIVE_WRAPPERS = {"RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "DataCollector"}
_FIX = "Scores may not hold for the logs' task. Give --env a function that makes that simulator."


def as_recorded(simulator: Simulator, spec: Mapping[str, Any]) -> tuple[Simulator, list[str]]:
    """With the spec's plain settings, and a warning for the rest. Nothing that it names is run."""
    if not spec or names_code(simulator.env):
        return simulator, []
    # Making it registers a plugin's simulator, and resolves an id without a version.
    with simulator.make() as made:
        stock = made.unwrapped.spec
    if stock is None or spec.get("id") != stock.id:
        found = f"The logs were recorded in {spec.get('id')!s:.80}, not {simulator.env}"
        return simulator, [f"{found}, and its settings are not used. Check --env."]

    recorded = spec.get("kwargs") or {}
    usual = json.loads(json.dumps(gym.spec(stock.id).kwargs, default=str))
    changed = {
        name: value
        for name, value in recorded.items()
        if (name not in usual or value != usual[name])
        and not (name == "render_mode" or (simulator.robot and name in _DISPLAY_SETTINGS))
    }
    arguments = {name: value for name, value in changed.items() if _is_plain(value)}
    unused = [name for name in changed if name not in arguments]
    if (steps := spec.get("max_episode_steps")) not in (None, gym.spec(stock.id).max_episode_steps):
        arguments["max_episode_steps"] = steps
    if spec.get("entry_point") not in (None, stock.entry_point):
        unused.append(f"the entry point {spec['entry_point']}")
    wrappers = [str(wrapper.get("name")) for wrapper in spec.get("additional_wrappers") or ()]
    unused += [f"the wrapper {name}" for name in wrappers if name not in _PASSIVE_WRAPPERS]

    changed_simulator = replace(simulator, arguments=json.dumps(arguments, sort_keys=True))
    try:
        changed_simulator.make().close()
    except GadflyError:  # An older Gymnasium's settings, which this one does not take.
        changed_simulator, unused = simulator, [*arguments, *unused]
    warning = f"The logs were recorded with {listed(unused)}, which {simulator.env} runs without."
    return changed_simulator, [f"{warning} {_FIX}"] * bool(unused)


def _is_plain(value: Any) -> bool:
    """Not a path, a module or an address, which would let a data file choose what is loaded."""
    if isinstance(value, dict | list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, str) or re.fullmatch(r"[\w -]*", value) is not None
