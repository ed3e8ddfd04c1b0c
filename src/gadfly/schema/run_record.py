"""`run.json`: what a run was asked to do, and with what."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from gadfly.errors import InputError
from gadfly.schema.codec import damaged
from gadfly.schema.stored import as_formerly

Settings = TypeVar("Settings")


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    format: int
    seed: int
    kind: str
    """text, harden, rl or scan."""
    settings: dict[str, Any]
    """In their stored form: all that decides the results."""
    inputs: dict[str, str]
    """A hash for each."""
    versions: dict[str, str] = field(default_factory=dict)

    def settings_as(self, kind: type[Settings], source: object = "run.json") -> Settings:
        """A setting that is newer than the run has the value that gives the run's behaviour."""
        names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
        given = {name: value for name, value in self.settings.items() if name in names}
        try:
            return as_formerly(kind(**given), given)
        except (InputError, TypeError) as error:
            raise damaged(source, f"a setting is wrong ({str(error).rstrip('.')})") from error
