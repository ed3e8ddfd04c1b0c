"""A model to audit: gadfly text audit DATA --model examples/own_target.py:predict ..."""

import re

PRAISE = {"charming", "excellent", "great", "love", "lovely", "perfect", "superb", "thanks"}
BLAME = {"awful", "boring", "broken", "clumsy", "dreadful", "late", "refund", "terrible"}


def predict(texts: list[str]) -> list[list[float]]:
    """One row for each text, with the classes in sorted order: blame first."""
    rows = []
    for text in texts:
        words = re.findall(r"\w+", text.lower())
        good, bad = (0.5 + sum(word in side for word in words) for side in (PRAISE, BLAME))
        rows.append([bad / (good + bad), good / (good + bad)])
    return rows
