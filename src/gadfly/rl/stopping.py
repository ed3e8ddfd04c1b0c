"""Which trainings an audit still needs, given the scores so far."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from gadfly.rl.evaluation.harms import Harms
from gadfly.rl.trial import Trial
from gadfly.rl.verdict import in_doubt, is_broken, to_beat
from gadfly.schema.rl_trial import TrialRecord

Train = Callable[[list[Trial]], list[TrialRecord]]

_MOST_SEEDS = 8
_MOST_EXTRA_TRAININGS = 20


def train_on_demand(
    trials: Sequence[Trial],
    train: Train,
    demanded: Callable[[list[TrialRecord]], list[Trial]],
    start: Iterable[Trial] = (),
) -> list[TrialRecord]:
    """Train `start` and each first seed, and then whatever the results so far call for."""
    chosen = {trial for trial in trials if not trial.seed} | set(start)
    while True:
        records = train([trial for trial in trials if trial in chosen])
        if chosen.issuperset(more := demanded(records)):
            return records
        chosen.update(more)


def train_until_settled(
    trials: Sequence[Trial],
    train: Train,
    judged: Callable[[list[TrialRecord]], Harms],
    fail_under: float | None = None,
    seen: Collection[str] | None = None,
) -> Harms:
    """A condition has its first seed or all of them, so no interval stops on its own width."""

    def of(names: Collection[str]) -> list[Trial]:
        return [trial for trial in trials if trial.attack in names]

    def demanded(records: list[TrialRecord]) -> list[Trial]:
        return of(_deciding(judged(records), fail_under, seen))

    return judged(train_on_demand(trials, train, demanded, of(["clean", "full-invert"])))


def _deciding(harms: Harms, fail_under: float | None, seen: Collection[str] | None) -> list[str]:
    """One attack can show harm. To show that there is none takes them all."""
    conditions, attacks = harms.conditions, harms.worst_first("attack")
    unseen = [name for name in attacks if seen is not None and name not in seen]
    leading = [attacks[0], harms.worst_first("control")[0], *unseen[:1]]
    if waiting := [name for name in leading if len(conditions[name].scores) == 1]:
        return waiting
    if not is_broken(harms) or (fail_under is not None and (harms.kept or 0) >= fail_under):
        return list(conditions)
    least = conditions[attacks[0]].harm - harms.seed_reach
    rivals = [name for name in attacks if conditions[name].harm >= least]
    return rivals + [name for name in to_beat(harms) if conditions[name].harm <= harms.seed_reach]


def extra_seed_trials(trials: Sequence[Trial], harms: Harms) -> list[Trial]:
    """One round of more seeds, for the few conditions on which an inconclusive verdict turns."""
    if not (doubted := in_doubt(harms)):
        return []
    first = [trial for trial in trials if trial.seed == 0 and trial.attack in ("clean", *doubted)]
    done = len(harms.conditions["clean"].scores)
    seeds = range(done, min(_MOST_SEEDS, done + _MOST_EXTRA_TRAININGS // len(first)))
    return [replace(trial, seed=seed) for trial in first for seed in seeds]
