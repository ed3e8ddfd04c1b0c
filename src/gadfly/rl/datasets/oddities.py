"""Things in readable logs that their owner should know before trusting an audit."""

import numpy as np

from gadfly.rl.datasets.logs import Logs

_OUTLIER_FACTOR = 20
_MOST_COLUMNS_NAMED = 8


def find_oddities(logs: Logs) -> list[str]:
    warnings = []
    for name, columns in (("observations", logs.observations), ("actions", logs.actions)):
        constant = np.flatnonzero(np.ptp(columns, axis=0) == 0)
        if len(constant):
            listed = ", ".join(map(str, constant[:_MOST_COLUMNS_NAMED]))
            more = f" ... {constant[-1]}" if len(constant) > _MOST_COLUMNS_NAMED else ""
            warnings.append(f"These columns of {name} are constant: {listed}{more}.")
    if np.ptp(logs.rewards) == 0:
        warnings.append(f"Every reward is {logs.rewards[0]:g}.")
    if logs.actions.shape[1] == 1 and (logs.actions == logs.actions.round()).all():
        warnings.append("Every action is a whole number, but gadfly treats actions as continuous.")
    return warnings + _reward_outlier(logs.rewards)


def _reward_outlier(rewards: np.ndarray) -> list[str]:
    sizes = np.abs(rewards)
    # Zeros are left out, or every sparse reward would be an outlier.
    usual = np.quantile(sizes[sizes > 0], 0.99, method="lower") if sizes.any() else 0
    row = sizes.argmax()
    if sizes[row] <= _OUTLIER_FACTOR * usual:
        return []
    return [
        f"The reward at row {row} is {rewards[row]:g}, {sizes[row] / usual:,.0f} times the usual "
        "largest. That inflates the per-row budget B unless you give --row-quantile 0.99."
    ]
