"""Attack the test texts in windows, and write each result as it arrives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gadfly.io.files import JsonLines, read_json, write_json
from gadfly.io.run_folder import read_examples
from gadfly.jobs.progress import Advance, Progress
from gadfly.schema.text_results import EXAMPLES_FILE, Example
from gadfly.text.attacks.base import Attack, AttackContext, Scored
from gadfly.text.attacks.harness import AskAgain
from gadfly.text.data.corpus import Row
from gadfly.text.runner.chunk import Chunk, ChunkContext, Result, share_out, skipped_example
from gadfly.text.runner.worker_pool import WorkerPool

_WINDOW = 4096
_SECONDS_FILE = "seconds.json"


@dataclass(frozen=True)
class Findings:
    examples: list[Example]
    budget: int
    """Below the setting if the cap on queries could not pay for one text."""
    cut_short: bool
    """Whether the cap ended the run."""
    seconds: dict[str, float]
    allowance: float
    """The queries that the cap still leaves."""


class Runner:
    def __init__(
        self, attacks: dict[str, Attack], context: AttackContext, ask_again: AskAgain, out: Path
    ) -> None:
        self._attacks = attacks
        self._context = context
        self._ask_again = ask_again
        self._settings = context.settings
        self._log = JsonLines(out / EXAMPLES_FILE)
        self._done = {(example.attack, example.row): example for example in read_examples(out)}
        self._seconds_path = out / _SECONDS_FILE
        known = read_json(self._seconds_path) if self._seconds_path.exists() else {}
        self._seconds: dict[str, float] = dict.fromkeys(attacks, 0.0) | known

    def run(
        self, rows: list[Row], allowance: float, progress: Progress, title: str = "Attacking"
    ) -> Findings:
        """A window starts only if `allowance` covers its worst case, so no text is cut off."""
        count, most = len(self._attacks), self._settings.max_texts
        wanted = len(rows) if most is None else min(most, len(rows))
        budget = int(max(min(self._settings.budget, (allowance - 1) / count - 1), 0))
        # The original, then for each attack its queries and one confirmation.
        worst_case = 1 + count * (budget + bool(budget))
        shared = ChunkContext(self._attacks, self._context, self._ask_again)
        with (
            progress(title, wanted * count) as advance,
            WorkerPool(shared, partial(self._take, advance)) as pool,
        ):
            while (size := int(min(_WINDOW, wanted, len(rows), allowance / worst_case))) > 0:
                window, rows = rows[:size], rows[size:]
                texts = self._open(window)
                pool.run(self._chunks(texts, budget, advance))
                allowance -= size + sum(self._cost(key, budget) for key in self._keys(texts))
                wanted -= len(texts)
                advance(0 if most else (size - len(texts)) * count)

        order = {name: index for index, name in enumerate(self._attacks)}
        examples = sorted(self._done.values(), key=lambda e: (order[e.attack], e.row))
        self._log.rewrite(example.to_record() for example in examples)
        return Findings(examples, budget, bool(wanted and rows), self._seconds, allowance)

    def _open(self, window: list[Row]) -> list[Scored]:
        """The texts that the model gets right. The others are recorded as skipped."""
        context = self._context
        scored = [item for item in context.score(window) if context.concerns(item.row)]
        self._record(
            skipped_example(name, item, context.decision.labels)
            for item in scored
            for name in self._attacks
            if not context.is_correct(item) and (name, item.row.number) not in self._done
        )
        return list(filter(context.is_correct, scored))

    def _chunks(self, texts: list[Scored], budget: int, advance: Advance) -> Iterator[Chunk]:
        for share in share_out(texts):
            done = frozenset(key for key in self._keys(share) if key in self._done)
            advance(len(done))
            if len(done) < len(share) * len(self._attacks):
                yield Chunk(share, budget, done)

    def _take(self, advance: Advance, result: Result) -> None:
        if isinstance(result, Example):
            self._record([result])
            advance(1)
        else:
            self._seconds[result.attack] += result.seconds
            write_json(self._seconds_path, self._seconds)

    def _cost(self, key: tuple[str, int], budget: int) -> int:
        """At most. A pruned success is confirmed a second time, out of its budget."""
        example = self._done[key]
        is_pruned = self._settings.prune and example.status == "success"
        return example.cost + (is_pruned and example.cost <= budget)

    def _keys(self, texts: list[Scored]) -> list[tuple[str, int]]:
        return [(name, item.row.number) for name in self._attacks for item in texts]

    def _record(self, examples: Iterable[Example]) -> None:
        new = {(example.attack, example.row): example for example in examples}
        self._log.extend(example.to_record() for example in new.values())
        self._done |= new
