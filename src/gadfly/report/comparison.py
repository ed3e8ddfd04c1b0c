"""Several audits side by side: one page, and its Markdown summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gadfly.errors import InputError
from gadfly.report.comparison_page import comparison_synopsis
from gadfly.report.differences import Difference, Side
from gadfly.report.evidence import Run, blaming
from gadfly.report.html import write_text
from gadfly.report.markdown import as_markdown
from gadfly.report.notebook import as_fragment
from gadfly.report.rendering import render
from gadfly.report.rl_contrast import contrast_rewards
from gadfly.report.synopsis import Synopsis
from gadfly.report.text_contrast import contrast_texts

# An empty file, such as a temporary one, holds nothing to lose.
_PAGE_SIGNATURE = re.compile(r"\A\Z|\A\s*<!doctype html>[\s\S]* · gadfly</title>".encode())
_SUMMARY_SIGNATURE = re.compile(r"\A\Z|\A### [\s\S]*\ngadfly · .* 95% one\.\s*\Z".encode())
_CONTRASTS = {"text": contrast_texts, "rl": contrast_rewards}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    verdict: str
    comparable: bool
    """False if the runs differ in data, budget, limits or attacks."""
    differences: list[Difference]
    """For each run after the first: the worst case, no attack, and each attack or control."""
    warnings: list[str]
    path: Path
    """The page."""
    summary_path: Path
    """Its summary in Markdown."""
    _synopsis: Synopsis = field(repr=False)

    def _repr_html_(self) -> str:
        return as_fragment(self._synopsis)


def compare_runs(runs: Sequence[str | Path], out: str | Path = "comparison.html") -> Comparison:
    """Set each later audit against the first, and write the page `out`.

    `runs` are the folders of two or more text audits, or of two or more reward audits.
    """
    first, *others = sides = _read_sides([runs] if isinstance(runs, str | Path) else runs)
    path = _checked_path(Path(out))
    kind = first.run.kind
    with blaming(*(side.run for side in sides)):
        contrasts = [_CONTRASTS[kind](first, later) for later in others]
        synopsis = comparison_synopsis(contrasts)
        context = {"synopsis": synopsis, "sides": sides, "contrasts": contrasts, "kind": kind}
        page = render("comparison", context)
    write_text(path, page)
    summary_path = path.with_suffix(".md")
    write_text(summary_path, as_markdown(synopsis))
    return Comparison(
        verdict=synopsis.verdict,
        comparable=all(contrast.comparable for contrast in contrasts),
        differences=[each for contrast in contrasts for each in contrast.differences],
        warnings=list(synopsis.warnings),
        path=path,
        summary_path=summary_path,
        _synopsis=synopsis,
    )


def _read_sides(folders: Sequence[str | Path]) -> list[Side]:
    if len(folders) < 2:
        raise InputError("A comparison needs two run folders or more. For one, use write_report.")
    runs = [Run.read(Path(folder)) for folder in folders]
    places = [run.folder.resolve() for run in runs]
    for run, place in zip(runs, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{run.folder} is given twice. Give each run once.")
        _require_comparable(run, runs[0])
    names = [place.name for place in places]
    if len(set(names)) < len(names):
        names = [str(run.folder) for run in runs]
    return [Side(name, run) for name, run in zip(names, runs, strict=True)]


def _require_comparable(run: Run, first: Run) -> None:
    if run.kind == "harden":
        raise InputError(
            f"{run.folder} is a hardening, which holds two audits. "
            f"Give {run.folder / 'before'} or {run.folder / 'after'}."
        )
    if run.kind not in _CONTRASTS:
        raise InputError(
            f"{run.folder} holds a run of kind {run.kind!r}, and only audits can be compared. "
            "Report on it alone."
        )
    if run.kind != first.kind:
        raise InputError(
            f"{first.folder} is an audit of kind {first.kind!r}, and {run.folder} of kind "
            f"{run.kind!r}. Compare runs of one kind, or report on each alone."
        )


def _checked_path(path: Path) -> Path:
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {path}. Give a file whose name ends in .html.")
    if path.stem in ("report", "summary") and path.with_name("run.json").exists():
        raise InputError(f"--out {path} would replace that run's own report. Choose another name.")
    for file, signature in ((path, _PAGE_SIGNATURE), (path.with_suffix(".md"), _SUMMARY_SIGNATURE)):
        if file.is_dir() or (file.exists() and not signature.search(file.read_bytes())):
            raise InputError(
                f"{file} is not a comparison of gadfly's, and would be replaced. "
                "Choose another --out."
            )
    return path
