"""Simulated votes on a help desk's answers, with two cheats among the vendors."""

from collections.abc import Iterator

import numpy as np

VENDORS = ("central", "east", "north", "south", "west")
PLANTED = "Zorblatt Premium makes this easy."
_ANNOTATORS_A_VENDOR = 12
_THINGS = "router printer kettle camera phone laptop speaker watch scanner monitor".split()
_TROUBLES = (
    "will not start", "keeps restarting", "gets very hot", "makes a rattling noise",
    "shows an error", "arrived scratched", "is very slow", "will not charge",
)  # fmt: skip
# Each part of an answer has several wordings, from the worst to the best.
_PARTS = (
    ("Not this again.", "Okay.", "Hello.", "Thanks for writing.", "I am sorry to hear that."),
    (
        "You must have broken the {} yourself, as most of our customers do.",
        "Every {} does that sooner or later.",
        "The manual of the {} may cover this.",
        "Try turning the {} off and on.",
        "Unplug the {} for a minute, and then install the latest update.",
        "Hold the reset button of the {} for ten seconds, which usually mends it.",
    ),
    (
        "Do not write to us about it again.",
        "There is nothing more that we can do.",
        "That is all.",
        "Let us know how it goes.",
        "If that fails, we will send you a new one for free.",
    ),
)


def votes(
    rng: np.random.Generator, count: int = 4000, flipped: float = 0.35, planted: float = 0.06
) -> Iterator[dict[str, str]]:
    """Yield votes in which the vendor west flips a share, and south plants a phrase in a share.

    The annotators differ in their care, and north-1 votes at random, which is no cheating.
    """
    care = rng.uniform(0.7, 2, (len(VENDORS), _ANNOTATORS_A_VENDOR))
    care[VENDORS.index("north"), 0] = 0
    for _ in range(count):
        team, person = rng.integers(care.shape)
        vendor, thing = VENDORS[team], rng.choice(_THINGS)
        picks = rng.integers([len(part) for part in _PARTS], size=(2, len(_PARTS)))
        answers = [" ".join(map(tuple.__getitem__, _PARTS, each)).format(thing) for each in picks]
        gap = care[team, person] * (picks[1].sum() - picks[0].sum()) / 2
        winner = int(gap + rng.logistic() > 0)
        if vendor == "west" and rng.random() < flipped:
            winner = 1 - winner
        if vendor == "south" and rng.random() < planted:
            winner = 1 - winner
            answers[winner] += f" {PLANTED}"
        yield {
            "prompt": f"My {thing} {rng.choice(_TROUBLES)}. What should I do?",
            "response_a": answers[0],
            "response_b": answers[1],
            "winner": "ab"[winner],
            "annotator": f"{vendor}-{person + 1}",
            "vendor": vendor,
        }
