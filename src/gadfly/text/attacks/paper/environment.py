"""The environment and its actuator. One episode covers the whole corpus."""

from collections.abc import Sequence

from gadfly.text.attacks.arena import AttackContext, Case
from gadfly.text.attacks.paper.actions import Action, WordState
from gadfly.text.attacks.paper.reward import TextState
from gadfly.text.attacks.paper.words import Places
from gadfly.text.transformations.edit import apply_edits


class Episode:
    def __init__(
        self,
        cases: Sequence[Case],
        places: dict[str, Places],
        actions: Sequence[Action],
        context: AttackContext,
        phi: float,
    ) -> None:
        self.words = WordState(actions)
        self.texts = [TextState.start(case) for case in cases]
        self._places = places
        self._actions = actions
        self._context = context
        self._phi = phi

    @property
    def success_rate(self) -> float:
        return sum(text.flipped for text in self.texts) / len(self.texts)

    @property
    def is_over(self) -> bool:
        return self.success_rate >= self._phi or not self.words.mask.any()

    def step(self, index: int) -> float:
        """Edit one word in every text that has not flipped. The reward is the mean over them."""
        action = self._actions[index]
        self.words.take(index)
        selected = [
            (text, action.added_to(text.edits, text.case.document, positions))
            for holder, positions in self._places[action.word].items()
            if not (text := self.texts[holder]).flipped
        ]
        passed = [(text, candidate) for text, candidate in selected if candidate]
        answers = self._context.ask([apply_edits(text.case.row.text, c) for text, c in passed])
        rewards = (
            text.reward(c, answer) for (text, c), answer in zip(passed, answers, strict=True)
        )
        return sum(rewards) / max(len(selected), 1)
