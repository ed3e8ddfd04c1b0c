"""Register text audits and hardenings with the reports."""

from gadfly.report.formatting import percent, points
from gadfly.report.kind import Comparer, RunKind
from gadfly.report.rendering import Template
from gadfly.text.report.audit_page import text_page, text_synopsis
from gadfly.text.report.comparison import compare_text_audits, comparer_on
from gadfly.text.report.harden_page import harden_page, harden_synopsis
from gadfly.text.report.next_steps import after_text, like_for_like
from gadfly.text.report.runs import HardeningRun, TextRun

AUDIT = RunKind(
    name="text",
    read=TextRun.read,
    synopsis=text_synopsis,
    page=text_page,
    template=Template(__package__, "text.html"),
    comparer=Comparer(
        subject="text audits",
        compare=compare_text_audits,
        template=Template(__package__, "text_comparison.html"),
        measure=lambda run: run.summary.measure,
        paired_by="Texts",
        level=percent,
        change=points,
        change_heading="Change in points",
        next_step=after_text,
        like_for_like=like_for_like,
        compare_on=comparer_on,
    ),
)
HARDENING = RunKind(
    name="harden",
    read=HardeningRun.read,
    synopsis=harden_synopsis,
    page=harden_page,
    template=Template(__package__, "harden.html"),
    audits=("before", "after"),
)
