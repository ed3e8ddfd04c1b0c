"""The kinds of run that have a report."""

from collections.abc import Callable
from dataclasses import dataclass

from gadfly.errors import InputError
from gadfly.report.evidence import Record, Run, blaming
from gadfly.report.harden_page import harden_page, harden_synopsis
from gadfly.report.rl_page import rl_page, rl_synopsis
from gadfly.report.scan_page import scan_page, scan_synopsis
from gadfly.report.synopsis import Synopsis
from gadfly.report.text_page import text_page, text_synopsis


@dataclass(frozen=True)
class Kind:
    synopsis: Callable[[Run], Synopsis]
    page: Callable[[Run], Record]
    """What the template of the kind's name needs besides."""


_KINDS = {
    "text": Kind(text_synopsis, text_page),
    "rl": Kind(rl_synopsis, rl_page),
    "scan": Kind(scan_synopsis, scan_page),
    "harden": Kind(harden_synopsis, harden_page),
}


def kind_of(run: Run) -> Kind:
    if run.kind not in _KINDS:
        raise InputError(
            f"{run.folder} holds a run of kind {run.kind!r}, which has no report. "
            "Give the --out of an audit, a scan or a hardening."
        )
    return _KINDS[run.kind]


def synopsis_of(run: Run) -> Synopsis:
    with blaming(run):
        return kind_of(run).synopsis(run)
