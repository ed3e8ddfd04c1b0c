"""Which of a file's columns hold the observations, the actions, the rewards and the flags."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from textwrap import shorten

from gadfly.errors import InputError
from gadfly.schema.notices import Notice
from gadfly.schema.rl_settings import LogColumns

Roles = dict[str, list[str]]
"""For each role that is filled, its columns in the order of their values."""

_OBSERVED = ("observations", "observation", "obs", "states", "state", "s")
# By falling preference. `episode_terminals` is what d3rlpy's older files end episodes with.
_USUAL_NAMES = {
    "next_observation": (*(f"next_{n}" for n in _OBSERVED), *(f"{n}_next" for n in _OBSERVED)),
    "observation": _OBSERVED,
    "action": ("actions", "action", "acts", "act", "a"),
    "reward": ("rewards", "reward", "rews", "rew", "r"),
    "terminal": (
        "terminals", "terminal", "terminations", "termination", "terminated", "is_terminal",
        "dones", "done",
    ),
    "timeout": (
        "timeouts", "timeout", "truncations", "truncation", "truncated", "episode_terminals",
        "is_last",
    ),
    "episode": (
        "episode", "episodes", "episode_id", "episode_ids", "episode_index", "eps_id", "ep",
        "trajectory", "trajectory_id", "traj", "traj_id",
    ),
    "step": ("step", "steps", "timestep", "time_step", "t"),
    "source": ("source", "sources", "source_id"),
    "propensity": ("propensity", "propensities", "propensity_score", "pscore", "action_prob"),
    "time": ("time", "times", "timestamp", "timestamps"),
}  # fmt: skip
_ENDINGS = {
    "terminal": r"(?<![a-z])(dones?|terminals?|terminated|terminations?)(?![a-z])",
    "timeout": r"(?<![a-z])(time_?outs?|truncated|truncations?|episode_ends?)(?![a-z])",
}
_BEGINNINGS = r"(^|[./])(episode_starts?|is_first|is_init|firsts?|starts?)$"
VECTOR_ROLES = ("next_observation", "observation", "action")
_MOST_NAMED = 8
_LONGEST_LIST = 300


def find_roles(
    names: Sequence[str], chosen: LogColumns, source: object
) -> tuple[Roles, list[Notice]]:
    """The roles, and a warning for columns that look as if they belonged to one but are unused."""
    given = {role: getattr(chosen, f"{role}_column") for role in _USUAL_NAMES}
    roles = {role: _named(role, names, asked, source) for role, asked in given.items() if asked}
    if "observation" in roles and "next_observation" not in roles:
        roles["next_observation"] = _following(roles["observation"], names)
    taken = {name for own in roles.values() for name in own}
    free = [name for name in names if name not in taken]
    passed_over: list[str] = []
    for role in (role for role in _USUAL_NAMES if role not in roles):
        roles[role], others = _guessed(role, free)
        taken |= {*roles[role], *others}
        free = [name for name in free if name not in taken]
        passed_over += others
    unsettled = [role for role in _ENDINGS if not given[role] and not roles[role]]
    roles = {role: roles[role] for role in _USUAL_NAMES if roles[role]}
    _require_roles(roles, names, source, bandit=chosen.bandit)
    warnings = _warnings_about_flags(roles, free, unsettled)
    if passed_over:
        text = f"These columns are not used: {listed(passed_over)}. A --...-column flag adds them."
        warnings.insert(0, Notice("unused-columns", text))
    return roles, warnings


def _warnings_about_flags(roles: Roles, unused: list[str], unsettled: list[str]) -> list[Notice]:
    """Columns that seem to say where episodes end or begin, and are not taken for that."""
    warnings = [
        Notice(
            "unused-end-flag",
            f"{listed(found)} may say where episodes end, and is not used. "
            f"Name it with {_flag(role)}, or give none there.",
        )
        for role in unsettled
        if (found := [name for name in unused if re.search(_ENDINGS[role], name.lower())])
    ]
    starts = [name for name in unused if re.search(_BEGINNINGS, name.lower())]
    if starts and not {"episode", "timeout"} & roles.keys():
        warnings.append(
            Notice(
                "unused-start-flag",
                f"{listed(starts)} may say where episodes begin, and is not used. "
                "If not all end in a terminal state, add a column of episode numbers.",
            )
        )
    return warnings + [
        Notice(
            "start-flag-as-end",
            f"{name} seems to mark an episode's first step, and is taken for its last. "
            f"Check {_flag(role)}.",
        )
        for role in _ENDINGS
        for name in roles.get(role, [])
        if re.search(_BEGINNINGS, name.lower())
    ]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMED]) + (f" ... {names[-1]}" if names[_MOST_NAMED:] else "")
    return shorten(shown, _LONGEST_LIST, placeholder=" ...")


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Part 2 before part 10. Files and simulators both put a dictionary's parts in this order."""
    return sorted(names, key=lambda name: [
        int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))
    ])  # fmt: skip


