"""Read a command's flags from the TOML file that `--config` names.

Keys are the flags' names with underscores, as in a sweep's grid. They may stand at the top of the
file, in a table that several commands share, such as [text], or in one command's, [text.audit].
"""

import inspect
import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cyclopts import App, Argument, ArgumentCollection, Token

from gadfly.core.files import read_toml
from gadfly.errors import InputError

# These take a path, or else a name that is none, such as an address or a model on a hub.
_MAY_BE_PATHS = ("data", "test", "model", "trusted", "policy")


def fill_from_config(root: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Give each flag that the command line leaves out its value from the file, if there is one."""
    flags = {argument.field_info.name: argument for argument in arguments if argument.show}
    if "config" not in flags or not flags["config"].tokens:
        return
    path = Path(flags.pop("config").tokens[0].value)
    # In a table that the commands of a group share, a key of another command is no mistake.
    siblings = _commands_in(root[commands[0]]) if len(commands) > 1 else {}
    top = read_toml(path)
    shared = _inner(top, commands[0]) if siblings else {}
    command_table = _inner(shared if siblings else top, commands[-1])
    values = {}
    for table, tables, others in (
        (top, _commands_in(root), set()),
        (shared, siblings, set().union(*siblings.values())),
        (command_table, {}, set()),
    ):
        for written, value in table.items():
            if isinstance(value, dict) and tables:
                if written not in tables:
                    known = ", ".join(tables)
                    raise InputError(f"The table `{written}` in {path} is none of {known}.")
                continue
            if (key := written.replace("-", "_")) in flags:
                values[key] = value
            elif key not in others:
                raise _unknown_key(written, commands, list(flags), path)
    if not values:
        raise InputError(f"{path} has no key for this command. Add a [{'.'.join(commands)}] table.")
    for key in [key for key in values if not flags[key].tokens]:
        for token in _tokens(flags[key], key, values[key], path):
            flags[key].append(token)


def _inner(table: dict[str, Any], name: str) -> dict[str, Any]:
    return table[name] if isinstance(table.get(name), dict) else {}


def _commands_in(group: App) -> dict[str, set[str]]:
    """Return the keys of each command in a group."""
    commands = {name: group[name].default_command for name in group if not name.startswith("-")}
    return {
        name: set(inspect.signature(command).parameters) if command else set()
        for name, command in commands.items()
    }


def _unknown_key(key: str, commands: tuple[str, ...], known: list[str], path: Path) -> InputError:
    near = get_close_matches(key, known, n=1)
    fix = f"Did you mean `{near[0]}`?" if near else "Its --help lists them."
    return InputError(f"`{key}` in {path} is not a flag of `gadfly {' '.join(commands)}`. {fix}")


def _tokens(flag: Argument, key: str, value: Any, path: Path) -> Iterator[Token]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list | dict):
            raise InputError(f"`{key}` in {path} must be a value, or a list of values.")
        written = _from_here(str(item), key, flag, path.parent)
        yield Token(keyword=flag.name, value=written, source=str(path))


def _from_here(value: str, key: str, flag: Argument, folder: Path) -> str:
    """Make a path that is relative to the file's folder relative to the working folder."""
    if key == "slice" and "=" in value:
        name, _, file = value.partition("=")
        return f"{name}={_from_here(file, 'data', flag, folder)}"
    file = value.rpartition(":")[0] if ".py:" in value else value
    may_be_path = ".py:" in value or key in _MAY_BE_PATHS
    is_path = "Path" in str(flag.hint) or (may_be_path and os.path.exists(folder / file))  # noqa: PTH110
    return str(folder / value) if is_path else value
