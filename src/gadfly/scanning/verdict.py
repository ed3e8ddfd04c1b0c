"""The three verdicts of a scan."""

from typing import Literal

Verdict = Literal["clean", "suspect", "inconclusive"]


def verdict_of(*, is_accused: bool, is_in_doubt: bool) -> Verdict:
    """Return the verdict. Data is clean only if nothing is accused and no doubt is left."""
    if is_accused:
        return "suspect"
    return "inconclusive" if is_in_doubt else "clean"