def _named(
    role: str, names: Sequence[str], asked: str | Sequence[str], source: object
) -> list[str]:
    """Each entry is a name, a dictionary's name, a pattern such as `x_*`, or a list of such."""
    found: list[str] = []
    for entry in [asked] if isinstance(asked, str) else asked:
        for wanted in [entry] if entry in names else map(str.strip, entry.split(",")):
            if wanted == "none" and wanted not in names:
                continue
            matches = [name for name in names if name == wanted] or _ordered(
                [
                    name
                    for name in names
                    if fnmatchcase(name, wanted) or name.startswith(f"{wanted}/")
                ]
            )
            if not matches:
                raise InputError(
                    f"{source} has no column {wanted}; it has {listed(names)}. Check {_flag(role)}."
                )
            found += matches
    if len(found) > 1 and role not in VECTOR_ROLES:
        raise InputError(f"{_flag(role)} matches {listed(found)}. It must name one column.")
    return found


def _following(observed: list[str], names: Sequence[str]) -> list[str]:
    for pattern in ("next_{}", "{}_next"):
        following = [pattern.format(name) for name in observed]
        if set(following) <= set(names):
            return following
    return []


def _guessed(role: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The role's columns, and others that begin in the same way."""
    plain = {name: re.sub(r"[ -]+", "_", name.lower()) for name in names}
    for usual in _USUAL_NAMES[role]:
        if whole := [name for name in names if plain[name] == usual]:
            return whole[:1], []
        if role not in VECTOR_ROLES:
            continue
        numbered = [name for name in names if re.fullmatch(rf"{usual}[_./[]?\d+]?", plain[name])]
        # A single letter followed by a word is too easily something else.
        parts = [n for n in names if len(usual) > 1 and re.match(rf"{usual}[_./]", plain[n])]
        nested = [name for name in parts if plain[name][len(usual)] == "/"]
        if found := nested or numbered or parts:
            used = set(found)
            return _ordered(found), [name for name in parts if name not in used]
    return [], []


def _ordered(names: list[str]) -> list[str]:
    """Numbered columns and a dictionary's parts have an order of their own; others, the file's."""
    is_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    is_nested = all("/" in name or "." in name for name in names)
    return in_natural_order(names) if is_numbered or is_nested else names


def _require_roles(roles: Roles, names: Sequence[str], source: object, *, bandit: bool) -> None:
    missing = [role for role in ("observation", "action", "reward") if role not in roles]
    flags = list(map(_flag, missing))
    if not bandit and not {"terminal", "timeout", "episode"} & roles.keys():
        missing.append("terminal")
        flags.append(f"{_flag('terminal')} (or {_flag('episode')})")
    if missing:
        raise InputError(
            f"{source} has no {', '.join(f'{role}s' for role in missing)}; it has "
            f"{listed(names) or 'nothing'}. Give {', '.join(flags)}."
        )


def _flag(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"
