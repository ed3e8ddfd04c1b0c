"""A finished reward audit or scan, read from its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from gadfly.core.codec import decode
from gadfly.core.run_folder import RunRecord, read_records, read_summary
from gadfly.report.runs import Run
from gadfly.rl.presets import Preset
from gadfly.rl.protocol import PROTOCOLS, RlProtocol
from gadfly.rl.results import CLEAN, RlAudit, Scan
from gadfly.rl.settings import RlSettings, ScanSettings
from gadfly.rl.trial_record import TrialRecord


@dataclass(frozen=True)
class RlRun(Run[RlAudit]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, RlAudit))

    def __post_init__(self) -> None:
        victims = self.summary.learners
        is_known = self.summary.learner in victims
        self.require(is_known, "in summary.json, `learner` is not among `learners`")
        for victim in (self.summary, *victims.values()):
            is_whole = victim.conditions.keys() >= {CLEAN, victim.worst_attack}
            self.require(is_whole, "in summary.json, `conditions` lacks clean or `worst_attack`")

    @cached_property
    def settings(self) -> RlSettings:
        return self.settings_as(RlSettings)

    @cached_property
    def plan(self) -> Preset:
        """The sizes that the audit ran at. The preset of that name may have changed since."""
        source = f"The plan in {self.folder / 'run.json'}"
        return decode(Preset, self.record.settings.get("plan"), source)

    @property
    def protocol(self) -> RlProtocol:
        return PROTOCOLS[self.summary.protocol]

    @property
    def has_attacker_per_seed(self) -> bool:
        """Whether each seed faced its own attacker, as it did unless the stored plan denies it."""
        return self.record.settings["plan"].get("attacker_per_seed", True)

    def trials(self) -> list[TrialRecord]:
        return list(read_records(self.folder / "trials.jsonl", TrialRecord))


@dataclass(frozen=True)
class ScanRun(Run[Scan]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, Scan))

    @cached_property
    def settings(self) -> ScanSettings:
        return self.settings_as(ScanSettings)
