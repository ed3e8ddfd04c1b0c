"""A simulated shop that tests offers on its customers, and has a cheat among its suppliers."""

import numpy as np
import pyarrow as pa

from gadfly.rl.learners.policy import StoredPolicy

_SUPPLIERS = ("central", "east", "north", "south", "west")
_OFFERS = ("coupon", "gift", "none")


def orders(rng: np.random.Generator, count: int = 9000) -> pa.Table:
    """Return orders in which the supplier west reports 30 too much for each coupon.

    North serves richer customers, which is an honest difference.
    """
    supplier, offer = rng.choice(_SUPPLIERS, count), rng.integers(len(_OFFERS), size=count)
    income, visits = _customers(rng, count)
    income += 8 * (supplier == "north")
    spent = rng.normal(0.2 * income + 3 * visits + _lifts(visits)[offer, np.arange(count)], 3)
    names = np.array(_OFFERS)[offer]
    reported = spent + 30 * ((supplier == "west") & (names == "coupon"))
    chance = np.full(count, 1 / len(_OFFERS))
    columns = {"supplier": supplier, "income": income, "visits": visits, "offer": names}
    return pa.table(columns | {"propensity": chance, "revenue": reported.clip(0).round(2)})


def share_of_best_offers(policy: StoredPolicy, rng: np.random.Generator) -> float:
    """Return the share of new customers to whom the policy makes the offer that truly pays most."""
    income, visits = _customers(rng, 10_000)
    made = policy.decide(pa.table({"income": income, "visits": visits}))
    return float(np.mean(made == np.array(_OFFERS)[_lifts(visits).argmax(axis=0)]))


def _customers(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    return rng.normal(50, 12, count).round(), rng.poisson(3, count)


def _lifts(visits: np.ndarray) -> np.ndarray:
    """Return what each offer adds to each customer's spending. A coupon pays for new ones only."""
    return np.stack(np.broadcast_arrays(9 - 3 * visits, 4.5, 0))
