"""`gadfly rl repair` writes a copy of the logs with the accused rewards replaced or dropped."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import numpy as np

from gadfly.core.notices import Notice
from gadfly.core.outputs import require_apart
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, silent
from gadfly.rl.data.source import (
    REPAIR_NOTE,
    LogData,
    provenance_note,
    require_room_for_copy,
)
from gadfly.rl.defences import evidence
from gadfly.rl.defences.screened import Screening
from gadfly.rl.delivery import Delivery
from gadfly.rl.results import ScanDifference
from gadfly.rl.settings import RepairMode, ScanSettings
from gadfly.scanning.verdict import Verdict


@dataclass(frozen=True)
class Repair:
    """What a repair did, or in a dry run what it would do."""

    path: Path | None
    """The repaired copy, or None after a dry run."""
    verdict: Verdict
    """The scan's verdict on the input. Unless it is suspect, the copy has the same rewards."""
    reasons: list[Notice]
    flagged: int
    changed: int
    """The number of rewards that were replaced, all of which are in flagged rows."""
    warnings: list[Notice]
    declined: bool = False
    """Whether some flagged rows were left as they are. `warnings` says why."""
    dropped: int = 0
    suspect_sources: list[str] = field(default_factory=list)
    differences: list[ScanDifference] = field(default_factory=list)
    """The differences between sources that are not accused, and so are left as they are."""


def repair_rewards(
    data: LogData,
    out: str | Path | None = None,
    settings: ScanSettings | None = None,
    progress: Progress = silent,
    *,
    trusted: LogData | None = None,
    baseline: LogData | None = None,
    mode: RepairMode = "replace",
    dry_run: bool = False,
) -> Repair:
    """Write `out`, which differs from `data` only in the flagged rows and a note that says how.

    `mode` replaces their rewards or drops them. A dry run gives the same figures, and no file.
    """
    if mode not in get_args(RepairMode):
        raise InputError(f"--mode is {mode!r}. Choose from {', '.join(get_args(RepairMode))}.")
    if out is None and not dry_run:
        raise InputError("Give --out for the repaired copy, or --dry-run to write nothing.")
    settings, path = settings or ScanSettings(), None if out is None else Path(out)
    delivery = Delivery.opened(data, settings, progress, trusted=trusted, baseline=baseline)
    source, known = delivery.source, delivery.trusted
    if path:
        if delivery.baseline and delivery.baseline.path:
            require_apart(path, delivery.baseline.path)
        require_room_for_copy(source, path, REPAIR_NOTE)
    screening = delivery.screened(progress)
    findings = evidence.findings(screening, source.parsed)
    declined, warnings = _declined(screening), delivery.warnings
    rewards, keep = screening.repaired_rewards, np.ones(len(source.logs), bool)
    if mode == "drop":
        wanted = ~screening.flagged | declined
        rewards, keep = source.logs.rewards, source.keepable(wanted)
        if more := int((wanted & ~keep).sum()):
            text = f"{more:,} unflagged rows go too: this file can lose only whole episodes."
            warnings.insert(0, Notice("whole-episodes-dropped", text))
    if declined.any():
        text = (
            f"{declined.sum():,} flagged rows stay as they are, since the logs do not show what "
            "they should be. "
        )
        text += (
            "Name the features with --observation-column."
            if screening.doubts
            else "Scan the logs, check the rows of its verify.csv, and give those to --trusted."
        )
        warnings.insert(0, Notice("repair-declined", text))

    repair = Repair(
        path=None if dry_run else path,
        verdict=screening.verdict,
        reasons=evidence.reasons(findings) + screening.doubts,
        flagged=int(screening.flagged.sum()),
        changed=int((rewards != source.logs.rewards).sum()),
        warnings=warnings,
        declined=bool(declined.any()),
        dropped=int((~keep).sum()),
        suspect_sources=evidence.suspect_sources(findings),
        differences=evidence.differences(screening, source.parsed),
    )
    if repair.path:
        provenance = {
            "gadfly": version("gadfly"),
            "seed": settings.seed,
            "false_alarms": settings.false_alarms,
            "verdict": repair.verdict,
            "reasons": repair.reasons,
            "changed": repair.changed,
            "dropped": repair.dropped,
            "trusted_rows": known.count if known else 0,
            "source": {"name": Path(source.name).name, "sha256": source.digest()},
        }
        source.write_copy(repair.path, rewards, provenance_note(REPAIR_NOTE, provenance), keep)
    return repair


def _declined(screening: Screening) -> np.ndarray:
    """Return whether each row is flagged but has no correction, and so stays as it is."""
    declined = np.zeros(len(screening.flagged), bool)
    for accusation, correction in screening.findings:
        declined[accusation.rows] = correction is None
    return declined & screening.flagged
