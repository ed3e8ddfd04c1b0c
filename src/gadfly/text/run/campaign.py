"""Attack the test texts in waves, and write each result as it arrives."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gadfly.errors import InputError
from gadfly.runs.files import JsonLines, read_json, write_json
from gadfly.runs.progress import Advance, Progress
from gadfly.runs.seeds import keyed_rng
from gadfly.text.attacks.arena import Arena, Case
from gadfly.text.attacks.attack import Attack
from gadfly.text.attacks.harness import AskAgain, run_searches
from gadfly.text.corpus.corpus import Row
from gadfly.text.run.examples import EXAMPLES_FILE, Example, example_of, skipped_example

_WAVE = 1024
_SECONDS_FILE = "seconds.json"


def read_examples(folder: Path) -> list[Example]:
    try:
        return [Example.from_record(record) for record in JsonLines(folder / EXAMPLES_FILE)]
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{folder / EXAMPLES_FILE} has a line without its fields. Restore or delete that line."
        ) from error


@dataclass(frozen=True)
class Evidence:
    examples: list[Example]
    budget: int
    """Below the setting if the cap on queries could not pay for one text."""
    cut_short: bool
    """Whether the cap ended the run."""
    seconds: dict[str, float]


class Campaign:
    def __init__(
        self, attacks: dict[str, Attack], arena: Arena, ask_again: AskAgain, out: Path
    ) -> None:
        self._attacks = attacks
        self._arena = arena
        self._ask_again = ask_again
        self._settings = arena.settings
        self._log = JsonLines(out / EXAMPLES_FILE)
        self._done = {(example.attack, example.row): example for example in read_examples(out)}
        self._seconds_path = out / _SECONDS_FILE
        known = read_json(self._seconds_path) if self._seconds_path.exists() else {}
        self._seconds: dict[str, float] = dict.fromkeys(attacks, 0.0) | known

    def run(self, rows: list[Row], allowance: float, progress: Progress) -> Evidence:
        """A wave starts only if `allowance` covers its worst case, so no text is cut off."""
        count, most = len(self._attacks), self._settings.max_texts
        wanted = len(rows) if most is None else min(most, len(rows))
        budget = int(max(min(self._settings.budget, (allowance - 1) / count - 1), 0))
        # The original, then for each attack its queries and one confirmation.
        worst_case = 1 + count * (budget + bool(budget))
        with progress("Attacking", wanted * count) as advance:
            while size := int(min(_WAVE, wanted, len(rows), allowance / worst_case)):
                wave, rows = rows[:size], rows[size:]
                cases = self._open(wave)
                allowance -= size
                wanted -= len(cases)
                for name in self._attacks:
                    self._attack(name, cases, budget, advance)
                    allowance -= sum(self._done[name, case.row.number].cost for case in cases)
                advance(0 if most else (size - len(cases)) * count)

        order = {name: index for index, name in enumerate(self._attacks)}
        examples = sorted(self._done.values(), key=lambda e: (order[e.attack], e.row))
        self._log.rewrite(example.to_record() for example in examples)
        return Evidence(examples, budget, bool(wanted and rows), self._seconds)

    def _open(self, wave: list[Row]) -> list[Case]:
        """The texts that the model gets right. The others are recorded as skipped."""
        arena = self._arena
        scored = [item for item in arena.score(wave) if arena.concerns(item.row)]
        self._record(
            skipped_example(name, item, arena.decision.labels)
            for item in scored
            for name in self._attacks
            if not arena.is_correct(item) and (name, item.row.number) not in self._done
        )
        return [arena.case(item) for item in scored if arena.is_correct(item)]

    def _attack(self, name: str, cases: list[Case], budget: int, advance: Advance) -> None:
        waiting = [case for case in cases if (name, case.row.number) not in self._done]
        advance(len(cases) - len(waiting))
        if not waiting:
            return
        attack, seed = self._attacks[name], self._settings.seed
        searches = (
            (case, attack.attack(case, keyed_rng(seed, name, case.row.number))) for case in waiting
        )
        started = time.perf_counter()
        for outcome in run_searches(searches, self._arena, budget, self._ask_again):
            self._record([example_of(name, outcome, self._arena.decision.labels)])
            advance(1)
        self._seconds[name] += time.perf_counter() - started
        write_json(self._seconds_path, self._seconds)

    def _record(self, examples: Iterable[Example]) -> None:
        new = {(example.attack, example.row): example for example in examples}
        self._log.extend(example.to_record() for example in new.values())
        self._done |= new
