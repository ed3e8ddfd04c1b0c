"""Says what a scan compared, what it would have found, and what no such comparison can see."""

from gadfly.core.notices import Notice
from gadfly.report.formatting import listed
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences.evidence import amount
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.trusted import Trusted
from gadfly.rl.results import Basis, DetectionLimits
from gadfly.scanning.spot_checks import CONFIDENCE

_MOST_NAMED = 8


def scope(screening: Screening, logs: Logs, trusted: Trusted | None) -> list[Notice]:
    """Return the notices that a verdict must be read with, unless it is suspect."""
    if screening.findings:
        return []
    limits = screening.limits
    lines = {
        "compared": _compared(screening.bases, limits, trusted),
        "would-have-seen": limits and _would_have_seen(limits),
        "small-sources": limits and _left_out(limits),
        "no-times": "periods" in screening.bases and logs.times is None and _NO_TIMES,
        "trusted-rows-agree": trusted and _bound(screening, trusted),
        "cannot-see": screening.wrong_at_most is None and _cannot_see(screening.bases),
    }
    return [Notice(code, line) for code, line in lines.items() if line]


_NO_TIMES = (
    "The order of the episodes stood in for time. Give --time-column if the logs have dates."
)


def _compared(bases: list[Basis], limits: DetectionLimits | None, trusted: Trusted | None) -> str:
    phrases = {
        "sources": f"{limits.sources if limits else 0} suppliers with each other",
        "periods": "each period with the others",
        "baseline": "this delivery with the baseline",
        "verified rows": f"{len(trusted.rows) if trusted else 0:,} rows with their checked rewards",
    }
    return f"The scan compared {listed([phrases[each] for each in bases])}." if bases else ""


def _would_have_seen(limits: DetectionLimits) -> str:
    changes = []
    if limits.source is not None:
        changes.append(f"one supplier had moved its mean for one action by {amount(limits.source)}")
        if limits.largest_source is not None and limits.largest_source < 0.8 * limits.source:
            changes[-1] += f" (by {amount(limits.largest_source)} for the largest supplier)"
    if limits.baseline is not None:
        size = amount(limits.baseline)
        changes.append(f"all the rows of one common action had moved by {size} since the baseline")
    if limits.period is not None:
        size = amount(limits.period)
        changes.append(f"the mean reward had moved by {size} for a fifth of the time")
    if not changes:
        return ""
    return (
        f"At least four times in five, it would have noticed if {', or if '.join(changes)}. That "
        "holds for an amount added to every such reward, and for made-up rewards of the usual "
        f"sizes. The rewards' standard deviation is {amount(limits.deviation)}."
    )


def _left_out(limits: DetectionLimits) -> str:
    """Return the sources and actions that the stated limit does not hold for."""
    names, parts = limits.small_sources, []
    if names:
        more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
        parts.append(f"the suppliers {listed(names[:_MOST_NAMED] + more)}")
    if limits.rare_actions:
        parts.append("the rarest actions of a supplier, which hold under a tenth of its rows")
    return f"Too few rows can be compared to say that of {', or of '.join(parts)}." if parts else ""


def _bound(screening: Screening, trusted: Trusted) -> str:
    agree = f"All {len(trusted.rows):,} trusted rows agree with the logs."
    if (bound := screening.wrong_at_most) is None:
        return (
            f"{agree} They vouch for no other row, since they were not drawn at random from all "
            "the logs. This scan's own verify.csv is such a draw."
        )
    if not bound:
        return f"{agree} No reward is left unchecked."
    return (
        f"{agree} With {CONFIDENCE:.0%} confidence, at most {bound:.1%} of the rows are wrong, and "
        f"they hold at most {bound:.1%} of the rewards, as measured from the median reward."
    )


def _cannot_see(bases: list[Basis]) -> str:
    also = " and that the baseline has too" if "baseline" in bases else ""
    return (
        f"No comparison can see a change that all the suppliers make all the time{also}. Examples "
        "are outcomes that were flipped throughout, and a bonus in a few states. Checking the rows "
        "of verify.csv covers those."
    )
