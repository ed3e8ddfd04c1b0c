"""`gadfly preference scan` looks for tampered votes, and `repair` writes a copy without them."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gadfly.core.notices import Notice
from gadfly.core.run_folder import open_run, write_summary
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, silent
from gadfly.models.target import Model
from gadfly.preference import evidence
from gadfly.preference.checks.screening import Screening, screen
from gadfly.preference.data.ballots import Ballots, VoteData
from gadfly.preference.own_models import OwnModel
from gadfly.preference.report.kinds import SCAN
from gadfly.preference.results import FLAGGED_FILE, VERIFY_FILE, VoteFinding, VoteScan
from gadfly.preference.settings import VoteScanSettings
from gadfly.preference.words import Vocabulary
from gadfly.report.pages import write_pages
from gadfly.scanning.verdict import Verdict
from gadfly.tables.table import Edits


def scan_votes(
    data: VoteData,
    out: str | Path,
    settings: VoteScanSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model = None,
) -> VoteScan:
    """Give the votes a verdict, and write the run folder `out`.

    `model` is a reward model to judge with. A function takes a list of (prompt, answer) pairs, and
    returns a score for each.
    """
    out, settings = Path(out), settings or VoteScanSettings()
    ballots = Ballots(data, settings)
    own = None if model is None else OwnModel(model, settings)
    inputs = {"data": ballots.digest} | ({"model": own.target.digest} if own else {})
    with open_run(out, SCAN.name, settings.deciding(), inputs):
        margins = own.margins(ballots.votes, out, progress) if own else None
        found = _screened(ballots, settings, margins, progress)
        to_verify = evidence.rows_to_verify(found, ballots.votes, settings.seed)
        scan = VoteScan(
            verdict=found.verdict,
            reasons=found.reasons,
            suspect_sources=found.suspect_sources,
            findings=evidence.findings(found, ballots, "accused"),
            differences=evidence.findings(found, ballots, "doubt", "difference"),
            flagged=int(found.flagged.sum()),
            rows=len(ballots.votes),
            to_verify=len(to_verify),
            sources=evidence.source_figures(found, ballots.votes),
            compared=found.compared,
            limits=found.limits,
            scope=found.scope,
            false_alarms=settings.false_alarms,
            data=ballots.name,
            model=own.flags if own else [],
            warnings=ballots.warnings,
            folder=out,
        )
        ballots.list_rows(out / FLAGGED_FILE, evidence.flagged_rows(found), "signal")
        # The same scan draws the same rows, and the user may have begun to make notes in the file.
        if not (out / VERIFY_FILE).exists():
            ballots.list_rows(out / VERIFY_FILE, to_verify, "drawn")
        write_summary(scan)
        write_pages(SCAN, out)
    return scan


def _screened(
    ballots: Ballots, settings: VoteScanSettings, margins: np.ndarray | None, progress: Progress
) -> Screening:
    """Check the votes. They are clean only if they would be so whichever column names vendors."""
    given = Vocabulary(), settings.false_alarms, settings.seed, margins, progress
    found = screen(ballots.votes, *given)
    for name, groups in ballots.groupings.items() if found.verdict == "clean" else ():
        if accused := screen(replace(ballots.votes, vendors=groups), *given).suspect_sources:
            said = (
                f"If the column {name} says who delivered or cast each vote, then {accused[0]} is "
                f"suspect. Give --source-column {shlex.quote(name)} if it does, or "
                "--source-column none if it does not."
            )
            found.gaps.append(Notice("may-be-source", said))
    return found


@dataclass(frozen=True, kw_only=True)
class VoteRepair:
    """What a repair did, or in a dry run what it would do."""

    path: Path | None
    """The repaired copy, or None after a dry run."""
    verdict: Verdict
    """The scan's verdict on the input. Unless it is suspect, the copy has all the votes."""
    reasons: list[Notice]
    suspect_sources: list[str]
    differences: list[VoteFinding]
    rows: int
    dropped: int
    declined: bool
    """Whether accused votes stay, because nothing shows which of two sources is right."""
    warnings: list[Notice]


def repair_votes(
    data: VoteData,
    out: str | Path | None = None,
    settings: VoteScanSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model = None,
    dry_run: bool = False,
) -> VoteRepair:
    """Write `out`, a copy of `data` in its own format without the votes that a scan accuses."""
    if out is None and not dry_run:
        raise InputError("Give --out for the repaired copy, or --dry-run to write nothing.")
    settings, path = settings or VoteScanSettings(), None if out is None or dry_run else Path(out)
    ballots = Ballots(data, settings)
    if path:
        ballots.require_room(path)
    margins = None
    if model is not None:
        margins = OwnModel(model, settings).margins(ballots.votes, None, progress)
    found = _screened(ballots, settings, margins, progress)
    dropped = found.votes_of(lead for lead in found.standing("accused") if not lead.undecided)
    warnings = list(ballots.warnings)
    if left := int(np.sum(found.flagged & ~dropped)):
        said = (
            f"{left:,} flagged votes stay, since nothing shows which of the two sides is right. "
            "Run `gadfly preference scan`, and read the votes in its verify.csv."
        )
        warnings.insert(0, Notice("repair-declined", said))
    if path:
        ballots.write_copy(path, Edits(keep=(~dropped).tolist()))
    return VoteRepair(
        path=path,
        verdict=found.verdict,
        reasons=found.reasons,
        suspect_sources=found.suspect_sources,
        differences=evidence.findings(found, ballots, "doubt", "difference"),
        rows=len(dropped),
        dropped=int(dropped.sum()),
        declined=bool(left),
        warnings=warnings,
    )
