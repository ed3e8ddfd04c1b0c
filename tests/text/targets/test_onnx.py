"""ONNX files. Their exports from scikit-learn and transformers are tested beside the originals."""

import numpy as np
import pytest
import toy
from tokenizers import Tokenizer, models, pre_tokenizers

from gadfly import InputError
from gadfly.text.targets.onnx import onnx_files

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

WORDS = ["[PAD]", "[UNK]", *toy.WEIGHTS]


def save_sums(folder, shape="texts, tokens", scale=1, **saving):
    """The graph adds up a pair of logits for each token."""
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 11]>
        sums (int64[{shape}] input_ids) => (float[{shape.split(",")[0]}, 2] logits) {{
            each = Gather(table, input_ids)
            logits = ReduceSum<axes = [1], keepdims = 0>(each)
        }}""")
    table = np.array([[0, scale * toy.WEIGHTS.get(word, 0)] for word in WORDS], dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, folder / "model.onnx", **saving)
    return folder / "model.onnx"


def test_the_files_include_external_data_and_the_tokenizer(tmp_path):
    path = save_sums(tmp_path, save_as_external_data=True, location="w.data", size_threshold=0)
    (tmp_path / "notes.txt").write_text("not loaded")
    assert [file.name for file in onnx_files(path)] == ["model.onnx", "w.data", "tokenizer.json"]
    (tmp_path / "w.data").unlink()
    with pytest.raises(InputError, match=r"w\.data"):
        onnx_files(path)
