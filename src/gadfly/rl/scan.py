"""Were these rewards tampered with? It needs neither a simulator nor a training."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gadfly.io.files import replacing
from gadfly.io.run_folder import open_run, resumed_settings, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.report.html import write_report
from gadfly.rl.data.source import LogData, Source, open_logs
from gadfly.rl.defences.screening import Screening, screen
from gadfly.rl.defences.trusted import Trusted
from gadfly.schema.notices import Notice
from gadfly.schema.rl_results import Scan, SuspectEpisode
from gadfly.schema.rl_settings import ScanSettings
from gadfly.schema.stored import stored_fields

_MOST_EPISODES = 20
_POINTS_AN_EPISODE = 250
_BLIND_SPOT = Notice(
    "no-trusted-rows",
    "Without trusted rows, a smooth change to every reward cannot be seen: it looks like another "
    "task. Give --trusted a sample of about 1% whose rewards you have checked.",
)


def scan_rewards(
    data: LogData,
    out: str | Path,
    settings: ScanSettings | None = None,
    progress: Progress = silent,
    *,
    trusted: LogData | None = None,
) -> Scan:
    """Give each reward a suspicion and the logs a verdict, and write the run folder `out`.

    `trusted` holds some of the same steps, in any format, with rewards that are known to be right.
    """
    out = Path(out)
    settings = resumed_settings(out, settings or ScanSettings())
    source = open_logs(data, progress, settings)
    known = trusted_rows(source, trusted, settings)
    inputs = {"data": source.digest()} | ({"trusted rows": known.digest()} if known else {})
    with open_run(out, "scan", stored_fields(settings), inputs):
        screening = screened(source, known, settings, progress)
        flagged = screening.flagged
        scan = Scan(
            verdict=screening.verdict,
            reasons=screening.reasons,
            signals={signal.name: int(signal.rows.sum()) for signal in screening.signals},
            flagged=int(flagged.sum()),
            rows=len(source.logs),
            episodes=len(source.logs.episode_lengths),
            flagged_episodes=len(np.unique(source.logs.episodes[flagged])),
            trusted_rows=len(known.rows) if known else 0,
            suspect_episodes=_suspect_episodes(source, screening),
            data=source.name,
            warnings=warnings_of(source, known),
            suspicion=source.parsed.in_file_order(screening.suspicion),
            folder=out,
            trusted=str(trusted) if isinstance(trusted, str | Path) else None,
        )
        with replacing(out / "suspicion.npy") as scratch:
            np.save(scratch, scan.suspicion)
        write_summary(scan)
        write_report(out)
    return scan


def trusted_rows(source: Source, sample: LogData | None, settings: ScanSettings) -> Trusted | None:
    if sample is None:
        return None
    # With the whole's columns, but as loose rows: a sample need not keep its episodes or sources.
    columns = replace(settings, source_column="none", action_kind="auto")
    return Trusted.matching(open_logs(sample, columns=columns).logs, source.logs)


def screened(
    source: Source, trusted: Trusted | None, settings: ScanSettings, progress: Progress
) -> Screening:
    with progress("Modelling the rewards", 1):
        return screen(source.logs, settings.seed, trusted)


def warnings_of(source: Source, trusted: Trusted | None) -> list[Notice]:
    return source.warnings + ([] if trusted else [_BLIND_SPOT])


def _suspect_episodes(source: Source, screening: Screening) -> list[SuspectEpisode]:
    logs, flagged = source.logs, screening.flagged
    misses = np.bincount(logs.episodes, np.abs(logs.rewards - screening.expected) * flagged)
    episodes = []
    for episode in np.argsort(-misses, kind="stable")[
        : min(_MOST_EPISODES, np.count_nonzero(misses))
    ]:
        rows = np.flatnonzero(logs.episodes == episode)
        logged, expected = logs.rewards[rows].astype(float), screening.expected[rows]
        parts = np.array_split(np.arange(len(rows)), min(len(rows), _POINTS_AN_EPISODE))
        shown = [int(part[screening.suspicion[rows[part]].argmax()]) for part in parts]
        episodes.append(
            SuspectEpisode(
                int(episode),
                source.parsed.row_in_file(rows[0]),
                len(rows),
                int(flagged[rows].sum()),
                float(logged.sum()),
                float(expected.sum()),
                [
                    (step, float(f"{logged[step]:.4g}"), float(f"{expected[step]:.4g}"))
                    for step in shown
                ],
            )
        )
    return episodes
