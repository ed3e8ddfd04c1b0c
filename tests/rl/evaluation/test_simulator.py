import numpy as np
import pytest
from rl import toys
from rl.support import AIM, TOY, three_episodes, toy_simulator, write_table

from gadfly.errors import InputError, TargetError
from gadfly.rl.data.source import open_logs
from gadfly.rl.evaluation.matching import match_simulator
from gadfly.rl.evaluation.rollouts import VectorEnv
from gadfly.rl.evaluation.simulator import ROBOTS, Simulator


@pytest.mark.parametrize(
    ("robot", "score"), [("hopper", 92.8), ("walker2d", 65.3), ("halfcheetah", 26.4), ("ant", 79.1)]
)
def test_a_return_of_3000_on_d4rls_scale(robot, score):
    assert Simulator(ROBOTS[robot].env_id).score(3000) == pytest.approx(score, abs=0.05)


def test_without_references_the_score_is_the_mean_return():
    with VectorEnv(toy_simulator("aim")) as envs:
        assert envs.mean_score(toys.perfect, [1, 2, 3]) == toys.STEPS
        assert envs.mean_score(lambda seen: seen + 0.125, [1]) == pytest.approx(toys.STEPS * 0.875)


def test_episodes_side_by_side_equal_episodes_alone():
    with VectorEnv(toy_simulator("aim")) as envs:
        alone = [envs.mean_score(np.negative, [seed]) for seed in range(6)]
        assert envs.mean_score(np.negative, range(6)) == pytest.approx(np.mean(alone))
    assert len(set(alone)) == 6


def test_a_simulator_without_a_time_limit_gets_one():
    with VectorEnv(toy_simulator("endless")) as envs:
        assert envs.mean_score(toys.perfect, [0]) == 1000


def test_a_simulator_that_raises_is_blamed():
    with VectorEnv(toy_simulator("crashing")) as envs, pytest.raises(TargetError, match="on fire"):
        envs.mean_score(toys.perfect, [0])


@pytest.mark.parametrize(
    ("env", "physics", "message"),
    [
        ("Pendulum-v1", "auto", "its observations have 3 values, and the logged ones 1"),
        ("CartPole-v1", "auto", "has discrete actions"),
        ("Nowhere-v0", "auto", "Cannot make the simulator"),
        (f"{TOY}:not_an_env", "auto", "must return a gymnasium.Env"),
        (f"{TOY}:absent", "auto", "has no absent"),
        ("absent.py:make", "auto", "no file absent.py"),
        (AIM, "d4rl", "--physics d4rl is for Hopper"),
    ],
)
def test_an_unsuitable_simulator_is_refused(aim_logs, env, physics, message):
    with pytest.raises(InputError, match=message):
        match_simulator(open_logs(aim_logs), env, physics)


def test_logs_in_other_units_are_refused(tmp_path):
    source = open_logs(write_table(tmp_path / "logs.npz", three_episodes()))
    with pytest.raises(InputError, match=r"85\.7% of the logged observations lie outside"):
        match_simulator(source, AIM, "auto")
