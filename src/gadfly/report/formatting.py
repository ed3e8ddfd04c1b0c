"""Format numbers for a reader."""

from collections.abc import Callable, Sequence

Style = Callable[[float], str]

MISSING = "–"


def percent(share: float | None) -> str:
    """Format a share as a percentage, without ever rounding some to none, or most to all."""
    if share is None:
        return MISSING
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def round_percent(share: float) -> str:
    """Format a share as a percentage of three digits, with no trailing zero."""
    return f"{100 * share:.3g}%" if share < 1 else f"{share:,.0%}"


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def number(value: float | None) -> str:
    """Format a number with one decimal, or with three digits where that would hide its value."""
    if value is None:
        return MISSING
    digits = f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:z,.1f}"
    return digits.replace("-", "−")


def signed(change: float) -> str:
    return f"+{number(change)}" if change > 0 else number(change)


def points(change: float) -> str:
    """Format the change of a share in percentage points."""
    digits = f"{100 * change:z.1f}".replace("-", "−")
    return f"+{digits}" if change > 0 else digits


def cosine(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def short(value: float) -> str:
    """Format a number for an axis, where room is scarce."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000) and round(value / size, 2) == value / size:
            return f"{value / size:g}{suffix}".replace("-", "−")
    return f"{value:z,.10g}".replace("-", "−")


def axis_points(share: float) -> str:
    """Format a share in percentage points for an axis."""
    return short(round(100 * share, 9))


def span(interval: Sequence[float] | None, style: Style) -> str:
    return "no interval" if interval is None else f"{style(interval[0])} to {style(interval[1])}"


def counted(amount: int, one: str, many: str | None = None) -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def the_attacks(names: Sequence[str]) -> str:
    return f"the {listed(names)} attack" + "s" * (len(names) > 1)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
