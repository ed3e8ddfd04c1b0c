"""Turn results into JSON values and back. msgspec does the encoding and the checking.

This module adds two things. A notice is stored as its sentence, with its code beside it under
`codes`. And a result may have fields that are not stored.
"""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from gadfly.core.notices import UNCODED, Notice
from gadfly.errors import InputError

Value = TypeVar("Value")

NOT_STORED = {"stored": False}
"""The metadata of a result's field that has a file of its own, or that changes on resuming."""
NOTEBOOK_FILE = "summary.html"


class RunResult:
    """A result that has a run folder. A notebook shows it as the top of its report."""

    folder: Path

    def _repr_html_(self) -> str | None:
        path = self.folder / NOTEBOOK_FILE
        return path.read_text(encoding="utf-8") if path.exists() else None


class SingleGateResult(RunResult):
    """The result of a command whose only gate is `--fail-under`."""

    passed: bool | None

    @property
    def gates(self) -> dict[str, bool]:
        """Whether each gate that was given is met, by its flag."""
        return {} if self.passed is None else {"--fail-under": self.passed}


def plain(value: Any) -> Any:
    """Return a dataclass, or any value that holds some, as dictionaries, lists and scalars."""
    return msgspec.to_builtins(value, enc_hook=_to_plain)


def encode(value: Any) -> dict[str, Any]:
    """Return the record of a dataclass, with the codes of its notices."""
    stored = [field for field in fields(value) if field.metadata != NOT_STORED]
    codes = {
        field.name: _codes_of(getattr(value, field.name))
        for field in stored
        if field.type in (Notice, list[Notice])
    }
    record = {field.name: _encoded(getattr(value, field.name)) for field in stored}
    return record | {"codes": codes} if codes else record


def decode(kind: type[Value], record: Any, source: object = "A record") -> Value:
    """Return the value that a record stands for. The fields that are not stored come back empty.

    Unknown fields are ignored. A missing or mistyped one is an error that names it and `source`.
    """
    if is_dataclass(kind) and isinstance(record, dict):
        unstored = (field for field in fields(kind) if field.metadata == NOT_STORED)
        record = record | {field.name: _empty(field.type) for field in unstored}
    try:
        # Not strict, because a whole number may have been stored as 1e4.
        return msgspec.convert(_with_notices(record), kind, strict=False, dec_hook=_from_plain)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise damaged(source, str(error)) from error


def damaged(source: object, cause: str) -> InputError:
    return InputError(
        f"{source} is damaged: {cause}. "
        "Restore it, or delete it and repeat the command that wrote it."
    )


def _encoded(value: Any) -> Any:
    if is_dataclass(value):
        return encode(value)
    if isinstance(value, list | tuple):
        return list(map(_encoded, value))
    if isinstance(value, dict):
        return {key: _encoded(each) for key, each in value.items()}
    return plain(value)


def _codes_of(said: str | list[str]) -> Any:
    return list(map(_codes_of, said)) if isinstance(said, list) else getattr(said, "code", UNCODED)


def _with_notices(value: Any) -> Any:
    """Join each sentence to its code again. Codes that do not fit are ignored."""
    if isinstance(value, list):
        return list(map(_with_notices, value))
    if not isinstance(value, dict):
        return value
    record = {name: _with_notices(each) for name, each in value.items()}
    codes = record.get("codes")
    for name in codes.keys() & record.keys() if isinstance(codes, dict) else ():
        record[name] = _coded(record["codes"][name], record[name])
    return record


def _coded(code: Any, said: Any) -> Any:
    if isinstance(said, list) and isinstance(code, list) and len(code) == len(said):
        return list(map(_coded, code, said))
    return Notice(code, said) if isinstance(said, str) and isinstance(code, str) else said


def _empty(kind: Any) -> Any:
    return np.empty(0) if kind is np.ndarray else kind()


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | Path):
        return "".join(str(value))  # Joining makes a plain string of a subclass.
    raise NotImplementedError(f"a {type(value).__name__} cannot be stored")


def _from_plain(kind: type, value: Any) -> Any:
    """Make a notice of a sentence that has no code. msgspec checks the type of what comes back."""
    return Notice(UNCODED, value) if kind is Notice and type(value) is str else value
