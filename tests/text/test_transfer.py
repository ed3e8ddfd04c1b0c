import json

import pytest
import toy

from gadfly import InputError, ModelSettings, TextSettings, audit_text, transfer_examples


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    data = toy.write_csv(folder / "texts.csv", toy.rows(60))
    return audit_text(data, folder / "run", TextSettings(attack="greedy"), model=toy.Model())


def test_rates_count_only_texts_that_the_other_model_gets_right(run):
    def always_positive(texts):
        return [[0, 1]] * len(texts)

    results = transfer_examples(run.folder, [toy.Model(), always_positive])
    same, constant = (result["greedy"] for result in results.values())
    found = run.attacks["greedy"]
    assert same.fooled == same.eligible == found.succeeded > 0
    assert (constant.eligible, constant.rate) == (found.classes["pos"].succeeded, 0)
    assert constant.classes["neg"].rate is None
    assert list(json.loads((run.folder / "transfer.json").read_text())["models"]) == list(results)
    assert "always_positive" in (run.folder / "report.html").read_text()


def test_the_other_model_may_order_its_classes_differently(run):
    reverse = [lambda texts: toy.Model()(texts)[:, ::-1]]
    [result] = transfer_examples(run.folder, reverse, ModelSettings(labels="pos,neg")).values()
    assert result["greedy"].eligible == run.attacks["greedy"].succeeded


def test_a_model_for_another_task_is_refused(run, tmp_path):
    with pytest.raises(InputError, match="same task"):
        transfer_examples(run.folder, [toy.Model()], ModelSettings(labels="ham,spam"))
    with pytest.raises(InputError, match="not a run folder"):
        transfer_examples(tmp_path, [toy.Model()])
