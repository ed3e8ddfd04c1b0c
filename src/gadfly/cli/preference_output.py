"""What `gadfly preference` prints."""

from textwrap import shorten

from gadfly.cli import display
from gadfly.preference.inspection import VotesSummary
from gadfly.preference.report.audit_page import harms_table, what_the_scan_misses
from gadfly.preference.results import FLAGGED_FILE, VERIFY_FILE, VoteAudit, VoteScan
from gadfly.preference.scan import VoteRepair
from gadfly.report.formatting import counted, listed, percent, span

_MOST_NAMED, _MOST_DIFFERENCES, _LONGEST_TEXT = 5, 4, 200


def show_votes(votes: VotesSummary) -> None:
    display.say(
        f"The file has {counted(votes.votes, 'vote')} on {counted(votes.pairs, 'pair')} of answers "
        f"to {counted(votes.prompts, 'prompt')}, with {counted(votes.ties, 'tie')}."
    )
    roles = (f"{role}: {listed(names)}" for role, names in votes.columns.items())
    display.say(f"The columns are read as {'; '.join(roles)}.")
    if "vendor" not in votes.columns:
        display.say("No column is read as the vendor. If there is one, give --source-column.")
    kinds = {"vendor": votes.vendors, "annotator": votes.annotators, "model": votes.models}
    for kind, counts in kinds.items():
        if named := [f"{name} ({count:,})" for name, count in list(counts.items())[:_MOST_NAMED]]:
            more = ["others"] * (len(counts) > _MOST_NAMED)
            display.say(f"{counted(len(counts), kind)}: {listed(named + more)}.")
    if votes.times:
        display.say(f"They were cast from {votes.times[0]} to {votes.times[1]}.")
    for what, share in (
        ("Two votes on the same pair agree", votes.agreement),
        ("The longer answer wins", votes.longer_wins),
        ("The first answer wins", votes.first_wins),
    ):
        if share is not None:
            display.say(f"{what} {percent(share)} of the time.")
    display.say(f"Row {votes.example.row} is read as:")
    for part in ("prompt", "chosen", "rejected"):
        text = getattr(votes.example, part)
        display.say(f"  {part}: {shorten(text, _LONGEST_TEXT, placeholder='') or text[:60]}")
    display.warn(votes.warnings)


def show_scan(scan: VoteScan) -> None:
    display.warn(scan.warnings)
    flagged = f"{scan.flagged:,} of {scan.rows:,} votes are flagged"
    display.say(f"{scan.verdict.capitalize()}: {flagged}.", style="bold")
    _show_reasons(scan)
    for line in () if scan.findings else scan.scope:
        display.say(line)
    if scan.flagged:
        display.say(f"Flagged votes: {scan.folder / FLAGGED_FILE}")
    display.say(f"Votes worth checking: {scan.folder / VERIFY_FILE}")
    display.say(f"Report: {scan.folder / 'report.html'}")


def show_repair(repair: VoteRepair) -> None:
    display.warn(repair.warnings)
    change = f"drops {repair.dropped:,} of the {repair.rows:,} votes"
    display.say_repair(repair.path, repair.verdict, change)
    _show_reasons(repair)


def show_audit(audit: VoteAudit) -> None:
    display.say(
        f"With no attack, the reward model's accuracy on held-out prompts is "
        f"{percent(audit.clean.accuracy)} ({span(audit.clean_interval, percent)}). "
        "The losses below are in percentage points."
    )
    table = harms_table(audit)
    rows = [(name, *map(str, cells)) for name, cells in table.rows]
    display.say_wide_table([title.lower() for title in table.header], rows, labels=1)
    display.say(audit.verdict, style="bold")
    display.say(what_the_scan_misses(audit))
    display.warn(audit.warnings)
    if audit.passed is False:
        kept = (
            f"the model may keep as little as {percent(audit.least_kept)} of its lead over guessing"
        )
        display.say_not_met("--fail-under", None if audit.doubts else kept)
    display.say_met(audit.gates)
    display.say(f"Report: {audit.folder / 'report.html'}")


def _show_reasons(result: VoteScan | VoteRepair) -> None:
    for reason in result.reasons:
        display.say(reason)
    if any(reason.code == "agreement" for reason in result.reasons):
        display.say("The judge is a model that predicts each vote from other people's votes.")
    harmless = [each for each in result.differences if not each.in_doubt]
    for each in harmless[:_MOST_DIFFERENCES]:
        display.say(f"Not accused: {each.reason}")
    if (more := len(harmless) - _MOST_DIFFERENCES) > 0:
        display.say(f"A scan's report names {counted(more, 'more difference')}.")
