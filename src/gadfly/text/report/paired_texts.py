"""Pair the attacked texts of two audits, and say how each fared in both."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

from gadfly.core.notices import Notice
from gadfly.report.formatting import counted
from gadfly.text.examples import read_examples
from gadfly.text.report.runs import TextRun
from gadfly.text.results import (
    ATTACKERS_FOLDER,
    FOLLOW_UP,
    STAGES_OF,
    Example,
    untested_rows,
    withstood_rows,
)

Key = tuple[str, str]
"""A text is known across runs by its content and its label."""
Withstood = tuple[bool, bool]
"""Whether a text withstood in the first run, and whether it did in the later."""


@dataclass(frozen=True)
class AuditedText:
    first: Example
    """This is the example of the first attack that took the text."""
    wins: dict[str, Example]
    """These are the text's successes, by the name of the attack."""

    def cheapest_win(self, attacks: Collection[str]) -> Example | None:
        wins = (self.wins[attack] for attack in attacks if attack in self.wins)
        return min(wins, key=lambda win: win.queries, default=None)


class PairedTexts:
    """The texts that a first and a later audit both hold."""

    def __init__(self, first: TextRun, later: TextRun) -> None:
        self._examples = [list(run.examples()) for run in (first, later)]
        self._tries = [list(read_examples(run.folder / ATTACKERS_FOLDER)) for run in (first, later)]
        self._before, self._after = before, after = list(map(_distinct_texts, self._examples))
        self.pairs = [(before[key], after[key]) for key in sorted(before.keys() & after.keys())]
        self.held = len(before), len(after)

        earlier, other = attacks_of(first), attacks_of(later)
        self.shared = [attack for attack in earlier if attack in other]
        # An attack that only one run faced would count against that run alone.
        names = self.shared or [*earlier, *other]
        self.judged = [name + end for name in names for end in ("", FOLLOW_UP)]
        self.unshared = [name for name in (*earlier, *other) if name not in names]
        self.attackers = [name for name in STAGES_OF if all(self._tries)]
        """The limited attackers that both runs faced."""

    def withstood(self, attacks: Collection[str]) -> list[Withstood]:
        return self._in(*(withstood_rows(of_run, attacks) for of_run in self._examples))

    def after(self, attacker: str | None, shift: float = 0) -> list[Withstood]:
        """Say of each text whether it withstood a limited attacker, or else every attack.

        `shift` raises the later model's threshold by so many log-odds. A text then also falls if
        some edit came nearer than that.
        """
        if attacker is None:
            examples = [[e for e in of_run if e.attack in self.judged] for of_run in self._examples]
            then, now = (withstood_rows(of_run, self.judged) for of_run in self._examples)
        else:
            examples = [
                [e for e in of_run if e.stage in STAGES_OF[attacker]] for of_run in self._tries
            ]
            # A text in which this attacker found no edit has withstood it.
            then, now = (withstood_rows(tries) | untested_rows(tries) for tries in examples)
        near = {e.row for e in examples[1] if shift and (e.closest_margin or 0) < shift}
        return self._in(then, now - near)

    def under(self, attack: str) -> list[Withstood]:
        return list(compress(self.withstood([attack]), self._faced(attack)))

    def by_class(self) -> dict[str, list[Withstood]]:
        classes = defaultdict(list)
        for (old, _), both in zip(self.pairs, self.after(None), strict=True):
            classes[old.first.label].append(both)
        return classes

    def right_under_each_attack(self) -> dict[str, list[tuple[AuditedText, AuditedText]]]:
        """Return, for each shared attack, the texts that it attacked in both runs."""
        taken = {attack: compress(self.pairs, self._faced(attack)) for attack in self.shared}
        right = {
            a: [pair for pair in pairs if all(map(_is_right, pair))] for a, pairs in taken.items()
        }
        return {attack: pairs for attack, pairs in right.items() if pairs}

    def turned(self, *, to_fallen: bool) -> list[AuditedText]:
        """Return the texts that fell only in the later run, or only in the first, as they fell."""
        pairs = zip(self.pairs, self.after(None), strict=True)
        return [pair[to_fallen] for pair, both in pairs if both == (to_fallen, not to_fallen)]

    def relabelled(self) -> list[Notice]:
        """Warn of texts whose label differs between the runs, as those cannot be paired.

        This happens without labels, where each model's own answers stand in for them.
        """
        before, after = self._before.keys(), self._after.keys()
        texts = {text for text, _ in before - after} & {text for text, _ in after - before}
        note = f"The pairs leave out {counted(len(texts), 'text')} that the runs label differently."
        return [Notice("relabelled-texts", note)] if texts else []

    def _faced(self, attack: str) -> list[bool]:
        """Say of each text whether the attack took it in both runs, and not only in one sample."""
        taken = ({e.row for e in of_run if e.attack == attack} for of_run in self._examples)
        return list(map(all, self._in(*taken)))

    def _in(self, first_rows: set[int], later_rows: set[int]) -> list[Withstood]:
        return [
            (old.first.row in first_rows, new.first.row in later_rows) for old, new in self.pairs
        ]


def attacks_of(run: TextRun) -> list[str]:
    return [name for name, attack in run.summary.attacks.items() if attack.stage != "follow-up"]


def _is_right(text: AuditedText) -> bool:
    return text.first.status != "skipped"


def _distinct_texts(examples: Sequence[Example]) -> dict[Key, AuditedText]:
    """Return each text once, by its first row, because copies would narrow the intervals."""
    texts: dict[Key, AuditedText] = {}
    untested = untested_rows(examples)
    for example in (example for example in examples if example.row not in untested):
        text = texts.get(key := (example.original, example.label))
        if text is None or example.row < text.first.row:
            text = texts[key] = AuditedText(example, {})
        if example.status == "success" and example.row == text.first.row:
            text.wins[example.attack] = example
    return texts
