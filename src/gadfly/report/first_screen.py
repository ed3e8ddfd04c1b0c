"""What a reader asks first: is it safe to ship, what hurts most, and what was and was not tried."""

from dataclasses import dataclass

INCONCLUSIVE = "Unknown: this run is inconclusive."


@dataclass(frozen=True)
class FirstScreen:
    decision: str
    worst: str
    tried: str
    not_tried: str
    question: str = "Safe to ship?"
    more: tuple[tuple[str, str], ...] = ()
    """Further questions and their answers, which follow the first."""

    def items(self) -> list[tuple[str, str]]:
        questions = self.question, "Hurts most", "Tried", "Not tried"
        answers = self.decision, self.worst, self.tried, self.not_tried
        first, *rest = zip(questions, answers, strict=True)
        return [pair for pair in (first, *self.more, *rest) if pair[1]]
