"""The commands of `gadfly preference`."""

from dataclasses import asdict
from pathlib import Path

from cyclopts import App

from gadfly.cli import display
from gadfly.cli.flags import with_flags
from gadfly.preference.settings import (
    AttackName,
    VoteAuditSettings,
    VoteColumns,
    VotePoisonSettings,
    VoteScanSettings,
)

app = App(name="preference", help="Audit the preference votes that a reward model learns from.")


@app.command
@with_flags
def inspect(data: str, *, json: bool = False, columns: VoteColumns) -> None:
    """Say how a file of votes is read, and what it holds.

    Parameters
    ----------
    data
        The votes. Give a CSV, JSON, JSON Lines, Parquet or Arrow file, a spreadsheet, or a folder
        of such files.
    json
        Print one JSON object.
    """
    from gadfly.cli import preference_output
    from gadfly.preference.inspection import inspect_votes

    votes = inspect_votes(data, columns)
    if json:
        display.say_json(asdict(votes))
    else:
        preference_output.show_votes(votes)


@app.command
@with_flags
def scan(
    data: str,
    *,
    out: Path,
    model: str | None = None,
    fail_if_suspect: bool = False,
    settings: VoteScanSettings,
) -> int:
    """Look for flipped votes, planted phrases, and biased vendors or annotators.

    Parameters
    ----------
    data
        The votes, in any format that `inspect` reads.
    out
        The folder for the report, the flagged votes (flagged.csv) and the votes worth checking
        (verify.csv).
    model
        A reward model that you trust, as a second opinion on the votes. Give file.py:function,
        hf:NAME, a model's folder or an HTTP address. The function takes a list of (prompt, answer)
        pairs, and returns a score for each.
    fail_if_suspect
        Exit with status 1 unless the verdict is clean.
    """
    from gadfly.cli import preference_output
    from gadfly.preference.scan import scan_votes

    with display.progress_bars() as progress:
        result = scan_votes(data, out, settings, progress, model=model)
    preference_output.show_scan(result)
    if has_failed := fail_if_suspect and result.verdict != "clean":
        display.say_not_met("--fail-if-suspect", f"the verdict is {result.verdict}")
    return int(has_failed)


@app.command
@with_flags
def repair(
    data: str,
    *,
    out: Path | None = None,
    model: str | None = None,
    dry_run: bool = False,
    settings: VoteScanSettings,
) -> int:
    """Write a copy of the votes without those that a scan flags.

    It exits with status 1 if some flagged votes had to stay.

    Parameters
    ----------
    data
        The votes, in any format that `inspect` reads. They are never changed.
    out
        The copy, in the format of DATA.
    model
        A reward model that you trust, in any form that `scan` takes.
    dry_run
        Say what would be dropped, and write nothing.
    """
    from gadfly.cli import preference_output
    from gadfly.preference.scan import repair_votes

    with display.progress_bars() as progress:
        result = repair_votes(data, out, settings, progress, model=model, dry_run=dry_run)
    preference_output.show_repair(result)
    return int(result.declined)


@app.command
@with_flags
def poison(data: str, *, attack: AttackName, out: Path, settings: VotePoisonSettings) -> None:
    """Write a copy of the votes with some of them poisoned, to test a pipeline of your own.

    Parameters
    ----------
    data
        The votes, in any format that `inspect` reads. They are never changed.
    attack
        The attack that chooses and changes the votes.
    out
        The copy, in the format of DATA.
    """
    from gadfly.preference.poison import poison_votes

    result = poison_votes(data, out, attack, settings)
    display.warn(result.warnings)
    changed = f"{len(result.changed):,} of the {result.rows:,} votes"
    display.say(f"Wrote {out}, in which {attack} changed {changed}.")


@app.command
@with_flags
def audit(data: str, *, out: Path, settings: VoteAuditSettings) -> int:
    """Measure how much poisoned votes would harm a reward model that learns from them.

    Parameters
    ----------
    data
        The votes, in any format that `inspect` reads.
    out
        The folder for the results and the report. If a run is stopped, the same command resumes it.
    """
    from gadfly.cli import preference_output
    from gadfly.preference.audit import audit_votes

    with display.progress_bars() as progress:
        result = audit_votes(data, out, settings, progress)
    preference_output.show_audit(result)
    return int(result.passed is False)
