"""Run one stage's attacks on texts, as far as the ledger pays for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gadfly.jobs.progress import Advance
from gadfly.text.attacks.base import Scored, Wins
from gadfly.text.results import Example, Stage
from gadfly.text.runner.chunk import Chunk, ChunkContext, Result, share_out, skipped_example
from gadfly.text.runner.example_log import ExampleLog
from gadfly.text.runner.ledger import Ledger
from gadfly.text.runner.worker_pool import WorkerPool

_WINDOW = 4096
_LEAST_STEP = 3


class Runner:
    """A stage's attacks, with the worker processes that last until its `with` block ends."""

    def __init__(
        self, stage: Stage, shared: ChunkContext, ledger: Ledger, log: ExampleLog, advance: Advance
    ) -> None:
        self._stage, self._attacks, self._context = stage, shared.attacks, shared.context
        self._ledger, self._log, self._advance = ledger, log, advance
        self._pool = WorkerPool(shared, self._take)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *details: object) -> None:
        self._pool.close()

    def run(self, texts: Sequence[Scored], budget: int) -> list[Example]:
        """Give each attack `budget` queries a text, and return the examples.

        Texts are started only if the ledger covers their worst case, so that none is cut off.
        """
        price, taken = self._ledger.price_of_searches(len(self._attacks), budget), 0
        while (size := int(min(_WINDOW, len(texts) - taken, self._ledger.pays_for(price)))) > 0:
            right = self._skip_wrong(texts[taken : taken + size])
            self._pool.run(self._chunks(right, budget))
            self._ledger.charge(self._most_cost(right, budget))
            taken += size
        return self._examples(texts[:taken])

    def run_in_step(self, texts: Sequence[Scored], most: int) -> tuple[list[Example], int]:
        """Let the texts share all that the ledger has left. Also return the budget that they got.

        The budget rises step by step, while the searches that ran out of it can be paid for.
        A search that starts again repeats its queries, and those cost nothing.
        """
        ledger, times, right = self._ledger, self._context.confirmations, self._skip_wrong(texts)
        budget, waiting = 0, self._keys(right)
        wins: Wins = ()
        probes = min(int(ledger.left / max(len(waiting), 1)), most)
        while waiting and (more := min(most - budget, int(ledger.left / len(waiting)) - times)) > 0:
            self._advance(-len(waiting) if budget else 0)
            wins += ((budget, self._wins_by_operation()),)
            budget += min(more, max(_LEAST_STEP, budget // 3))
            done = frozenset(self._keys(right)) - frozenset(waiting)
            self._pool.run(
                Chunk(self._stage, share, budget, done, probes, wins) for share in share_out(right)
            )
            waiting = [key for key in waiting if self._log.done[key].status == "out_of_budget"]
        return self._examples(texts), budget if waiting else most

    def _wins_by_operation(self) -> dict[str, float]:
        """Count the successes so far. One with several operations is shared between them."""
        wins = defaultdict[str, float](float)
        for _, example in sorted(self._log.done.items()):
            operations = {edit.operation for edit in example.edits}
            for operation in operations:
                wins[operation] += 1 / len(operations)
        return dict(wins)

    def _skip_wrong(self, texts: Sequence[Scored]) -> list[Scored]:
        """Record the texts that the model gets wrong unedited, and return the rest."""
        context = self._context
        wrong = [text for text in texts if not context.is_correct(text)]
        self._log.add(
            skipped_example(self._stage, name, text, context)
            for text in wrong
            for name in self._attacks
            if (name, text.row.number) not in self._log.done
        )
        self._advance(len(wrong) * len(self._attacks))
        return list(filter(context.is_correct, texts))

    def _chunks(self, texts: list[Scored], budget: int) -> Iterator[Chunk]:
        for share in share_out(texts):
            done = frozenset(key for key in self._keys(share) if self._is_done(key, budget))
            self._advance(len(done))
            if len(done) < len(share) * len(self._attacks):
                yield Chunk(self._stage, share, budget, done)

    def _is_done(self, key: tuple[str, int], budget: int) -> bool:
        """Say whether the log holds this search. One that ran out of a smaller budget is redone."""
        if (example := self._log.done.get(key)) is None:
            return False
        is_cut_off = example.status == "out_of_budget"
        return not is_cut_off or example.cost(self._context.confirmations) >= budget

    def _take(self, result: Result) -> None:
        if isinstance(result, Example):
            self._log.add([result])
            self._advance(1)
        else:
            self._log.add_seconds(result.attack, result.seconds)

    def _most_cost(self, texts: list[Scored], budget: int) -> int:
        """Return the most that the searches cost. A pruned success is confirmed a second time."""
        times, total = self._context.confirmations, 0
        for key in self._keys(texts):
            example = self._log.done[key]
            is_pruned = self._context.settings.prune and example.status == "success"
            cost = example.cost(times)
            total += cost + times * (is_pruned and cost <= budget)
        return total

    def _examples(self, texts: Sequence[Scored]) -> list[Example]:
        return [self._log.done[key] for key in self._keys(texts) if key in self._log.done]

    def _keys(self, texts: Sequence[Scored]) -> list[tuple[str, int]]:
        return [(name, text.row.number) for name in self._attacks for text in texts]
