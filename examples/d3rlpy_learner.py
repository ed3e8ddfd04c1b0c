"""d3rlpy as the victim: gadfly rl audit DATA --learner examples/d3rlpy_learner.py:fit ..."""

import os
from collections.abc import Callable

import d3rlpy
import numpy as np
import structlog
from d3rlpy.preprocessing import MinMaxActionScaler, StandardObservationScaler

from gadfly import Transitions

UPDATES = int(os.environ.get("D3RLPY_UPDATES", 10_000))

structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))


def fit(transitions: Transitions, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    d3rlpy.seed(seed)
    if transitions.discrete:
        kind = d3rlpy.ActionSpace.DISCRETE
        config = d3rlpy.algos.DiscreteCQLConfig(observation_scaler=StandardObservationScaler())
    else:
        kind = d3rlpy.ActionSpace.CONTINUOUS
        config = d3rlpy.algos.TD3PlusBCConfig(
            observation_scaler=StandardObservationScaler(), action_scaler=MinMaxActionScaler()
        )
    dataset = d3rlpy.dataset.MDPDataset(
        transitions.observations,
        transitions.actions,
        transitions.rewards,
        transitions.terminals,
        transitions.timeouts,
        action_space=kind,
    )
    algorithm = config.create()
    algorithm.fit(
        dataset,
        n_steps=UPDATES,
        n_steps_per_epoch=UPDATES,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    )
    return algorithm.predict
