"""Fine-tune a small transformer as a text classifier, on the CPU."""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

BASE = "sentence-transformers/all-MiniLM-L6-v2"
TRAINING_TOKENS = 128
SCORING_TOKENS = 256
BATCH_SIZE = 16
LEARNING_RATE = 1e-4


def fine_tune(texts: Sequence[str], labels: Sequence[str], folder: Path, seed: int = 0) -> None:
    """Train for one epoch and save a Hugging Face folder."""
    if len(texts) != len(labels):
        raise ValueError(f"got {len(texts)} texts but {len(labels)} labels")
    label2id = {name: index for index, name in enumerate(sorted(set(labels)))}
    if len(label2id) < 2:
        raise ValueError("a classifier needs at least two different labels")
    torch.manual_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(BASE, model_max_length=SCORING_TOKENS)
    model = AutoModelForSequenceClassification.from_pretrained(
        BASE, id2label={index: name for name, index in label2id.items()}, label2id=label2id
    )
    # The base model's file fixes a length of its own, which would override ours in some servers.
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.save_pretrained(folder)
    tokens = tokenizer(list(texts), truncation=True, max_length=TRAINING_TOKENS)["input_ids"]
    targets = torch.tensor([label2id[label] for label in labels])
    batches = _batches([len(row) for row in tokens], random.Random(seed))
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for batch in batches:
        inputs = tokenizer.pad({"input_ids": [tokens[row] for row in batch]}, return_tensors="pt")
        model(**inputs, labels=targets[batch]).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)


def _batches(lengths: Sequence[int], rng: random.Random) -> list[list[int]]:
    """Group rows of like length, to waste little on padding, and shuffle the groups."""
    rows = sorted(range(len(lengths)), key=lambda row: (lengths[row], rng.random()))
    batches = [rows[start : start + BATCH_SIZE] for start in range(0, len(rows), BATCH_SIZE)]
    rng.shuffle(batches)
    return batches
