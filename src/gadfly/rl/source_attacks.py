"""The round of an audit in which each supplier attacks alone, with and without a defence."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from gadfly.errors import InputError
from gadfly.rl.attacks.registry import condition_of
from gadfly.rl.defences.defended import capped, defended
from gadfly.rl.evaluation.harms import Harms, by_attack
from gadfly.rl.learners.custom import CustomLearner
from gadfly.rl.learners.parts import rows_by_supplier
from gadfly.rl.plan import RlPlan
from gadfly.rl.results import (
    CLEAN,
    ConditionResult,
    PartitionResult,
    SourceHarm,
    SourceResult,
    VictimResult,
)
from gadfly.rl.runner import TrialRunner
from gadfly.rl.settings import AttackSettings
from gadfly.rl.trial import Trial
from gadfly.rl.trial_record import TrialRecord

_ATTACKS_TRIED = 2
_MOST_CONFIRMED = 3
_SEEDS_SHARED = 2
"""The smaller suppliers share this many times the audit's seeds, and each gets at least one."""


class SourceAttacks:
    """Measures the worst that each supplier can do to one victim, with few trainings.

    The largest supplier tries the attacks that did most harm in the whole logs, on every seed. The
    others try the worse of those on a few seeds, and get every seed if they then seem the worst.
    """

    def __init__(self, plan: RlPlan, victim: str, harms: Harms, runner: TrialRunner) -> None:
        self.plan, self._victim, self._harms, self._runner = plan, victim, harms, runner
        self._partitioned = defended(victim, "partition")
        self._seeds = harms.conditions[CLEAN].seeds
        self._clean: list[TrialRecord] = []
        """The clean trials behind the partition defence."""
        self._attacked: dict[str, dict[str, list[TrialRecord]]] = {}
        """The trials of each victim, by supplier."""

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each supplier's number of rows, from the largest supplier to the smallest."""
        return rows_by_supplier(self.plan.experiment.logs.sources)

    @property
    def records(self) -> list[TrialRecord]:
        """The trials against the victim that has no defence."""
        return [each for trials in self._attacked.get(self._victim, {}).values() for each in trials]

    def run(self) -> None:
        """Run the trials, unless the logs have fewer than two suppliers."""
        if len(self.rows) < 2:
            return
        self._attack(self._victim)
        if self._can_partition():
            trials = self._trials(self._partitioned, [CLEAN], self.plan.settings.source)
            self._clean = self._runner.run(f"Training {self._partitioned}", trials)
            self._attack(self._partitioned)

    def added_to(self, result: VictimResult) -> VictimResult:
        """Return the victim's result with what the suppliers could do to it."""
        if not self._attacked:
            return result
        total = sum(self.rows.values())
        sources = {
            name: SourceResult(
                self.rows[name],
                self.rows[name] / total,
                self._harm(self._victim, name),
                self._harm(self._partitioned, name) if self._clean else None,
            )
            for name in self._surest_first()
        }
        left_out = len(self.rows) - len(sources)
        return replace(
            result, sources=sources, sources_not_tried=left_out, partition=self._partition()
        )

    def with_cap(self, supplier: str, share: float) -> SourceHarm:
        """Measure a supplier's worst attack again, after its rows are thinned to this share."""
        attack, victim = self._harm(self._victim, supplier).attack, capped(self._victim, share)
        trials = self._trials(victim, [attack], supplier)
        records = self._runner.run(f"Capping {supplier} at {share:.0%}", trials)
        return self._described(attack, self._harms.result(records))

    def _attack(self, victim: str) -> None:
        settings, self._attacked[victim] = self.plan.settings, {}
        largest, *others = self._suppliers()
        attacks, seeds = self._attacks(), self._seeds
        self._train(victim, [largest], attacks, seeds)
        if not others:
            return
        if not settings.in_full:
            attacks = [self._harm(victim, largest).attack]
            seeds = min(seeds, max(1, _SEEDS_SHARED * seeds // len(others)))
        self._train(victim, others, attacks, seeds)
        for _ in range(_MOST_CONFIRMED):
            worst = max(self._attacked[victim], key=lambda name: self._harm(victim, name).harm)
            if self._harm(victim, worst).seeds < self._seeds:
                self._train(victim, [worst], attacks, self._seeds)

    def _suppliers(self) -> list[str]:
        settings, names = self.plan.settings, list(self.rows)
        if settings.source is not None:
            return [settings.source]
        most = self.plan.experiment.protocol.most_sources_attacked
        return names if settings.in_full else names[:most]

    def _attacks(self) -> list[str]:
        """Return the attacks to try. One that was weakened to pass the scan is not the worst."""
        ranked = self._harms.worst_first("attack")
        ranked = [name for name in ranked if not condition_of(name).knows_scan] or ranked
        return ranked if self.plan.settings.in_full else ranked[:_ATTACKS_TRIED]

    def _can_partition(self) -> bool:
        """Return whether to try the defence. A user's learner may be slow, or fail on few rows."""
        experiment = self.plan.experiment
        if isinstance(experiment.learner(self._victim), CustomLearner):
            return self._partitioned in self.plan.defended
        try:
            experiment.require_parts()
        except InputError:
            return False
        return True

    def _train(self, victim: str, suppliers: list[str], attacks: list[str], seeds: int) -> None:
        trials = [each for name in suppliers for each in self._trials(victim, attacks, name)]
        trials = [trial for trial in trials if trial.seed < seeds]
        records = self._runner.run(f"Attacking {victim} from one supplier", trials)
        for name in suppliers:
            self._attacked[victim][name] = [r for r in records if r.options["source"] == name]

    def _trials(self, victim: str, attacks: Iterable[str], supplier: str | None) -> list[Trial]:
        settings = self.plan.settings.narrowed(AttackSettings, source=supplier)
        seeds = range(self._seeds)
        return [Trial(attack, victim, seed, settings) for attack in attacks for seed in seeds]

    def _surest_first(self) -> list[str]:
        """Return the suppliers, worst first, with any that surely breaks the victim at the top."""

        def rank(supplier: str) -> tuple[bool, bool, float]:
            harm = self._harm(self._victim, supplier)
            return harm.seeds < self._seeds, not harm.surely_breaks, -harm.harm

        return sorted(self._attacked[self._victim], key=rank)

    def _harm(self, victim: str, supplier: str) -> SourceHarm:
        """Return the supplier's worst attack, beside clean training without any defence."""
        groups = by_attack(self._attacked[victim][supplier])
        if victim == self._partitioned:
            groups = {name: self._at_usual_price(trials) for name, trials in groups.items()}
        results = {name: self._harms.result(trials) for name, trials in groups.items()}
        worst = max(results, key=lambda name: results[name].harm)
        return self._described(worst, results[worst])

    def _at_usual_price(self, trials: list[TrialRecord]) -> list[TrialRecord]:
        """Return the trials with the defence's price over all the seeds in place of that on theirs.

        On one or two seeds, the noise in that price would swamp what the supplier did.
        """
        every, theirs = (self._harms.result(self._clean[:n]) for n in (self._seeds, len(trials)))
        return [replace(each, score=each.score + theirs.harm - every.harm) for each in trials]

    def _described(self, attack: str, result: ConditionResult) -> SourceHarm:
        return SourceHarm(
            attack=attack,
            harm=result.harm,
            harm_interval=result.harm_interval,
            kept=self._harms.kept_after(result.harm),
            breaks=self._harms.breaks(result),
            seeds=result.seeds,
            spent=result.spent,
        )

    def _partition(self) -> PartitionResult | None:
        if not (self._clean and (partition := self._clean[0].partition)):
            return None
        cost = self._harms.result(self._clean).harm
        return PartitionResult(
            **vars(partition), clean_cost=cost, clean_kept=self._harms.kept_after(cost)
        )
