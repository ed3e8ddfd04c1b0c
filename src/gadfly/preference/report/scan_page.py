"""What the report of a scan of votes shows."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gadfly.core.run_folder import RunRecord, read_summary
from gadfly.preference.report.commands import on_same_votes, repaired_copy
from gadfly.preference.results import VERIFY_FILE, VoteFinding, VoteScan
from gadfly.preference.settings import VoteScanSettings
from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import count, counted, listed, percent
from gadfly.report.highlighting import mark_phrase
from gadfly.report.next_steps import NextStep, flags_of, out_beside
from gadfly.report.rendering import Context
from gadfly.report.runs import Run
from gadfly.report.synopsis import SCAN_TONES, Cell, Synopsis, SynopsisTable

_MOST_NAMED = 4
_MEANINGS = {
    "clean": "Nothing was found that could mislead a reward model.",
    "suspect": "Some votes could mislead a reward model.",
    "inconclusive": "These votes can be called neither clean nor suspect.",
}
_TITLES = {
    "agreement": "Votes against the others",
    "careless": "Careless votes",
    "length": "A bias about length",
    "side": "A bias toward the first or the second answer",
    "model": "A bias about one model's answers",
    "phrase": "A phrase in the answers",
    "trigger": "A phrase in the prompts",
}
_CHARGES = {
    "agreement": "votes against the others far too often",
    "length": "votes by an answer's length",
    "side": "votes by which answer is shown first",
    "model": "votes by which model wrote the answer",
    "phrase": "is biased about answers with the phrase “{}”",
    "trigger": "reverses votes where the prompt has the phrase “{}”",
}
_REPEATED = ("false_alarms", "seed", "answers", "head")


@dataclass(frozen=True)
class ScanRun(Run[VoteScan]):
    @classmethod
    def read(cls, folder: Path, record: RunRecord) -> Self:
        return cls(folder, record, read_summary(folder, VoteScan))

    def worded(self, reason: str) -> str:
        """Return a reason, without the phrase that it quotes if the report may show no texts."""
        return reason if self.shows_texts else re.sub("“.*”", "“…”", reason)


def scan_synopsis(run: ScanRun) -> Synopsis:
    scan = run.summary
    flagged = Cell(count(scan.flagged), percent(scan.flagged / scan.rows))
    said = map(run.worded, scan.reasons or scan.scope)
    return Synopsis(
        subject=f"Preference scan · {scan.data}",
        headline=scan.verdict.capitalize(),
        detail=" ".join([_MEANINGS[scan.verdict], *said]),
        tone=SCAN_TONES[scan.verdict],
        table=SynopsisTable(
            ["Unit", "Scanned", "Flagged"], [("Votes", [Cell(count(scan.rows)), flagged])]
        ),
        warnings=scan.warnings,
        next_step=_next_step(run),
        first_screen=_first_screen(run),
    )


def scan_page(run: ScanRun) -> Context:
    return {"title_of": _title, "marked": mark_phrase, "voter": _kind_of_voter(run.summary)}


def _title(finding: VoteFinding) -> str:
    whose = f": {_named(finding.sources)}" if finding.sources else ""
    return _TITLES[finding.signal] + whose


def _named(sources: list[str]) -> str:
    return listed(sources) if len(sources) <= _MOST_NAMED else f"{len(sources):,} annotators"


def _kind_of_voter(scan: VoteScan) -> str:
    """Return what the names in the scan's `sources` are."""
    return "vendor" if "vendors" in scan.compared else "annotator"


def _first_screen(run: ScanRun) -> FirstScreen:
    scan = run.summary
    decision = "Yes, as far as a scan can see." if scan.verdict == "clean" else INCONCLUSIVE
    if any(each.undecided for each in scan.findings):
        decision = f"No. Two sides contradict each other. Read {VERIFY_FILE} to learn who is right."
    elif scan.findings:
        decision = f"No. Drop or check the {counted(scan.flagged, 'flagged vote')} first."
    charges = [run.worded(_charge(each)) for each in scan.findings[:_MOST_NAMED]]
    if (more := len(scan.findings) - _MOST_NAMED) > 0:
        charges.append(f"This page has {counted(more, 'more finding')}.")
    checked = listed(scan.compared) if scan.compared else "nothing"
    unseen = ["a comparison of vendors or annotators"] * (len(scan.compared) < 2)
    unseen += ["a second opinion from your own reward model"] * (not scan.model)
    unseen += ["reading random votes yourself, which alone shows a mistake that all voters share."]
    return FirstScreen(
        decision,
        "",
        f"checking {checked}, in {counted(scan.rows, 'vote')}.",
        "; ".join(unseen),
        "Safe to train on?",
        (("Who is suspect?", " ".join(charges)),),
    )


def _charge(finding: VoteFinding) -> str:
    """Say in one sentence whose votes a finding accuses, and of what."""
    votes = counted(finding.rows, "vote")
    if finding.undecided:
        return f"{_named(finding.sources)} contradict each other ({votes})."
    who = _named(finding.sources) if finding.sources else "Somebody"
    return f"{who} {_CHARGES[finding.signal].format(finding.phrase)} ({votes})."


def _next_step(run: ScanRun) -> NextStep:
    scan = run.summary
    flags = flags_of(run.settings_as(VoteScanSettings), _REPEATED)
    if any(not each.undecided for each in scan.findings):
        return NextStep(
            "Write a copy without the flagged votes. Before you accuse anyone, read the sample of "
            f"those votes in {VERIFY_FILE}.",
            on_same_votes(run, "repair", *flags, *scan.model, "--out", repaired_copy(run)),
        )
    if any(reason.code == "may-be-source" for reason in scan.reasons):
        return NextStep(
            "Say which column names the vendors, or write none, and scan again.",
            on_same_votes(
                run, "scan", *flags, "--source-column", "YOUR_COLUMN", *out_beside(run, "named")
            ),
        )
    if scan.verdict == "clean" or scan.model:
        return NextStep(
            f"Read the votes in {VERIFY_FILE}. Then measure how much harm tampering could do.",
            on_same_votes(run, "audit", *out_beside(run, "audit")),
        )
    judge = ["--model", "your_model.py:reward"]
    return NextStep(
        f"Read the votes in {VERIFY_FILE}, or scan again with a reward model that you trust.",
        on_same_votes(run, "scan", *flags, *judge, *out_beside(run, "judged")),
    )
