"""A finished text audit or hardening, read from its folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from gadfly.core.codec import decode
from gadfly.core.files import read_json, require_format
from gadfly.core.run_folder import RunRecord, read_record, read_run, read_summary
from gadfly.migrations.attacks import by_todays_names
from gadfly.report.runs import Run
from gadfly.text.decisions import Decisions
from gadfly.text.examples import read_examples
from gadfly.text.results import AttackTransfer, Example, Hardening, TextAudit, Transfers
from gadfly.text.settings import TextSettings


@dataclass(frozen=True)
class TextRun(Run[TextAudit]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, TextAudit))

    def without_texts(self) -> Self:
        audit = self.summary
        if audit.replies:  # A reply may repeat the text that it answers.
            audit = replace(audit, replies=replace(audit.replies, samples=[]))
        return replace(self, summary=audit, shows_texts=False)

    def __post_init__(self) -> None:
        is_known = self.summary.worst_attack in self.summary.attacks
        self.require(is_known, "in summary.json, `worst_attack` is not among `attacks`")

    @cached_property
    def settings(self) -> TextSettings:
        return self.settings_as(TextSettings)

    @property
    def harmful_class(self) -> str | None:
        harmful = self.summary.harmful
        return self.summary.suggested_harmful if harmful is None else harmful

    @property
    def model_hash(self) -> str | None:
        return self.record.inputs.get("model")

    @property
    def protected_capitals(self) -> bool:
        """Whether it ran under a retired rule that kept every word with a capital from edits."""
        return bool(self.record.settings.get("protect_capitals"))

    @property
    def has_stand_in(self) -> bool:
        """Whether the audit was given no model, and trained one."""
        return self.model_hash == "linear"

    def examples(self) -> Iterator[Example]:
        found = 0
        for example in read_examples(self.folder):
            found += example.status == "success"
            yield example
        counted = sum(attack.succeeded for attack in self.summary.attacks.values())
        self.require(
            found >= counted,
            f"examples.jsonl holds {found:,} of the {counted:,} successes in summary.json",
        )

    def successes(self) -> list[Example]:
        return [example for example in self.examples() if example.status == "success"]

    def successes_in(self, folder: str) -> list[Example]:
        """Return the successes in a subfolder, such as that of each family alone."""
        return [e for e in read_examples(self.folder / folder) if e.status == "success"]

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.read(self.folder)

    def seconds(self) -> dict[str, float]:
        path = self.folder / "seconds.json"
        return by_todays_names(read_record(path, dict[str, float])) if path.exists() else {}

    def transfers(self) -> dict[str, dict[str, AttackTransfer]]:
        """Return the results of `text transfer`, by model and then by attack."""
        if not (path := self.folder / "transfer.json").exists():
            return {}
        require_format(stored := read_json(path), Transfers.format, path)
        decoded = decode(Transfers, stored, path).models
        models = {model: by_todays_names(rates) for model, rates in decoded.items()}
        is_whole = all(rates.keys() >= self.summary.attacks.keys() for rates in models.values())
        self.require(is_whole, "transfer.json lacks one of its attacks")
        return models


@dataclass(frozen=True)
class HardeningRun(Run[Hardening]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, Hardening))

    @cached_property
    def before(self) -> TextRun:
        return self._audit("before")

    @cached_property
    def after(self) -> TextRun:
        return self._audit("after")

    def _audit(self, name: str) -> TextRun:
        self.require((folder := self.folder / name).is_dir(), f"it has no folder {name}")
        audit = TextRun.read(folder, read_run(folder))
        return audit if self.shows_texts else audit.without_texts()
