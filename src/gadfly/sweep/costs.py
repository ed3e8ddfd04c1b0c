"""Rough seconds on one core. `docs/sweep.md` gives the measurements behind them."""

from gadfly.schema.rl_presets import Training

TEXT_MODEL_SECONDS = 120.0
QUERY_SECONDS = 0.002

_UPDATE_OVERHEAD = 2.2e-4
_SECONDS_A_PRODUCT = 3.45e-10
_CQL_FACTOR = 10


def training_seconds(learner: str, training: Training, discrete: bool) -> float:
    """A user's own learner is taken to cost as much as TD3+BC."""
    products = training.batch_size * training.width**2
    factor = _CQL_FACTOR if learner == "cql" and not discrete else 1
    return factor * training.updates * (_UPDATE_OVERHEAD + _SECONDS_A_PRODUCT * products)
