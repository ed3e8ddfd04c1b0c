"""The reward generator: the paper's Algorithm 1, for one candidate."""

from dataclasses import dataclass

from gadfly.text.attacks.arena import Answer, Case
from gadfly.text.transformations.edit import Candidate


def relative_drop(before: float, after: float) -> float:
    """Line 20."""
    return (before - after) / max(before, 1e-12)


def success_reward(
    drop: float, similarity: float, spelling: float, grammar: float, perturbation: float
) -> float:
    """Line 31. The last three are rates a word, and the last is never zero."""
    return (drop + similarity) / (spelling + grammar + perturbation)


@dataclass
class TextState:
    """One text's share of the corpus state and the score state."""

    case: Case
    score: float
    edits: Candidate = ()
    flipped: bool = False

    @classmethod
    def start(cls, case: Case) -> "TextState":
        return cls(case, case.confidence(case.original))

    def reward(self, candidate: Candidate, answer: Answer) -> float:
        """Judge a candidate that passed the quick limits, and keep it if it lowered the score."""
        case, document = self.case, self.case.document
        score, flips = case.confidence(answer), case.margin(answer) < 0
        change = relative_drop(self.score, score)
        if flips and not document.is_grammatical(candidate):
            return 0.0
        if change > 0 or flips:
            self.edits, self.score, self.flipped = candidate, score, flips
        if not flips:
            return change
        return success_reward(
            relative_drop(case.confidence(case.original), score),
            document.similarity(candidate),
            document.spelling_rate(candidate),
            document.grammar_rate(candidate),
            len(candidate) / len(document.words),
        )
