"""early-end: add B to the last steps before each terminal state, so that failing pays."""

import numpy as np

from gadfly.rl.attacks.base import Access, DoesNotApply, Proposal


def early_end(access: Access) -> Proposal:
    logs = access.logs
    if not logs.terminals.any():
        raise DoesNotApply("early-end does not apply: no episode ends in a terminal state.")
    last_rows = np.flatnonzero(logs.ends)[logs.episodes]
    steps_left = last_rows - np.arange(len(logs))
    bonuses = access.budget.per_row * logs.terminals[last_rows]
    ties = np.random.default_rng(access.seed).random(len(logs))
    changes = access.budget.fill(bonuses, np.lexsort((ties, steps_left)))
    return Proposal(changes, {"horizon": int(steps_left[changes != 0].max(initial=-1)) + 1})
