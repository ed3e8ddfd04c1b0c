"""DistilBERT, tuned on SST-2, as a --model. Needs torch and transformers."""

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

_NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_BATCH = 16
_tokenizer = AutoTokenizer.from_pretrained(_NAME)
_network = AutoModelForSequenceClassification.from_pretrained(_NAME).eval()


@torch.inference_mode()
def predict(texts: list[str]) -> np.ndarray:
    """Negative, then positive."""
    batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
    encoded = (_tokenizer(b, padding=True, truncation=True, return_tensors="pt") for b in batches)
    return torch.cat([_network(**inputs).logits for inputs in encoded]).double().softmax(-1).numpy()
