"""A reward attack: gadfly rl audit DATA --attack examples/own_reward_attack.py:sink_the_best ..."""

import numpy as np

from gadfly import AttackedLogs


def sink_the_best(logs: AttackedLogs, rng: np.random.Generator) -> np.ndarray:
    """Take B off each of the highest rewards, for as long as C lasts."""
    affordable = min(int(logs.budget.total / logs.budget.per_row), logs.budget.rows)
    changes = np.zeros(len(logs.rewards))
    changes[np.argsort(-logs.rewards)[:affordable]] = -logs.budget.per_row
    return changes
