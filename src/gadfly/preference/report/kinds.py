"""Audits and scans of votes, as the reports know them."""

from gadfly.preference.report.audit_page import (
    AuditRun,
    after_vote_audit,
    audit_page,
    like_for_like,
    vote_audit_synopsis,
)
from gadfly.preference.report.comparison import compare_vote_audits
from gadfly.preference.report.scan_page import ScanRun, scan_page, scan_synopsis
from gadfly.report.formatting import percent, points
from gadfly.report.kind import Comparer, RunKind
from gadfly.report.rendering import Template

AUDIT = RunKind(
    name="preference",
    read=AuditRun.read,
    synopsis=vote_audit_synopsis,
    page=audit_page,
    template=Template(__package__, "vote_audit.html"),
    comparer=Comparer(
        subject="preference audits",
        compare=compare_vote_audits,
        template=Template(__package__, "vote_comparison.html"),
        measure=lambda run: "accuracy",
        paired_by="Paired seeds",
        level=percent,
        change=points,
        change_heading="Change in points",
        next_step=after_vote_audit,
        like_for_like=like_for_like,
    ),
)
SCAN = RunKind(
    name="preference-scan",
    read=ScanRun.read,
    synopsis=scan_synopsis,
    page=scan_page,
    template=Template(__package__, "vote_scan.html"),
    verdict_gate="--fail-if-suspect",
)
