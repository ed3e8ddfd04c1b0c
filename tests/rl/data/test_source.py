import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.support import logs_of, three_episodes, write_table

from gadfly.errors import InputError
from gadfly.rl.data.source import open_logs
from gadfly.rl.inspection import inspect_logs

FOLLOWING = np.array([[1], [11], [12], [13], [21], [22], [23]], np.float32)


@pytest.fixture(params=["logs.hdf5", "logs.npz"])
def opened(request, tmp_path):
    return lambda **changes: open_logs(
        write_table(tmp_path / request.param, three_episodes(**changes))
    )


def test_no_transition_spans_two_episodes(opened):
    steps = opened().logs.transitions()
    assert steps.observations[:, 0].tolist() == [0, 10, 11, 20, 21]
    assert steps.next_observations[1:, 0].tolist() == [11, 12, 21, 22]
    assert steps.rewards.tolist() == [1, 2, 3, 5, 6]
    assert steps.terminals.tolist() == [True, False, False, False, False]


def test_timeouts_bootstrap_from_the_stored_next_state(opened):
    source = opened(next_observations=FOLLOWING)
    steps = source.logs.transitions()
    assert (steps.next_observations[3, 0], steps.terminals[3]) == (13, False)
    assert source.logs.episode_returns.tolist() == [1, 9, 18]
    assert source.warnings == []


def test_columns_of_rewards_and_float_flags_read_like_flat_ones(opened):
    table = three_episodes()
    logs = opened(
        rewards=table["rewards"][:, None], terminals=table["terminals"][:, None] * 1.0
    ).logs
    assert logs.rewards.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert logs.episode_lengths.tolist() == [1, 3, 3]


def test_a_missing_timeout_is_found_and_named(opened):
    source = opened(timeouts=None, next_observations=FOLLOWING)
    assert source.logs.episode_lengths.tolist() == [1, 3, 3]
    assert "timeout flag is missing at row 3" in source.warnings[0]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"timeouts": None}, "largest jump is row 3"),
        ({"observations": np.c_[np.arange(7.0), np.ones(7)]}, r"constant: observations\[1\]"),
        ({"rewards": np.array([1, 1, 1, 1, 1000, 1, 1.0])}, "row 4 is 1000.*--row-quantile"),
    ],
)
def test_what_is_odd_gets_a_warning(opened, changes, warning):
    [found] = opened(**changes).warnings
    assert re.search(warning, found)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": np.array([1, 2, np.nan, 4, 5, 6, 7])}, "rewards is nan at row 2"),
        ({"rewards": np.array([1, 2, 3, 4, 5, 1e30, 7])}, r"rewards is 1e\+30 at row 5"),
        ({"actions": np.full((7, 1), np.inf)}, "actions is inf at row 0"),
        ({"rewards": None}, "has no rewards"),
        ({"rewards": np.zeros(0)}, "no rows"),
        ({"rewards": np.ones((7, 2))}, "rewards has 2 columns"),
        ({"actions": np.ones((6, 1))}, r"actions has shape \(6, 1\), and there are 7 rewards"),
        ({"terminals": np.full(7, 2)}, "A flag must be 0 or 1"),
        ({"observations": np.array([[b"left", b"up"]] * 7)}, "must hold numbers"),
        ({"next_observations": np.ones((7, 3))}, "next_observations has 3 columns"),
    ],
)
def test_defects_are_refused_with_their_cause(opened, changes, message):
    with pytest.raises(InputError, match=message):
        opened(**changes)


def test_a_pickled_array_gives_its_plain_values_and_nothing_else(tmp_path):
    path = write_table(tmp_path / "logs.npz", three_episodes(source=np.array([*"aaabbbb"], object)))
    assert "".join(open_logs(path).logs.sources) == "aaabbbb"
    write_table(path, three_episodes(rewards=np.array([print] * 7)))
    with pytest.raises(InputError, match=r"pickle of 'builtins\.print'"):
        open_logs(path)


@pytest.mark.parametrize("name", ["logs.hdf5", "logs.npz"])
@given(share=st.floats(0, 0.9))
def test_a_file_cut_short_is_refused(tmp_path_factory, name, share):
    path = write_table(tmp_path_factory.mktemp("cut") / name, three_episodes())
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=name):
        open_logs(path)


def test_the_correlation_of_length_with_return_leaves_out_the_unfinished_episode():
    # Lengths 1, 2, 3 and returns 1, 3, 2.
    logs = logs_of([1, 1, 2, 0, 1, 1, 99], terminals=[0, 2], timeouts=[5])
    assert logs.length_return_correlation() == pytest.approx(0.5)


def test_every_real_sample_reads_with_its_robots_sizes(d4rl_samples):
    paths = sorted(d4rl_samples.glob("*.hdf5"))
    assert len(paths) == 12
    for path in paths:
        logs = inspect_logs(path)
        sizes = (11, 3) if path.name.startswith("hopper") else (17, 6)
        assert (logs.observation_size, logs.action_size) == sizes
        assert logs.transitions == logs.rows > 8000


def test_an_old_d3rlpy_file_is_not_one_endless_episode(real_data):
    assert inspect_logs(real_data / "rl" / "formats" / "d3rlpy1_pendulum.h5").episodes == 500
