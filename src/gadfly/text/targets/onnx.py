"""An ONNX file that takes texts, or token ids from the `tokenizer.json` beside it."""

from collections.abc import Callable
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
