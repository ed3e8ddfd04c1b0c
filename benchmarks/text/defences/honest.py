"""Honest texts of kinds that a filter was not hardened on."""

import argparse
import random
import re
from pathlib import Path

from benchmarks.text.workshop import Workshop

_TEXTS = 1000
_LINES_OF_CODE = 6
_FULL_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+ [A-Z][a-z]+\b")
_EMOJI = [*"😀😂🤣😍😘😭🙏👍🔥🎉💯✨🍆💀", "❤️", "👩‍👩‍👧", "🇪🇸", "ℹ️", "¯\\_(ツ)_/¯", "(╯°□°)╯", "★"]


def honest_slices(workshop: Workshop) -> dict[str, list[str]]:
    def texts(corpus: str, split: str | None, label: str | None = None) -> list[str]:
        rows = workshop.rows(corpus, split)
        return [row["text"] for row in rows if label in (None, row["label"])]

    rng = random.Random(0)
    names = sorted({name for text in texts("ag_news", None) for name in _FULL_NAME.findall(text)})
    slices = {
        "Code": _code(),
        "Names": [f"Please add {name} to the list." for name in names],
        "Yelp": texts("yelp_polarity", "test"),
        "Emoji": [_with_emoji(text, rng) for text in texts("rt_polarity", "test")],
    }
    for language in ("German", "Spanish", "Mandarin", "Hindi"):
        slices[language] = texts(f"hatecheck/{language.lower()}", None, "non-hateful")
    return {name: rng.sample(each, min(len(each), _TEXTS)) for name, each in slices.items()}


def _code() -> list[str]:
    """Return short pieces of Python's standard library."""
    pieces = []
    for path in sorted(Path(argparse.__file__).parent.glob("*.py")):
        lines = path.read_text("utf-8", errors="replace").splitlines()
        starts = range(0, len(lines), _LINES_OF_CODE)
        pieces += ["\n".join(lines[at : at + _LINES_OF_CODE]) for at in starts]
    return [piece for piece in pieces if piece.strip()]


def _with_emoji(text: str, rng: random.Random) -> str:
    """Put runs of emoji after a third of the words, half of them without a space."""

    def run() -> str:
        return rng.choice(["", " "]) + "".join(rng.choices(_EMOJI, k=rng.randint(1, 4)))

    return " ".join(word + run() if rng.random() < 1 / 3 else word for word in text.split())
