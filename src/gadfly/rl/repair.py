"""A copy of the logs in which the rewards that a scan would flag are replaced."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from gadfly.jobs.progress import Progress, silent
from gadfly.rl.attacks.budget import perturbation_norms
from gadfly.rl.data.source import (
    REPAIR_NOTE,
    LogData,
    open_logs,
    provenance_note,
    require_room_for_copy,
)
from gadfly.rl.scan import screened, trusted_rows, warnings_of
from gadfly.schema.notices import Notice
from gadfly.schema.rl_results import Verdict
from gadfly.schema.rl_settings import ScanSettings


@dataclass(frozen=True)
class Repair:
    path: Path
    verdict: Verdict
    """On the input. Unless it is suspect, no reward is changed."""
    reasons: list[Notice]
    flagged: int
    changed: int
    """Once the logs are suspect, rewards that are off by less than a flag takes change too."""
    warnings: list[Notice]
    declined: bool = False
    """Whether suspect logs kept their rewards, as the model of them is too poor. See `warnings`."""


def repair_rewards(
    data: LogData,
    out: str | Path,
    settings: ScanSettings | None = None,
    progress: Progress = silent,
    *,
    trusted: LogData | None = None,
) -> Repair:
    """Write `out`, which differs from `data` only in its rewards and a note that says how."""
    settings, out = settings or ScanSettings(), Path(out)
    source = open_logs(data, progress, settings)
    known = trusted_rows(source, trusted, settings)
    require_room_for_copy(source, out, REPAIR_NOTE)
    screening = screened(source, known, settings, progress)
    changed = perturbation_norms(source.logs.rewards, screening.repaired_rewards).rows
    provenance = {
        "gadfly": version("gadfly"),
        "seed": settings.seed,
        "verdict": screening.verdict,
        "reasons": screening.reasons,
        "changed": changed,
        "trusted_rows": len(known.rows) if known else 0,
        "source": {"name": Path(source.name).name, "sha256": source.digest()},
    }
    source.write_copy(out, screening.repaired_rewards, provenance_note(REPAIR_NOTE, provenance))
    flagged = int(screening.flagged.sum())
    warnings = warnings_of(source, known)
    if declined := screening.declined:
        kept = "Only trusted rows were corrected" if changed else "No reward was changed"
        warnings.insert(
            0,
            Notice(
                "repair-declined", f"{declined} {kept}: check the flagged rows at their source."
            ),
        )
    return Repair(
        out, screening.verdict, screening.reasons, flagged, changed, warnings, bool(declined)
    )
