"""A finished run, as a report reads it from its folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Self, TypeVar

from gadfly.core.run_folder import RunRecord
from gadfly.core.settings import Chosen
from gadfly.errors import InputError

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Run(Generic[Summary]):
    folder: Path
    record: RunRecord
    summary: Summary
    shows_texts: bool = True
    """Whether the report may quote the user's texts."""

    def without_texts(self) -> Self:
        """Return the run for a report that quotes none of the user's texts."""
        return replace(self, shows_texts=False)

    def require(self, holds: object, otherwise: str) -> None:
        """Refuse a run whose fields or files contradict each other, which decoding cannot see."""
        if not holds:
            raise InputError(
                f"The run in {self.folder} is damaged: {otherwise}. "
                "Restore the folder, or repeat the audit's command."
            )

    def settings_as(self, kind: type[Chosen]) -> Chosen:
        return self.record.settings_as(kind, self.folder / "run.json")
