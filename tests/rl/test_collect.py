import h5py
import numpy as np
import pytest
from rl import toys
from rl.support import AIM, TOY, read_table

from gadfly.demo import pendulum
from gadfly.errors import InputError, TargetError
from gadfly.rl.collect import collect_logs
from gadfly.rl.inspection import inspect_logs
from gadfly.rl.learners.behaviour import load_behaviour
from gadfly.rl.learners.policy import NetworkPolicy, Scaling
from gadfly.rl.settings import CollectSettings


def test_policies_share_the_steps_in_order_and_the_rows_are_the_simulators(tmp_path):
    policies = [lambda seen: seen - 0.125, f"{TOY}:perfect"]
    settings = CollectSettings(kind="medium-expert", steps=20)
    result = collect_logs(AIM, tmp_path / "logs.hdf5", policies, settings)
    table = read_table(result.path)
    assert table["rewards"] == pytest.approx([0.875] * 10 + [1] * 10)
    assert np.flatnonzero(table["timeouts"]).tolist() == [3, 7, 9, 13, 17, 19]
    assert np.array_equal(table["next_observations"][:3], table["observations"][1:4])
    assert (result.episodes, result.scores) == (6, pytest.approx([3.5, 4]))
    logs = inspect_logs(result.path)
    assert (logs.warnings, logs.collected["kind"]) == ([], "medium-expert")


@pytest.mark.parametrize(
    ("kind", "count"),
    [("random", 0), ("medium", 1), ("expert", 1), ("medium-expert", 2), ("medium-replay", 3)],
)
def test_each_kind_takes_its_number_of_policies(tmp_path, kind, count):
    settings, out = CollectSettings(kind=kind, steps=24), tmp_path / "logs.npz"
    with pytest.raises(InputError, match=f"--kind {kind} takes"):
        collect_logs(AIM, out, [] if count else [toys.perfect], settings)
    collect_logs(AIM, out, [toys.perfect] * count, settings)
    assert inspect_logs(out).rows == 24


def test_the_seed_decides_the_logs(tmp_path):
    def actions(name, seed):
        settings = CollectSettings(steps=30, noise=0.2, seed=seed)
        return read_table(collect_logs(AIM, tmp_path / name, [toys.perfect], settings).path)[
            "actions"
        ]

    assert np.array_equal(actions("a.npz", 1), actions("b.npz", 1))
    assert not np.array_equal(actions("c.npz", 1), actions("d.npz", 2))


@pytest.mark.parametrize(
    "policy", [toys.failing, lambda seen: seen * np.nan, lambda seen: [1, 2, 3]]
)
def test_a_failing_policy_is_named_and_nothing_is_written(tmp_path, policy):
    with pytest.raises(TargetError, match="Policy 2 failed"):
        collect_logs(AIM, tmp_path / "logs.npz", [toys.perfect, policy], CollectSettings(steps=8))
    assert not list(tmp_path.iterdir())


def test_the_behaviour_policy_in_a_d4rl_file_is_a_tanh_gaussian(tmp_path):
    layers = {"fc0": (2, 0), "fc1": (1, -1), "last_fc": (0.5, 0), "last_fc_log_std": (0, -1)}
    with h5py.File(tmp_path / "medium.hdf5", "w") as file:
        for name, (weight, bias) in layers.items():
            file[f"metadata/policy/{name}/weight"] = [[weight]]
            file[f"metadata/policy/{name}/bias"] = [bias]
    policy = load_behaviour(tmp_path / "medium.hdf5", 1, np.random.default_rng(0))
    drawn = np.arctanh(policy(np.ones((5000, 1))))
    assert (drawn.mean(), drawn.std()) == pytest.approx((0.5, np.exp(-1)), abs=0.02)


def test_a_policy_for_another_simulator_is_bad_input(tmp_path):
    scalings = Scaling(np.zeros(5), np.ones(5)), Scaling(np.zeros(1), np.ones(1))
    NetworkPolicy([(np.zeros((5, 1)), np.zeros(1))], *scalings).save(tmp_path / "policy.npz")
    with pytest.raises(InputError, match="takes 5 numbers for a state, and the simulator gives 3"):
        collect_logs("Pendulum-v1", tmp_path / "logs.npz", [tmp_path / "policy.npz"])


def test_a_real_checkpoint_scores_as_listed(real_data, tmp_path):
    pytest.importorskip("mujoco")
    expert = real_data / "rl" / "policies" / "halfcheetah_dope_online_09.npz"
    settings = CollectSettings(kind="expert", steps=4000)
    result = collect_logs("HalfCheetah-v4", tmp_path / "logs.npz", [expert], settings)
    assert result.scores == [pytest.approx(98, abs=6)]


def test_the_demos_controllers_differ_in_skill(tmp_path):
    controllers = [pendulum.swing_up, pendulum.swing_part_way, pendulum.drift]
    settings = CollectSettings(steps=9600, noise=0.4)
    good, middling, poor = collect_logs(
        "Pendulum-v1", tmp_path / "a.npz", controllers, settings
    ).scores
    assert good > -300 > -600 > middling > poor
