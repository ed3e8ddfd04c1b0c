"""Report on a run folder of any kind, or compare several."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from gadfly.core.run_folder import RunRecord, read_run
from gadfly.errors import InputError
from gadfly.report.comparison import Comparison, write_comparison
from gadfly.report.junit import write_test_cases
from gadfly.report.kind import RunKind
from gadfly.report.pages import write_pages_of
from gadfly.report.runs import Run
from gadfly.sweep.report import write_sweep_report
from gadfly.sweep.results import is_sweep

# A new kind of run joins the reports with a line here. Each is imported only when it is needed.
RUN_KINDS = {
    "text": "gadfly.text.report.kinds:AUDIT",
    "harden": "gadfly.text.report.kinds:HARDENING",
    "rl": "gadfly.rl.report.kinds:AUDIT",
    "scan": "gadfly.rl.report.kinds:SCAN",
    "preference": "gadfly.preference.report.kinds:AUDIT",
    "preference-scan": "gadfly.preference.report.kinds:SCAN",
}


class FinishedRun:
    """A run's folder, which is read only once however many files are written about it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @cached_property
    def kind(self) -> RunKind:
        if is_sweep(self.folder):
            raise InputError(
                f"{self.folder} holds a sweep, and only audits can be compared. Give it alone."
            )
        if self._record.kind not in RUN_KINDS:
            raise InputError(
                f"{self.folder} holds a run of kind {self._record.kind!r}, which has no report. "
                "Give the --out of an audit, a scan or a hardening."
            )
        return resolve_name(RUN_KINDS[self._record.kind])

    def read(self, *, texts: bool) -> Run:
        return self._run if texts else self._run.without_texts()

    @cached_property
    def _record(self) -> RunRecord:
        return read_run(self.folder)

    @cached_property
    def _run(self) -> Run:
        return self.kind.read(self.folder, self._record)


RunFolder = str | Path | FinishedRun


def write_report(folder: RunFolder, *, texts: bool = True) -> Path:
    """Write the `report.html` and `summary.md` of a run or a sweep, and return the report's path.

    Without `texts`, both names end in `-no-texts`, and neither file quotes a text or a word of one.
    """
    [run] = _finished(folder)
    if is_sweep(run.folder):
        return write_sweep_report(run.folder, texts=texts)
    return write_pages_of(run.kind, run.read(texts=texts))


def compare_runs(
    runs: Sequence[RunFolder],
    out: str | Path = "comparison.html",
    *,
    fail_if_worse: bool = False,
    gate_on: str | None = None,
    texts: bool = True,
) -> Comparison:
    """Set each later audit against the first, and write the page `out`.

    `runs` are the folders of two or more audits of one kind. Without `texts`, the page quotes none.
    `gate_on` names the attacker that text audits are judged by, in place of their own choice.
    """
    if len(finished := _finished(runs)) < 2:
        raise InputError("A comparison needs two run folders or more. For one, use write_report.")
    for run in finished:
        _require_comparable(run, finished[0])
    comparer = finished[0].kind.comparer
    assert comparer
    if gate_on is not None:
        if comparer.compare_on is None:
            raise InputError(
                f"These {comparer.subject} have no attackers to choose. Drop --gate-on."
            )
        comparer = replace(comparer, compare=comparer.compare_on(gate_on))
    audits = [run.read(texts=texts) for run in finished]
    return write_comparison(comparer, audits, Path(out), fail_if_worse=fail_if_worse)


def write_junit(
    runs: Sequence[RunFolder], out: str | Path, comparison: Comparison | None = None
) -> None:
    """Write a JUnit file with a test case for each gate of the runs, and of their comparison.

    The runs may be of different kinds. The file quotes no text.
    """
    synopses = {}
    for run in _finished(runs):
        if is_sweep(run.folder):
            raise InputError(f"{run.folder} holds a sweep, which has no gates. Drop --junit.")
        synopsis = run.kind.synopsis(run.read(texts=False))
        if gate := run.kind.verdict_gate:
            synopsis = replace(synopsis, gates={gate: synopsis.tone == "good"})
        synopses[str(run.folder)] = synopsis
    if comparison:
        synopses[str(comparison.path)] = comparison.synopsis
    write_test_cases(synopses, Path(out))


def _finished(runs: RunFolder | Sequence[RunFolder]) -> list[FinishedRun]:
    given = [runs] if isinstance(runs, RunFolder) else runs
    return [run if isinstance(run, FinishedRun) else FinishedRun(run) for run in given]


def _require_comparable(run: FinishedRun, first: FinishedRun) -> None:
    folder, kind = run.folder, run.kind
    if kind.audits:
        inside = " or ".join(str(folder / name) for name in kind.audits)
        raise InputError(f"{folder} holds several audits. Give {inside}.")
    if not kind.comparer:
        raise InputError(
            f"{folder} holds a run of kind {kind.name!r}, and only audits can be compared. "
            "Report on it alone."
        )
    if kind is not first.kind:
        raise InputError(
            f"{first.folder} is an audit of kind {first.kind.name!r}, and {folder} of kind "
            f"{kind.name!r}. Compare runs of one kind, or report on each alone."
        )
