"""TextAttack's DeepWordBug on given texts. Runs in TextAttack's own environment."""

import json
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Predict = Callable[[list[str]], np.ndarray]


def load_model(spec: str) -> Predict:
    """By gadfly's own loaders, so that both tools pay the same for a query."""
    if not spec.startswith("hf:"):
        from gadfly.text.classifiers.store import load_classifier

        return load_classifier(spec)
    from gadfly.models.local.huggingface import load_transformer

    return load_transformer(spec.removeprefix("hf:"), None).predict


def attack_all(model: Predict, texts: list[str], classes: list[int]) -> dict[str, Any]:
    from textattack.attack_recipes import DeepWordBugGao2018
    from textattack.attack_results import SkippedAttackResult, SuccessfulAttackResult
    from textattack.models.wrappers import ModelWrapper

    class Wrapper(ModelWrapper):
        """TextAttack's own wrapper for transformers pads every text to 512 tokens."""

        def __init__(self) -> None:
            self.model = model
            self.seconds = 0.0
            self.queries = 0

        def __call__(self, texts: list[str]) -> np.ndarray:
            started = time.process_time()
            answers = model(texts)
            self.seconds += time.process_time() - started
            self.queries += len(texts)
            return answers

    random.seed(0)
    np.random.seed(0)
    wrapper = Wrapper()
    attack = DeepWordBugGao2018.build(wrapper)
    warm_up = "A charming and often moving journey."
    attack.attack(warm_up, int(model([warm_up]).argmax()))
    wrapper.seconds, wrapper.queries = 0.0, 0

    started = time.process_time()
    results = [attack.attack(text, label) for text, label in zip(texts, classes, strict=True)]
    return {
        "attack_cpu_seconds": time.process_time() - started,
        "model_cpu_seconds": wrapper.seconds,
        "attacked": sum(not isinstance(result, SkippedAttackResult) for result in results),
        "succeeded": sum(isinstance(result, SuccessfulAttackResult) for result in results),
        "queries": wrapper.queries,
    }


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    model = load_model(job["model"])
    # Without this mark, importing TextAttack downloads data that DeepWordBug does not use.
    os.environ["TA_CACHE_DIR"] = str(job_file.parent)
    (job_file.parent / "post_install_check_3").touch()
    print(json.dumps(attack_all(model, job["texts"], job["classes"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
