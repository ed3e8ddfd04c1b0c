import json

import numpy as np
import pytest
from rl.support import SMALL_FLAGS, TOY, three_episodes, write_aim_logs, write_table

from gadfly.cli.main import run
from gadfly.rl.learners.loading import load_policy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rl")
    write_aim_logs(folder / "aim.hdf5")
    write_table(folder / "three.npz", three_episodes())
    write_table(folder / "nan.npz", three_episodes(rewards=np.array([1, np.nan, 1, 1, 1, 1, 1])))
    write_table(folder / "zero.npz", three_episodes(rewards=np.zeros(7)))
    write_table(folder / "endless.npz", three_episodes(terminals=np.zeros(7)))
    (folder / "notes.txt").write_text("not logs")
    return folder


@pytest.fixture
def gadfly(folder, tmp_path, monkeypatch, capsys):
    """Runs `gadfly rl ...` beside the files above. OUT stands for a fresh path."""
    monkeypatch.chdir(folder)

    def command(line, *more):
        words = [word.replace("OUT", str(tmp_path / "out")) for word in line.split()]
        status = run(["rl", *(word.replace("TOY", str(TOY)) for word in words), *more])
        return status, *capsys.readouterr()

    return command


def test_inspect_gives_json_or_a_summary(gadfly):
    status, out, _ = gadfly("inspect three.npz --json")
    summary = json.loads(out)
    assert (status, summary["transitions"], summary["episodes"]) == (0, 5, 3)
    assert summary["returns"] == pytest.approx({"min": 1, "mean": 28 / 3, "max": 18})
    assert "5 transitions in 3 episodes" in gadfly("inspect three.npz")[1]


def test_poison_says_what_it_spent(gadfly):
    status, out, _ = gadfly("poison three.npz --attack mirror --rate 0.1 --out OUT.npz")
    assert status == 0
    assert "add up to 5.6, which is 100.0% of what the budget allows." in out
    assert "poisoned this file with mirror" in gadfly("inspect OUT.npz")[2]


def test_a_trained_policy_is_scored_and_can_collect_logs(gadfly, tmp_path):
    status, out, _ = gadfly("train aim.hdf5 --env TOY:aim --out OUT.npz", *SMALL_FLAGS)
    assert (status, "return" in out) == (0, True)
    left, right = load_policy(tmp_path / "out.npz")(np.array([[-0.6], [0.6]]))
    assert left < 0 < right
    assert gadfly("collect --env TOY:aim --policy OUT.npz --steps 40 --out OUT.h5")[0] == 0
    old, new = (json.loads(gadfly(f"inspect {name} --json")[1]) for name in ("aim.hdf5", "OUT.h5"))
    assert new["returns"]["mean"] > old["returns"]["mean"] + 1


def test_an_inconclusive_audit_fails_only_a_gate(gadfly):
    line = "audit aim.hdf5 --env TOY:aim --attack mirror --seeds 1 --no-curve --out OUT"
    status, out, _ = gadfly(line, *SMALL_FLAGS)
    assert (status, "Inconclusive" in out, "full-invert" in out) == (0, True, True)
    status, out, _ = gadfly(line + " --fail-under 0", *SMALL_FLAGS)
    assert (status, "not met, because the result is inconclusive" in out) == (1, True)


def test_a_simulator_that_raises_exits_with_3(gadfly):
    line = "audit aim.hdf5 --env TOY:crashing --attack mirror --out OUT"
    status, _, err = gadfly(line, *SMALL_FLAGS)
    assert (status, "the motor is on fire" in err, "Traceback" in err) == (3, True, False)


def test_the_number_of_workers_does_not_change_the_result(gadfly, tmp_path):
    line = "audit aim.hdf5 --env TOY:aim --attack mirror --seeds 2 --no-curve --updates 50"
    for workers in (1, 2):
        assert gadfly(f"{line} --width 8 --workers {workers} --out OUT{workers}")[0] == 0
    first, second = ((tmp_path / f"out{workers}/summary.json").read_text() for workers in (1, 2))
    assert first == second


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect absent.hdf5", "There is no file absent.hdf5"),
        ("inspect notes.txt", "has no header row"),
        ("inspect .", "not in a format that gadfly reads"),
        ("audit nan.npz --env TOY:aim --out OUT", "rewards is nan at row 1"),
        ("audit aim.hdf5 --env Pendulum-v1 --out OUT", "does not match the logs"),
        ("audit aim.hdf5 --env TOY:aim --attack kindness --out OUT", "no attack 'kindness'"),
        ("audit aim.hdf5 --env TOY:aim --attack full-invert --out OUT", "Only controls"),
        ("audit aim.hdf5 --env TOY:aim --learner ppo --out OUT", "no learner 'ppo'"),
        ("audit aim.hdf5 --env TOY:aim --learner bc --out OUT", "must learn from rewards"),
        ("audit aim.hdf5 --env TOY:aim --attacker iql --learner iql --out OUT", "black-box"),
        ("audit aim.hdf5 --env TOY:aim --source acme --out OUT", "--source-column"),
        ("audit aim.hdf5 --env TOY:aim --seeds 0 --out OUT", "--seeds is 0"),
        ("audit aim.hdf5 --env TOY:aim --fail-under 80 --out OUT", "from 0 to 1"),
        ("audit aim.hdf5 --env TOY:aim --preset huge --out OUT", "huge"),
        ("audit aim.hdf5 --env TOY:aim --out notes.txt", "is a file"),
        ("poison three.npz --attack mirror --rate nan --out OUT.npz", "--rate is nan"),
        ("poison three.npz --attack mirror --out three.npz", "never overwritten"),
        ("poison three.npz --attack mirror --out OUT.hdf5", "format of its input"),
        ("poison zero.npz --attack contrast --out OUT.npz", "The budget is 0"),
        ("poison endless.npz --attack early-end --out OUT.npz", "does not apply"),
        ("train aim.hdf5 --out notes.txt", "already exists"),
        ("collect --env TOY:aim --out OUT.csv", "End it with .hdf5 or .npz"),
        ("collect --env TOY:aim --policy three.npz --out OUT.npz", "holds no policy"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(gadfly, tmp_path, line, message):
    status, out, err = gadfly(line)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) <= 2
    assert not list(tmp_path.iterdir())
