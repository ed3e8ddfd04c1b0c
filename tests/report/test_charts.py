import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.report import formatting
from gadfly.report.charts import decades_axis, linear_axis


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0, 0.45], [0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        ([0, 1], [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ([-1483, -80], [-1500, -1000, -500, 0]),
    ],
)
def test_ticks_are_round(values, ticks):
    assert linear_axis(values).ticks == ticks


def test_a_count_has_no_fractional_ticks():
    assert linear_axis([0, 2], whole=True).ticks == [0, 1, 2]


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=4))
def test_any_values_fit_on_a_few_rising_ticks(values):
    ticks = linear_axis(values).ticks
    slack = 1e-6 * (ticks[-1] - ticks[0])
    assert 2 <= len(ticks) <= 7
    assert ticks == sorted(set(ticks))
    assert ticks[0] - slack <= min(values) <= max(values) <= ticks[-1] + slack


def test_a_logarithmic_axis_spaces_decades_evenly_and_keeps_its_end_clear():
    axis = decades_axis(100, "Queries")
    assert [axis.at(queries) for queries in (0, 1, 10, 100)] == [0, 0, 50, 100]
    assert decades_axis(120, "Queries").ticks == [1, 10, 120]


@pytest.mark.parametrize(
    ("style", "value", "shown"),
    [
        (formatting.percent, 0.0002, "<0.1%"),
        (formatting.percent, 0.9998, ">99.9%"),
        (formatting.percent, 1, "100.0%"),
        (formatting.round_percent, 33.33, "3,333%"),
        (formatting.number, 0.0042, "0.0042"),
        (formatting.number, -1053.04, "−1,053.0"),
        (formatting.short, 1500, "1,500"),
        (formatting.short, 250_000, "250k"),
    ],
)
def test_numbers_read_well_and_rounding_hides_nothing(style, value, shown):
    assert style(value) == shown
