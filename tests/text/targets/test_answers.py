import numpy as np
import pytest
import toy

from gadfly import InputError, ModelSettings, TargetError
from gadfly.text.targets.classes import class_order
from gadfly.text.targets.target import Target

THIRD = np.log(3)


def read(reply, labels=toy.LABELS, **settings):
    return toy.oracle(lambda texts: reply, labels, **settings).ask(["a", "b"])


@pytest.mark.parametrize(
    "reply",
    [
        [[0.75, 0.25], [0.25, 0.75]],
        [0.25, 0.75],
        np.array([[0.25], [0.75]], dtype=np.float32),
        [[THIRD + 5, 5], [-THIRD, 0]],
        [-THIRD, THIRD],
        [[0.3, 0.1], [0.2, 0.6]],
        [{"pos": 0.25, "neg": 0.75}, {"neg": 0.25, "pos": 0.75}],
        [{"label": "NEGATIVE", "score": 0.75}, {"label": "POSITIVE", "score": 0.75}],
        [
            [{"label": "LABEL_0", "score": 0.75}, {"label": "LABEL_1", "score": 0.25}],
            [{"label": "LABEL_1", "score": 0.75}, {"label": "LABEL_0", "score": 0.25}],
        ],
    ],
)
def test_scores_in_any_form(reply):
    assert read(reply) == pytest.approx(np.array([[0.75, 0.25], [0.25, 0.75]]))


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        (["neg", "pos"], toy.LABELS),
        (np.array(["neg", "pos"], dtype=object), toy.LABELS),
        (np.array([0, 1]), toy.LABELS),
        ([False, True], toy.LABELS),
        ([-1, 1], ("-1", "1")),
        ([1, 2], ("1", "2")),
        ([0, 1], ("1", "2")),
    ],
)
def test_labels_in_any_form(reply, labels):
    assert read(reply, labels).tolist() == [[1, 0], [0, 1]]


def test_one_head_of_several():
    by_number = read([[0.9, 0.9, 0.25], [0, 0.9, 0.75]], head="2")
    by_name = read([{"rude": 0.25, "x": 1}, {"x": 1, "rude": 0.75}], head="rude")
    assert by_number.tolist() == by_name.tolist() == [[0.75, 0.25], [0.25, 0.75]]


def test_a_small_logit_stays_a_logit_after_a_restart(tmp_path):
    def model(texts):
        return [float(text) for text in texts]

    toy.oracle(model, journal=tmp_path / "j").ask(["-3", "2"])
    assert toy.oracle(model, journal=tmp_path / "j").ask(["0.1"])[0, 1] > 0.5
    unlucky = toy.oracle(model)
    unlucky.ask(["0.1"])
    with pytest.raises(TargetError, match="--answers logits"):
        unlucky.ask(["-3"])


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ([[0.5, 0.5]], "1 rows for 2 texts"),
        ([[0.5, 0.5], [np.nan, 0.5]], "NaN"),
        ([None, None], "NaN"),
        ([[0.2, 0.3, 0.5]] * 2, "--labels"),
        ([[0.5, 0.5], [1]], "not a table"),
        (["neg", "maybe"], "'maybe'"),
        ([{"pos": "high"}] * 2, "no score"),
        (None, "0 rows"),
    ],
)
def test_a_bad_answer_is_named(reply, named):
    with pytest.raises(TargetError, match=named):
        read(reply)


def order(own, in_data, multi_label=False, **settings):
    target = Target(print, "m", "", tuple(own.split()), multi_label=multi_label)
    labels, warnings = class_order(target, in_data.split(), ModelSettings(**settings))
    return " ".join(labels), len(warnings)


def test_the_models_own_names_decide_the_order():
    assert order("POSITIVE NEGATIVE", "neg pos") == ("pos neg", 0)
    assert order("POSITIVE NEUTRAL NEGATIVE", "negative") == ("POSITIVE NEUTRAL negative", 0)
    assert order("LABEL_0 LABEL_1", "0 1") == ("0 1", 0)
    assert order("OK JUNK", "ham spam", labels="ham,spam") == ("ham spam", 0)


def test_a_match_by_position_alone_is_shown():
    assert order("NEGATIVE POSITIVE", "0 1") == ("0 1", 1)
    assert order("LABEL_0 LABEL_1", "ham spam") == ("ham spam", 1)
    with pytest.raises(InputError, match="--labels"):
        order("OK JUNK", "ham spam")


def test_a_multi_label_model_needs_a_head():
    with pytest.raises(InputError, match="--head"):
        order("insult threat", "0 1", multi_label=True)
    assert order("insult threat", "insult polite", True, head="insult") == ("polite insult", 0)
