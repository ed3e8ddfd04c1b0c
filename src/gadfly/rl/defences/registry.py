"""The checks that a scan runs, and how they share its chance of a false alarm.

Each check gets its weight's part of the total, so adding one never raises the scan's chance.
"""

from collections.abc import Callable

from gadfly.rl.defences import row_checks
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.check_input import CheckInput

Check = Callable[[CheckInput, float], Accusation | None]

# These two compare groups of rows. They run first, and in rounds: see `checks.GroupChecks`.
SOURCES_WEIGHT = 55
PERIODS_WEIGHT = 15
BASELINE_PART = 0.4
"""The part of those two weights that goes to the comparison with a baseline, if there is one."""

# These run in this order on the rows that are left, until one of them accuses.
ROW_CHECKS: list[tuple[Check, int]] = [
    (row_checks.time_left, 5),
    (row_checks.flipped_signs, 15),
    (row_checks.outliers, 7),
    (row_checks.odd_episodes, 3),
]


def share_of(weight: int) -> float:
    """Return the share of the scan's false alarms that a check of this weight may raise."""
    return weight / (SOURCES_WEIGHT + PERIODS_WEIGHT + sum(each for _, each in ROW_CHECKS))
