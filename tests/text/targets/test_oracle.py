import numpy as np
import pytest
from toy import Model

from gadfly.errors import InputError, TargetError
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.oracle import Meter, Oracle, OutOfQueries


def test_each_text_is_sent_once_in_batches_and_answered_in_order():
    model = Model()
    oracle = Oracle(model, 2, batch_size=2)
    texts = ["superb indeed", "slow", "decent", "slow"]
    assert oracle.ask(texts) == pytest.approx(Model()(texts))
    oracle.ask(["slow"])
    assert (model.calls, len(model.texts), oracle.sent) == (2, 3, 3)
    oracle.ask_again(["slow"])
    assert (len(model.texts), oracle.sent) == (4, 4)


def test_the_journal_answers_after_a_restart_and_holds_no_text(tmp_path):
    first = Oracle(Model(), 2, journal=tmp_path / "j").ask(["superb secret"])
    model = Model()
    assert (Oracle(model, 2, journal=tmp_path / "j").ask(["superb secret"]) == first).all()
    assert model.calls == 0 and "secret" not in (tmp_path / "j").read_text()


def test_one_column_is_the_second_class():
    assert Oracle(lambda texts: [0.25], 2).ask(["a"]).tolist() == [[0.75, 0.25]]


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ([[0.5, 0.5]], "1 rows for 2 texts"),
        ([[0.5, 0.5], [np.nan, 0.5]], "NaN"),
        ([[0.2, 0.3, 0.5]] * 2, "--labels"),
        ([{"pos": 1}] * 2, "not a table"),
        (None, "0 rows"),
    ],
)
def test_a_bad_answer_is_named(reply, named):
    with pytest.raises(TargetError, match=named):
        Oracle(lambda texts: reply, 2).ask(["a", "b"])


def test_a_meter_counts_cached_texts_and_stops_before_sending():
    model = Model()
    oracle = Oracle(model, 2)
    oracle.ask(["a"])
    meter = Meter(oracle, 2)
    meter.ask(["a", "a"])
    with pytest.raises(OutOfQueries):
        meter.ask(["b", "c"])
    assert (meter.used, model.texts) == (1, ["a"])


def test_a_threshold_decides_for_its_class():
    probabilities = np.array([[0.2, 0.7, 0.1], [0.19, 0.7, 0.11], [0.9, 0.02, 0.08]])
    decide = {rule: Decision.parse(tuple("abc"), rule) for rule in ("a=0.2", "a=0.95")}
    assert decide["a=0.2"].scores(probabilities).argmax(axis=1).tolist() == [0, 1, 0]
    assert decide["a=0.95"].scores(probabilities).argmax(axis=1).tolist() == [1, 1, 2]


@pytest.mark.parametrize("rule", ["0.5", "a=2", "a=high", "z=0.5"])
def test_a_bad_threshold_is_named(rule):
    with pytest.raises(InputError, match="--threshold"):
        Decision.parse(("a", "b"), rule)
