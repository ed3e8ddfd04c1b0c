"""A user's edit, as one more operation."""

from functools import partial

from gadfly.errors import TargetError
from gadfly.io.user_code import OwnFunction
from gadfly.text.transformations.edit import Kind
from gadfly.text.transformations.operations import Operation


def own_operation(spec: str) -> Operation:
    function = OwnFunction(spec, "--edit")
    return Operation(spec, Kind.OWN, partial(_replacements, function))


def _replacements(function: OwnFunction, word: str) -> list[str]:
    with function.blamed():
        made = function(word) or []
        listed = [made] if isinstance(made, str) else list(made)
    if not all(isinstance(each, str) and each.strip() for each in listed):
        raise TargetError(
            f"--edit {function.spec} gave {listed!r:.60} for {word!r}. "
            "It must return a list of strings, none of them blank."
        )
    return sorted(listed) if isinstance(made, set | frozenset) else listed
