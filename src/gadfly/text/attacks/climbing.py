"""The parts that the per-text searches share: ranking by deletion, and keeping what helps."""

from collections.abc import Generator, Iterable, Sequence

from gadfly.text.attacks.arena import Answer, Case
from gadfly.text.attacks.attack import Search
from gadfly.text.edits.edit import Candidate, Edit, Kind
from gadfly.text.limits.document import Document


def deletion(document: Document, positions: Iterable[int]) -> Candidate:
    return tuple(document.edit(position, "", "deletion", Kind.PROBE) for position in positions)


def rank_by_deletion(
    case: Case, positions: Sequence[int]
) -> Generator[Iterable[Candidate], list[Answer], list[int]]:
    """The words whose loss hurts the model most, first. One query a word."""
    answers = yield (deletion(case.document, [position]) for position in positions)
    margins = dict(zip(positions, map(case.margin, answers), strict=True))
    return sorted(positions, key=margins.__getitem__)


class Climb:
    """A growing set of edits, each kept because it lowered the margin."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._margin = case.margin(case.original)
        self.edits: Candidate = ()

    @property
    def is_full(self) -> bool:
        return len(self.edits) >= self._case.document.most_edits

    def keep_best(self, offers: Iterable[Edit]) -> Search:
        """Ask about each offer that fits beside the kept edits."""
        document = self._case.document
        candidates = [edits for edit in offers if document.fits(edits := (*self.edits, edit))]
        if not candidates:
            return
        answered = zip((yield candidates), candidates, strict=True)
        for answer, candidate in sorted(answered, key=lambda pair: self._case.margin(pair[0])):
            margin = self._case.margin(answer)
            # A bare label cannot show that an edit helped, so it gets the benefit of the doubt.
            helps = margin < self._margin or (answer.is_bare and margin == self._margin)
            if helps and margin >= 0 and document.is_grammatical(candidate):
                self._margin, self.edits = margin, candidate
                return
