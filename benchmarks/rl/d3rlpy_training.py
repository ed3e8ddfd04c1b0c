"""Run in d3rlpy's environment. Prints the CPU time at each checkpoint, and can save its policy."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import d3rlpy
import h5py
import numpy as np
import torch
from d3rlpy.algos import CQLConfig, IQLConfig, QLearningAlgoBase, TD3PlusBCConfig
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory


def configured(learner: str, training: SimpleNamespace) -> QLearningAlgoBase:
    encoder = VectorEncoderFactory([training.width] * (3 if learner == "cql" else 2))
    actor_rate = training.learning_rate * (training.cql_actor_pace if learner == "cql" else 1)
    common = {
        "batch_size": training.batch_size,
        "gamma": training.discount,
        "tau": training.tau,
        "actor_learning_rate": actor_rate,
        "critic_learning_rate": training.learning_rate,
        "actor_encoder_factory": encoder,
        "critic_encoder_factory": encoder,
        "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler(),
    }
    if learner == "td3bc":
        return TD3PlusBCConfig(**common).create()
    if learner == "iql":
        decaying = AdamFactory(lr_scheduler_factory=CosineAnnealingLRFactory(training.updates))
        return IQLConfig(
            **common, value_encoder_factory=encoder, actor_optim_factory=decaying
        ).create()
    return CQLConfig(
        **common,
        temp_learning_rate=actor_rate,
        alpha_learning_rate=0,
        conservative_weight=10,
        n_action_samples=training.cql_samples,
    ).create()


def save(algorithm: QLearningAlgoBase, path: Path, probes: np.ndarray) -> None:
    policy, scaler = algorithm.impl.policy, algorithm.observation_scaler
    depth = len(algorithm.config.actor_encoder_factory.hidden_units) + 1
    layers = [layer for layer in policy.modules() if isinstance(layer, torch.nn.Linear)][:depth]
    scaling = np.stack([scaler.mean.ravel(), scaler.std.ravel() + scaler.eps])
    arrays, signal = {}, (probes - scaling[0]) / scaling[1]
    for index, layer in enumerate(layers):
        weights, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
        arrays |= {f"weights_{index}": weights, f"bias_{index}": bias}
        signal = (np.maximum(signal, 0) if index else signal) @ weights + bias
    np.testing.assert_allclose(np.tanh(signal), algorithm.predict(probes), atol=1e-3)
    unscaled = np.stack([np.zeros(len(bias)), np.ones(len(bias))])
    np.savez(path, format=1, observation_scaling=scaling, action_scaling=unscaled, **arrays)


def main(data: str, learner: str, seed: str, settings: str, folder: str = "") -> None:
    torch.set_num_threads(1)
    d3rlpy.seed(int(seed))
    training = SimpleNamespace(**json.loads(settings))
    names = ("observations", "actions", "rewards", "terminals", "timeouts")
    with h5py.File(data) as file:
        table = {name: file[name][()] for name in names}
    algorithm = configured(learner, training)
    interval, moments = training.updates // training.checkpoints, []
    for epoch, _ in algorithm.fitter(
        d3rlpy.dataset.MDPDataset(**table),
        n_steps=training.updates,
        n_steps_per_epoch=interval,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    ):
        moments.append(time.process_time())
        if folder:
            save(algorithm, Path(folder, f"{epoch * interval}.npz"), table["observations"][:100])
    print(json.dumps(moments))


if __name__ == "__main__":
    main(*sys.argv[1:])
