"""A transformers classifier, by its name on the Hugging Face Hub or from a folder."""

from pathlib import Path

import numpy as np

from gadfly.errors import InputError, describe, import_extra
from gadfly.runs.files import file_digest
from gadfly.text.language.encoder import without_surrogates
from gadfly.text.targets.target import Target

_BATCH = 32
_USUAL_TOKENS = 512
# What a tokenizer reports when it was saved without a limit.
_NO_LIMIT = 10**9
# On a CPU, padding costs as much as text, and one more call about as much as this many tokens.
_TOKENS_A_CALL = 32


def of_like_length(lengths: list[int]) -> list[list[int]]:
    """Indices in groups, each of which is padded by no more than a further call would cost."""
    groups: list[list[int]] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not groups or len(groups[-1]) * lengths[index] - tokens > _TOKENS_A_CALL:
            groups.append([])
            tokens = 0
        groups[-1].append(index)
        tokens += lengths[index]
    return groups


def load_transformer(name: str, batch_size: int | None) -> Target:
    torch = import_extra("torch", "transformers")
    transformers = import_extra("transformers", "transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        network, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot load the transformer {name}: {describe(error)}") from error
    if loading["missing_keys"]:
        raise InputError(
            f"{name} has no trained classification head, so its answers would be random. "
            "Give a model that was fine-tuned to classify."
        )
    network, config = (
        network.to("cuda" if torch.cuda.is_available() else "cpu").eval(),
        network.config,
    )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
        config.pad_token_id = tokenizer.pad_token_id
    longest = (
        tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else _USUAL_TOKENS
    )
    longest = min(longest, getattr(config, "max_position_embeddings", longest))

    def score(texts: list[str]) -> np.ndarray:
        inputs = tokenizer(
            texts, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        with torch.inference_mode():
            return network(**inputs.to(network.device)).logits.double().cpu().numpy()

    def predict(texts: list[str]) -> np.ndarray:
        texts = list(map(without_surrogates, texts))
        if network.device.type != "cpu":
            return score(texts)
        tokens = tokenizer(texts, truncation=True, max_length=longest)["input_ids"]
        logits = np.empty((len(texts), config.num_labels))
        for group in of_like_length(list(map(len, tokens))):
            logits[group] = score([texts[index] for index in group])
        return logits

    files = sorted(Path(name).glob("*.safetensors")) + sorted(Path(name).glob("*.bin"))
    version = "".join(map(file_digest, files)) or getattr(config, "_commit_hash", None) or name
    labels = tuple(str(config.id2label[number]) for number in range(config.num_labels))
    return Target(
        predict,
        f"hf:{name}",
        version,
        labels=labels if len(labels) > 1 else (),
        answers="logits",
        multi_label=config.problem_type == "multi_label_classification" and len(labels) > 1,
        batch_size=batch_size or _BATCH,
    )
