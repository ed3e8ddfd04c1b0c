"""What a check returns, and the share of a scan's false alarms that each check may spend."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Standing = Literal["accused", "doubt", "difference"]
"""An accusation flags votes, a doubt forbids a clean verdict, and a difference does neither."""

SHARES = {
    "vendor's agreement": 0.22,
    "vendor against all": 0.02,
    "vendor's taste": 0.1,
    "vendor's phrase": 0.03,
    "annotator against all": 0.3,
    "annotator's taste": 0.03,
    "phrase in answers": 0.13,
    "sentence or name in answers": 0.12,
    "phrase in prompts": 0.05,
}
TELLING = 2.0
"""A z-score that is enough to confirm a lead or to raise a doubt, but never to accuse."""


@dataclass(frozen=True)
class Lead:
    """Something odd about some votes."""

    signal: str
    """This is agreement, careless, length, side, model, phrase or trigger."""
    standing: Standing
    reason: str
    votes: np.ndarray
    """Whether each of the judge's votes is concerned."""
    sources: list[str] = field(default_factory=list)
    phrase: str | None = None
    undecided: bool = False
    """Whether two sources contradict each other, and nothing shows which of them is right."""
