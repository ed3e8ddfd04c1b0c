"""`gadfly rl scan` looks for tampered rewards, without a simulator and without training."""

from pathlib import Path

import numpy as np

from gadfly.core.files import replacing
from gadfly.core.run_folder import about_earlier_results, open_run, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.report.pages import write_pages
from gadfly.rl.data.costs import negated
from gadfly.rl.data.listing import Listing
from gadfly.rl.data.source import LogData, Source
from gadfly.rl.defences import evidence
from gadfly.rl.defences.scope import scope
from gadfly.rl.defences.screened import Screening
from gadfly.rl.delivery import Delivery
from gadfly.rl.report.kinds import SCAN
from gadfly.rl.results import FLAGGED_FILE, VERIFY_FILE, Scan
from gadfly.rl.settings import ScanSettings


def scan_rewards(
    data: LogData,
    out: str | Path,
    settings: ScanSettings | None = None,
    progress: Progress = silent,
    *,
    trusted: LogData | None = None,
    baseline: LogData | None = None,
) -> Scan:
    """Give each reward a suspicion and the logs a verdict, and write the run folder `out`.

    `trusted` holds some of the same steps with rewards that are known to be right, such as the
    checked rows of `verify.csv`. `baseline` holds earlier logs that were accepted.
    """
    out, settings = Path(out), settings or ScanSettings()
    delivery = Delivery.opened(data, settings, progress, trusted=trusted, baseline=baseline)
    source, parsed = delivery.source, delivery.source.parsed
    with open_run(out, "scan", settings.deciding(), delivery.digests()):
        screening = delivery.screened(progress)
        flagged, to_verify = screening.flagged, np.concatenate(list(screening.to_verify.values()))
        listing = Listing.of(source, data, np.append(np.flatnonzero(flagged), to_verify))
        findings = [
            evidence.with_cells(each, listing, parsed)
            for each in evidence.findings(screening, parsed)
        ]
        signals = dict.fromkeys((each.signal for each in findings), 0)
        for each in findings:
            signals[each.signal] += each.rows
        scan = Scan(
            verdict=screening.verdict,
            reasons=evidence.reasons(findings) + screening.doubts,
            signals=signals,
            flagged=int(flagged.sum()),
            rows=len(source.logs),
            episodes=len(source.logs.episode_lengths),
            flagged_episodes=len(np.unique(source.logs.episodes[flagged])),
            trusted_rows=delivery.trusted.count if delivery.trusted else 0,
            suspect_episodes=evidence.suspect_episodes(screening, parsed),
            data=source.name,
            warnings=[*about_earlier_results(out), *delivery.warnings],
            suspicion=parsed.in_file_order(screening.suspicion),
            folder=out,
            trusted=str(trusted) if isinstance(trusted, str | Path) else None,
            suspect_sources=evidence.suspect_sources(findings),
            findings=findings,
            false_alarms=settings.false_alarms,
            limits=screening.limits,
            scope=scope(screening, source.logs, delivery.trusted),
            differences=evidence.differences(screening, parsed),
            compared=screening.bases,
            baseline=delivery.baseline.name if delivery.baseline else None,
            to_verify=len(to_verify),
            wrong_at_most=screening.wrong_at_most,
        )
        with replacing(out / "suspicion.npy") as scratch:
            np.save(scratch, scan.suspicion)
        _write_flagged(out / FLAGGED_FILE, listing, screening, source)
        # The same scan draws the same rows, and the user may have begun to correct them in place.
        if not (out / VERIFY_FILE).exists():
            reasons = np.repeat(
                list(screening.to_verify), list(map(len, screening.to_verify.values()))
            )
            listing.write(out / VERIFY_FILE, to_verify, {"drawn": reasons})
        write_summary(scan)
        write_pages(SCAN, out)
    return scan


def _write_flagged(path: Path, listing: Listing, screening: Screening, source: Source) -> None:
    """List every accused row, with the signal that accuses it and the value that a repair gives."""
    rows = np.flatnonzero(screening.flagged)
    signals = np.full(len(rows), "", object)
    for accusation, _ in screening.findings:
        signals[accusation.rows[rows]] = accusation.signal
    repaired = screening.repaired_rewards[rows]
    repaired = negated(repaired) if source.parsed.has_costs else repaired
    listing.write(path, rows, {"signal": signals.astype(str), "repaired": repaired})
