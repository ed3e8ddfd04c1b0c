"""A guessed feature neither clears a log nor sets a repair, and a real one accuses nobody."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from gadfly.cli.main import run
from gadfly.rl.data.source import open_logs
from gadfly.rl.defences.screening import screen
from gadfly.rl.settings import LogColumns

RNG, ROWS = np.random.default_rng(0), 2000
SHOP, OFFER = RNG.integers(4, size=ROWS), RNG.integers(2, size=ROWS)
SIZE, NOISE, OTHER_NOISE = RNG.normal(size=(3, ROWS))
TRUE = 20 + SIZE + 1.5 * OFFER + NOISE
FAVOURED = (SHOP == 3) & (OFFER == 0)
CHEATED = TRUE + 2.5 * FAVOURED
NAMES = np.array(["ash", "elm", "fir", "oak"])[SHOP]
SMALL = RNG.random(ROWS) < 0.06


def scan(revenue, columns, **flags):
    table = {"size": SIZE, "offer": OFFER, "revenue": revenue, "time": np.arange(ROWS)} | columns
    return screen(open_logs(table, columns=LogColumns(bandit=True, **flags)).logs, 0)


@pytest.mark.parametrize(
    "column",
    [{"seller": NAMES}, {"branch": 100 + SHOP}, {"seller_id": SHOP, "source": ["web"] * ROWS}],
)
def test_a_column_that_may_name_the_supplier_cannot_clear_a_log(column):
    result = scan(CHEATED, column)
    assert result.verdict == "inconclusive"
    assert f"--source-column {next(iter(column))}" in result.doubts[0]


def test_without_a_supplier_a_count_or_a_flag_lets_honest_logs_pass():
    visits = np.random.default_rng(1).poisson(3, ROWS)
    assert scan(TRUE + 0.5 * visits, {"visits": visits, "seller": NAMES}).verdict == "clean"
    assert scan(CHEATED, {"device": NAMES}, source_column="none").verdict == "clean"


def test_a_place_that_coincides_with_a_supplier_cannot_clear_it():
    columns = {"supplier": np.where(SMALL, "yew", NAMES), "latitude": 5 * SMALL + OTHER_NOISE / 3}
    [(accusation, _)] = scan(TRUE + 3 * SMALL * (OFFER == 0), columns).findings
    assert accusation.sources == (4,)


def test_a_column_that_follows_the_reward_neither_clears_nor_accuses():
    # With a higher rate for the cheat, its rewards are just what the bonus leads one to expect.
    hiding = CHEATED + OTHER_NOISE + 2.5 * FAVOURED
    for revenue, bonus in ((CHEATED, hiding), (TRUE, hiding - 2.5 * FAVOURED)):
        result = scan(revenue, {"supplier": NAMES, "bonus": bonus})
        assert (result.verdict, result.flagged.any()) == ("inconclusive", False)
        assert "bonus" in result.doubts[0] and "--observation-column" in result.doubts[0]
    assert scan(TRUE, {"supplier": NAMES, "bonus": TRUE + OTHER_NOISE}).verdict == "clean"


def test_a_real_feature_excuses_a_supplier_and_sets_a_repair():
    richer = {"supplier": NAMES, "size": SIZE + (SHOP == 0)}
    assert scan(TRUE + (SHOP == 0), richer).verdict == "clean"
    repaired = scan(CHEATED + (SHOP == 0), richer).repaired_rewards
    assert (repaired - TRUE)[SHOP == 3].mean() == pytest.approx(0, abs=0.15)
    assert np.array_equal(repaired[SHOP != 3], (TRUE + (SHOP == 0))[SHOP != 3])


def test_a_repair_waits_for_the_features_to_be_named(tmp_path, capsys):
    table = {"size": SIZE, "offer": OFFER, "revenue": CHEATED, "supplier": NAMES}
    table["bonus"] = np.exp((CHEATED + 0.8 * OTHER_NOISE) / 5)
    pyarrow.csv.write_csv(pa.table(table), data := tmp_path / "logs.csv")
    command = ["rl", "repair", str(data), "--bandit", "--out", str(out := tmp_path / "out.csv")]
    assert run(command) == 1
    assert "such as size." in capsys.readouterr().out
    assert pyarrow.csv.read_csv(out)["revenue"].to_pylist() == CHEATED.tolist()
    assert run([*command, "--observation-column", "size"]) == 0
    errors = pyarrow.csv.read_csv(out)["revenue"].to_numpy() - TRUE
    assert errors[SHOP == 3].mean() == pytest.approx(0, abs=0.15)
