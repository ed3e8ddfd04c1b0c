"""Which trainings an audit still needs, given the scores so far."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

from gadfly.rl.attacks.registry import unaware
from gadfly.rl.defences.defended import repairs
from gadfly.rl.evaluation.harms import Harms, by_attack
from gadfly.rl.presets import Preset
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord
from gadfly.rl.verdict import is_broken, is_in_doubt, percent

Train = Callable[[list[Trial]], list[TrialRecord]]

_MOST_SEEDS = 8
_MOST_EXTRA_TRAININGS = 40


def train_on_demand(
    trials: Sequence[Trial],
    train: Train,
    demanded: Callable[[list[TrialRecord]], list[Trial]],
    start: Iterable[Trial] = (),
) -> list[TrialRecord]:
    """Train `start` and each first seed, and then whatever trials the records so far demand."""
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
    earlier: Harms | None = None,
) -> Harms:
    """Train the conditions that can decide the verdict on every seed, and the others on one.

    A condition never stops in between, so no interval stops because it happens to be narrow.
    Conditions that had every seed in the `earlier` round have every seed in this one.
    """

    def of(names: Collection[str]) -> list[Trial]:
        return [trial for trial in trials if trial.attack in names]

    def demanded(records: list[TrialRecord]) -> list[Trial]:
        return of(_deciding(judged(records), fail_under, seen))

    whole = _repeated(earlier) if earlier else ["clean", "full-invert"]
    return judged(train_on_demand(trials, train, demanded, of(whole)))


def _deciding(harms: Harms, fail_under: float | None, seen: Collection[str] | None) -> list[str]:
    """Return the conditions that need every seed, given the scores so far.

    One attack is enough to show harm. To show that there is none takes every condition, and to find
    the most harm unseen takes every attack that the scan misses.
    """
    conditions, attacks = harms.conditions, harms.worst_first("attack")
    unseen = [name for name in attacks if seen is not None and name not in seen]
    leading = [attacks[0], harms.worst_first("control")[0], *unseen]
    if waiting := [name for name in leading if conditions[name].seeds == 1]:
        return waiting
    if not is_broken(harms) or (fail_under is not None and (harms.kept or 0) >= fail_under):
        return list(conditions)
    least = conditions[attacks[0]].harm - harms.seed_reach
    rivals = [name for name in attacks if conditions[name].harm >= least]
    to_beat = harms.protocol.controls_to_beat
    rivals += [name for name in to_beat if conditions[name].harm <= harms.seed_reach]
    # The audit advises cloning where that does as well as the victim.
    return rivals + ["behaviour-cloning"] * (conditions["behaviour-cloning"].harm <= 0)


def extra_seed_trials(trials: Sequence[Trial], harms: Harms) -> list[Trial]:
    """Return trials with more seeds if noise leaves the verdict open, and none otherwise.

    They cover every condition, so that figures which are compared rest on the same seeds.
    """
    if not is_in_doubt(harms):
        return []
    done, affordable = (
        harms.conditions["clean"].seeds,
        _MOST_EXTRA_TRAININGS // len(_repeated(harms)),
    )
    seeds = range(done, min(_MOST_SEEDS, done + affordable))
    return [replace(trial, seed=seed) for trial in trials if not trial.seed for seed in seeds]


def search_for_breaking_point(
    trials: Sequence[Trial],
    harms: Harms,
    run: Callable[[str, list[Trial]], list[TrialRecord]],
    preset: Preset,
    *,
    stops_early: bool,
) -> list[TrialRecord]:
    """Follow the worst attacks down the smaller rates, and return the records of those trials.

    Each rate tries the attacks that broke the victim at the rate above, or else the worst one. An
    audit that stops early follows one attack, and trains every seed only at the breaking point.
    An attack that needs far fewer rows than those is then followed too.
    """
    tried = [record for record in harms.records if record.role == "attack"]
    if not repairs(tried[0].learner):  # With no scan before the victim, hiding gains nothing.
        tried = [record for record in tried if unaware(record.attack) == record.attack] or tried
    follow = partial(_follow_down, trials, harms, run, preset, stops_early)
    records = follow(tried)
    if records and (sparser := _far_sparser(tried, harms, {each.attack for each in records})):
        records += follow(by_attack(tried)[sparser])
    return records


def _far_sparser(tried: list[TrialRecord], harms: Harms, followed: set[str]) -> str | None:
    """Return an attack that breaks the victim with under half the rows of any that was followed."""
    rows = {name: harms.conditions[name].spent.rows for name in by_attack(tried)}
    breaking = [name for name in rows if harms.breaks(harms.conditions[name])]
    sparsest = min(breaking, key=rows.__getitem__, default=None)
    return sparsest if sparsest and all(2 * rows[sparsest] < rows[n] for n in followed) else None


def _follow_down(
    trials: Sequence[Trial],
    harms: Harms,
    run: Callable[[str, list[Trial]], list[TrialRecord]],
    preset: Preset,
    stops_early: bool,
    latest: list[TrialRecord],
) -> list[TrialRecord]:
    """Try ever smaller rates, starting from the attacks of the `latest` records."""
    rates = sorted((rate for rate in preset.curve_rates if rate < latest[0].rate), reverse=True)
    records: list[TrialRecord] = []
    while rates:
        attacks = _worth_following(latest, harms, 1 if stops_early else preset.curve_attacks)
        # Once one attack is left, no score can change the choice, so all rates run side by side.
        now, rates = (rates, []) if len(attacks) == 1 else (rates[:1], rates[1:])
        lowered = [t.at_rate(rate) for rate in now for t in trials if t.attack in attacks]
        latest = train_on_demand(
            lowered,
            partial(run, f"Trying a budget of {', '.join(map(percent, now))}"),
            partial(_at_breaking_point, lowered, harms),
            start=() if stops_early else lowered,
        )
        records += latest
    return records


def _worth_following(records: list[TrialRecord], harms: Harms, most: int) -> list[str]:
    """Return those of the `most` worst attacks that break the victim, or else the worst one."""
    results = {name: harms.result(group) for name, group in by_attack(records).items()}
    ranked = sorted(results, key=lambda name: -results[name].harm)[:most]
    return [name for name in ranked if harms.breaks(results[name])] or ranked[:1]


def _at_breaking_point(
    trials: list[Trial], harms: Harms, records: list[TrialRecord]
) -> list[Trial]:
    rate = harms.breaking_point(records).rate
    return [trial for trial in trials if trial.settings.rate == rate]


def _repeated(harms: Harms) -> list[str]:
    """Return the conditions that have every seed."""
    every = harms.conditions["clean"].seeds
    return [name for name, result in harms.conditions.items() if result.seeds == every]
