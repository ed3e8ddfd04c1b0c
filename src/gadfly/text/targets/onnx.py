"""An ONNX file that takes texts, or token ids from the `tokenizer.json` beside it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from gadfly.errors import InputError, describe, import_extra
from gadfly.runs.files import file_digest, read_json
from gadfly.text.language.encoder import without_surrogates
from gadfly.text.targets.target import Target

_TOKEN_INPUTS = {
    "input_ids": "ids",
    "attention_mask": "attention_mask",
    "token_type_ids": "type_ids",
}
_MOST_TOKENS = 512
_BATCH = 32
_BESIDE = ("tokenizer.json", "tokenizer_config.json", "config.json")
_STRING = 8  # ONNX's number for the type.


def onnx_files(path: Path) -> list[Path]:
    """All that loading it reads: the graph, its external data, and its tokenizer's files."""
    return _files(path, _read_graph(path))


def _read_graph(path: Path) -> Any:
    onnx = import_extra("onnx", "onnx")
    try:
        return onnx.load(path, load_external_data=False)
    except Exception as error:  # protobuf's errors and the system's share no narrower base.
        raise InputError(f"Cannot load {path}: {describe(error)}") from error


def _parts(message: Any, kind: str) -> Iterator[Any]:
    """Every protobuf message of that kind, however deep in subgraphs and functions."""
    if message.DESCRIPTOR.name == kind:
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type and field.message_type.name != "ValueInfoProto":
            value = getattr(message, field.name)
            if not hasattr(value, "DESCRIPTOR"):
                for each in value:
                    yield from _parts(each, kind)
            elif message.HasField(field.name):
                yield from _parts(value, kind)


def _files(path: Path, model: Any) -> list[Path]:
    entries = (entry for tensor in _parts(model, "TensorProto") for entry in tensor.external_data)
    data = sorted({path.parent / entry.value for entry in entries if entry.key == "location"})
    for file in data:
        if Path(os.path.relpath(file, path.parent)).parts[0] == ".." or not file.is_file():
            raise InputError(f"{path} keeps its weights in {file.name}. Put that file beside it.")
    takes_texts = all(item.type.tensor_type.elem_type == _STRING for item in model.graph.input)
    folder = None if takes_texts else _tokenizer_folder(path)
    beside = [folder / name for name in _BESIDE] if folder else []
    return [path, *data, *filter(Path.exists, beside)]


def _tokenizer_folder(path: Path) -> Path | None:
    places = (path.parent, path.parent.parent)
    return next((at for at in places if (at / "tokenizer.json").exists()), None)


def load_onnx(path: Path) -> Target:
    runtime = import_extra("onnxruntime", "onnx")
    try:
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise InputError(f"Cannot load {path}: {describe(error)}") from error
    inputs = session.get_inputs()
    # scikit-learn's exports give the label first, and the scores after it.
    outputs = [output.name for output in session.get_outputs() if "float" in output.type]
    output = [*outputs, session.get_outputs()[0].name][0]

    if [item.type for item in inputs] == ["tensor(string)"]:
        shape = (-1, 1) if len(inputs[0].shape) == 2 else (-1,)

        def predict(texts: list[str]) -> Any:
            strings = np.array([without_surrogates(text) for text in texts], dtype=object)
            return session.run([output], {inputs[0].name: strings.reshape(shape)})[0]

        return Target(predict, str(path), file_digest(path))

    folders = [at for at in (path.parent, path.parent.parent) if (at / "tokenizer.json").exists()]
    if not folders or any(item.name not in _TOKEN_INPUTS for item in inputs):
        raise InputError(
            f"{path} takes {', '.join(item.name for item in inputs)}, not texts. "
            "Put its tokenizer.json beside it, or call it from a function."
        )
    config = read_json(folders[0] / "config.json") if (folders[0] / "config.json").exists() else {}
    encode = _encoder(folders[0] / "tokenizer.json", config, inputs)
    names = config.get("id2label", {})
    return Target(
        lambda texts: session.run([output], encode(texts))[0],
        str(path),
        file_digest(path),
        labels=tuple(names[number] for number in sorted(names, key=int)),
        answers="logits" if output == "logits" else "auto",
        multi_label=config.get("problem_type") == "multi_label_classification",
        batch_size=_BATCH,
    )


def _encoder(
    path: Path, config: dict[str, Any], inputs: list[Any]
) -> Callable[[list[str]], dict[str, np.ndarray]]:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.enable_truncation(
        min(config.get("max_position_embeddings", _MOST_TOKENS), _MOST_TOKENS)
    )
    tokenizer.enable_padding(pad_id=config.get("pad_token_id") or 0)

    def encode(texts: list[str]) -> dict[str, np.ndarray]:
        encodings = tokenizer.encode_batch([without_surrogates(text) for text in texts])
        return {
            item.name: np.array(
                [getattr(encoding, _TOKEN_INPUTS[item.name]) for encoding in encodings],
                dtype=np.int32 if "int32" in item.type else np.int64,
            )
            for item in inputs
        }

    return encode
