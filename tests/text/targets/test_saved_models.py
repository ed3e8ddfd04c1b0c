"""Models from other libraries. Those that need an extra skip without it."""

import os
import pickle

import joblib
import numpy as np
import pytest
import skops.io
import toy
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from gadfly import InputError, ModelSettings, TextSettings, audit_text
from gadfly.text.targets.answers import Caller
from gadfly.text.targets.classes import class_order
from gadfly.text.targets.huggingface import of_like_length
from gadfly.text.targets.loading import load_target

ROWS = toy.rows(40)
TEXTS = [row.text for row in ROWS]
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def fitted(classifier):
    return make_pipeline(CountVectorizer(), classifier).fit(TEXTS, [row.label for row in ROWS])


def answers(model, texts=TEXTS, **settings):
    settings = ModelSettings(**settings)
    target = load_target(model, settings)
    return Caller(target, class_order(target, toy.LABELS, settings)[0], settings)(texts)


def test_pipelines_in_memory():
    logistic, margins = fitted(LogisticRegression()), fitted(LinearSVC())
    assert answers(logistic) == pytest.approx(logistic.predict_proba(TEXTS))
    odds = answers(margins)[:, 1] / answers(margins)[:, 0]
    assert np.log(odds) == pytest.approx(margins.decision_function(TEXTS))


def test_skops_needs_no_trust_and_joblib_does(tmp_path):
    pipeline = fitted(LogisticRegression())
    skops.io.dump(pipeline, tmp_path / "m.skops")
    joblib.dump(pipeline, tmp_path / "m.joblib")
    assert answers(tmp_path / "m.skops") == pytest.approx(pipeline.predict_proba(TEXTS))
    assert (answers(tmp_path / "m.joblib", trust_model=True) == answers(pipeline)).all()


def test_an_untrusted_pickle_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "m.pkl").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(InputError, match="--trust-model"):
        answers(tmp_path / "m.pkl")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="not a classifier"):
        answers(tmp_path / "m.pkl", trust_model=True)


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_from_scikit_learn(tmp_path, zipmap):
    pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx")
    pipeline = fitted(LogisticRegression())
    strings = skl2onnx.common.data_types.StringTensorType([None, 1] if zipmap else [None])
    options = {LogisticRegression: {"zipmap": zipmap}, CountVectorizer: {"locale": "C"}}
    graph = skl2onnx.to_onnx(pipeline, initial_types=[("x", strings)], options=options)
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    assert answers(tmp_path / "m.onnx") == pytest.approx(pipeline.predict_proba(TEXTS), abs=1e-5)


@pytest.fixture
def save_tiny_transformer(tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *toy.WEIGHTS, *toy.FILLER]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)

    def save(names, kind="BertForSequenceClassification", **config):
        transformers.set_seed(0)
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        config |= {"id2label": dict(enumerate(names)), "max_position_embeddings": 32}
        config = transformers.BertConfig(
            vocab_size=len(words), initializer_range=1.0, **sizes, **config
        )
        network = getattr(transformers, kind)(config).eval()
        network.save_pretrained(tmp_path)
        return network

    return save


def test_a_transformer_folder_ignores_padding_and_cuts_long_texts(save_tiny_transformer, tmp_path):
    save_tiny_transformer(["NEGATIVE", "POSITIVE"])
    together = answers(tmp_path, ["superb", "slow plot " * 500])
    assert together[:1] == pytest.approx(answers(f"hf:{tmp_path}", ["superb"]), abs=1e-5)


def test_a_multi_label_transformer(save_tiny_transformer, tmp_path):
    save_tiny_transformer(["a", "b", "c"], problem_type="multi_label_classification")
    pipeline = pytest.importorskip("transformers").pipeline("text-classification", str(tmp_path))
    [expected] = [x["score"] for x in pipeline("slow plot", top_k=None) if x["label"] == "b"]
    assert answers(tmp_path, ["slow plot"], head="b")[0, 1] == pytest.approx(expected, abs=1e-5)


def test_a_transformer_without_a_trained_head_is_refused(save_tiny_transformer, tmp_path):
    save_tiny_transformer(["neg", "pos"], "BertModel")
    with pytest.raises(InputError, match="no trained classification head"):
        answers(tmp_path)


def test_onnx_with_a_tokenizer_beside_it(save_tiny_transformer, tmp_path):
    """The graph adds up a pair of logits for each token."""
    pytest.importorskip("onnxruntime")
    parser = pytest.importorskip("onnx.parser")
    save_tiny_transformer(["POSITIVE", "NEGATIVE"])
    weights = [0] * 5 + list(toy.WEIGHTS.values()) + [0] * len(toy.FILLER)
    graph = parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 11]>
        sums (int64[texts, tokens] input_ids) => (float[texts, 2] logits)
        <float[{len(weights)}, 2] table = {{{", ".join(f"{w}.0, 0.0" for w in weights)}}}> {{
            each = Gather(table, input_ids)
            logits = ReduceSum<axes = [1], keepdims = 0>(each)
        }}""")
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    texts = ["superb", "slow and boring plot"]
    assert answers(tmp_path / "model.onnx", texts) == pytest.approx(toy.Model()(texts)[:, ::-1])


def test_the_real_distilbert(tmp_path):
    pytest.importorskip("transformers")
    rows = [
        ("the story is a delight from the first scene to the last", "positive"),
        ("a tedious film that wastes a fine cast on a flat script", "negative"),
    ]
    settings = TextSettings(attack="reinforcebug", limits="open", budget=40)
    audit = audit_text(rows, tmp_path, settings, model=f"hf:{DISTILBERT}")
    assert audit.labels == ("negative", "positive") and audit.clean_accuracy == 1
    assert audit.attacks["reinforcebug"].succeeded > 0


def test_a_transformers_batch_is_cut_only_where_padding_would_cost_more_than_a_call():
    assert of_like_length([60, 10, 12, 61, 11]) == [[1, 4, 2], [0, 3]]
    assert of_like_length([20, 10]) == [[1, 0]]
