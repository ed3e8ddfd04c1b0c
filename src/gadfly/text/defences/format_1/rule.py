"""What a folder of format 1 does with a text."""

from dataclasses import dataclass
from math import inf

import numpy as np

from gadfly.text.defences.evidence import Ask
from gadfly.text.defences.format_1.guard import Format1Guard
from gadfly.text.defences.guard import corrected
from gadfly.text.defences.rule import FOR_A_DISGUISE, FOR_A_TYPO
from gadfly.text.defences.serving import Ruling
from gadfly.text.targets.decision import Decision


@dataclass(frozen=True)
class Format1Defences:
    guard: Format1Guard | None
    alarm: float = inf
    harmful = None
    audits_its_flag = False

    @property
    def names(self) -> tuple[str, ...]:
        return ("guard",) if self.guard else ()

    @property
    def has_flag(self) -> bool:
        return self.guard is not None

    def probabilities(self, texts: list[str], ask: Ask, decision: Decision) -> np.ndarray:
        return ask([*map(self.guard.restore, texts)] if self.guard else texts)

    def outcome(self, texts: list[str], ask: Ask, decision: Decision) -> Ruling:
        corrections = [self.guard.corrections(text) if self.guard else [] for text in texts]
        restored = [*map(corrected, texts, corrections)]
        answers, scores = ask(restored), np.zeros(len(texts))
        changed = [at for at, own in enumerate(corrections) if own]
        moves = np.abs(ask([texts[at] for at in changed]) - answers[changed]).sum(axis=1) / 2
        scores[changed] = moves + [
            sum(FOR_A_DISGUISE if each.disguised else FOR_A_TYPO for each in corrections[at])
            for at in changed
        ]
        return Ruling(answers, restored, scores, scores > self.alarm)
