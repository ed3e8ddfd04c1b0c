"""Take out of each success the edits that its flip does not need."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gadfly.text.attacks.base import AttackContext
from gadfly.text.attacks.harness import AskAgain, Outcome
from gadfly.text.transformations.edit import ADDED, Candidate, apply_edits


def prune(
    wins: Sequence[Outcome], context: AttackContext, budget: int, ask_again: AskAgain
) -> list[bool]:
    """Drop the edits that each success does not need, with what is left of its budget.

    A shorter success is taken only if it also holds when the model is asked again. Returns, for
    each success, whether it is now known to need every edit that it has.
    """
    prunings = active = [_Pruning(win, budget, context.confirmations) for win in wins]
    while asked := {each: edits for each in active if (edits := next(each.questions, None))}:
        texts = [each.text_with(edits) for each, edits in asked.items()]
        answers = context.ask(
            [(each.win.case, text) for each, text in zip(asked, texts, strict=True)]
        )
        for (each, edits), text, answer in zip(asked.items(), texts, answers, strict=True):
            each.win.history[text] = (edits, answer)
        active = list(asked)

    shorter = [each for each in prunings if each.kept != each.win.success]
    texts = [each.text_with(each.kept) for each in shorter]
    flagged = context.flags(texts) if context.flags and texts else [False] * len(texts)
    second = context.ask(
        [(each.win.case, each.text_with(each.kept)) for each in shorter], ask_again
    )
    for each, answer, is_flagged in zip(shorter, second, flagged, strict=True):
        if each.win.case.margin(answer) < 0 and not is_flagged:
            each.win.success = each.kept
        else:
            each.win.unconfirmed += 1
    return [each.is_finished and each.kept == each.win.success for each in prunings]


class _Pruning:
    def __init__(self, win: Outcome, budget: int, confirmations: int) -> None:
        self.win = win
        self.kept: Candidate = win.success or ()
        self.is_finished = False
        # Enough is held back to confirm the result.
        self.questions = self._ask_within(budget - confirmations * (win.failed_flips + 1))

    def text_with(self, edits: Candidate) -> str:
        return apply_edits(self.win.case.row.text, edits)

    def _ask_within(self, budget: int) -> Iterator[Candidate]:
        """Yield the shorter candidates whose answers are not known, and keep those that flip."""
        case, history = self.win.case, self.win.history
        for fewer in self._shorter() if self.win.queries <= budget else ():
            if not fewer or not case.document.fits(fewer):
                continue
            if (text := self.text_with(fewer)) not in history:
                if self.win.queries >= budget:
                    return
                yield fewer
            if case.margin(history[text][1]) < 0 and case.document.admits(fewer):
                self.kept = fewer
        self.is_finished = self.win.queries <= budget

    def _shorter(self) -> Iterator[Candidate]:
        """Yield parts of the edits that are kept so far, from whole operations to single edits."""
        all_edits, uses = self.kept, Counter(edit.operation for edit in self.kept)
        added = [edit.operation for edit in all_edits if edit.kind in ADDED]
        # Added text, or the main disguise, often does the whole job alone.
        for operation in [*added, *(name for name, _ in uses.most_common(1))]:
            if self.kept == all_edits:
                yield tuple(edit for edit in all_edits if edit.operation == operation)
        size = len(self.kept) // 2
        while size:
            before = end = len(self.kept)
            # From the end, where the attacks put the edits that they expect least of.
            while end > 0:
                start = max(end - size, 0)
                yield self.kept[:start] + self.kept[end:]
                end = start
            # Losing one edit can make another needless, so single edits are tried until none goes.
            size = max(size // 2, int(size > 1 or len(self.kept) < before))
