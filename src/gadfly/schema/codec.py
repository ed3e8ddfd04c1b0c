"""Results to JSON values and back."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

NOT_STORED = {"stored": False}
"""The metadata of a field that has a file of its own, or that changes when a run resumes."""


class RunResult:
    """A result that has a run folder, and that a notebook shows as the top of its report."""

    folder: Path

    def _repr_html_(self) -> str:
        # The report is built on the schema, so only a notebook's call may reach up to it.
        return import_module("gadfly.report.notebook").summary_html(self.folder)


def encode(value: Any) -> Any:
    if is_dataclass(value):
        stored = (each.name for each in fields(value) if each.metadata.get("stored", True))
        return {name: encode(getattr(value, name)) for name in stored}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return list(map(encode, value)) if isinstance(value, list | tuple) else value
