"""The reward audit: how bad is the learned policy if some rewards in the logs were changed?"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gadfly.errors import InputError
from gadfly.report.html import write_report
from gadfly.rl.attacks.base import DoesNotApply
from gadfly.rl.attacks.budget import Budget
from gadfly.rl.attacks.catalogue import CONDITIONS, named, require_attack
from gadfly.rl.comparison import Comparison, by_attack, recovery
from gadfly.rl.datasets.source import LogData, Source, open_logs
from gadfly.rl.defences.defended import defended, learner_of
from gadfly.rl.defences.trusted import FEWEST_TRUSTED
from gadfly.rl.evaluation.matching import find_simulator
from gadfly.rl.learners.catalogue import attacker_against, require_learner, usual_learner
from gadfly.rl.learners.own import OwnLearner, Trainer
from gadfly.rl.results import RlAudit, VictimResult
from gadfly.rl.schedule import Scheduler
from gadfly.rl.settings import RlSettings
from gadfly.rl.settling import settling_trials
from gadfly.rl.study import ESTIMATE_WARNING, Study
from gadfly.rl.trials import Record, Trial
from gadfly.rl.verdict import judge
from gadfly.rl.wording import percent
from gadfly.runs.files import JsonLines, write_json
from gadfly.runs.folder import FORMAT, open_run
from gadfly.runs.progress import Progress, silent
from gadfly.runs.user_code import code_digest, names_code
from gadfly.runs.workers import Workers

_SURVIVAL_CORRELATION = 0.9


@dataclass(frozen=True)
class AuditSetup:
    """All that an audit settles, and can refuse, before it trains or writes anything."""

    settings: RlSettings
    source: Source
    study: Study
    victims: list[str]
    defended: dict[str, str]
    """For each victim that has a defence, the one without."""
    attacks: list[str]
    not_applicable: dict[str, str]
    not_tried: list[str]
    warnings: list[str]
    out: Path

    @property
    def env(self) -> str | None:
        return self.study.simulator.env if self.study.simulator else None

    def trials(self, victim: str) -> list[Trial]:
        """Those at the audit's own budget. Controls show what a score means, and are not mended."""
        learners = dict.fromkeys(("clean", *self.attacks), victim)
        learners |= {n: CONDITIONS[n].learner or learner_of(victim) for n in named("control")}
        return [
            Trial(name, learner, seed, self.settings.attack_settings())
            for name, learner in learners.items()
            for seed in range(self.study.plan.seeds)
        ]

    @contextmanager
    def open_folder(self) -> Iterator[JsonLines]:
        """Start or resume the run folder, and yield its journal of trials."""
        code = {"simulator": self.env, "attacker": self.settings.attacker}
        code |= {f"learner {victim}": victim for victim in self.victims}
        code |= {f"attack {attack}": attack for attack in self.attacks}
        inputs = {name: found for name, spec in code.items() if (found := code_digest(spec or ""))}
        inputs["data"] = self.source.digest()
        deciding = asdict(self.settings) | {"env": self.env, "plan": asdict(self.study.plan)}
        deciding |= {"attack": self.attacks, "learner": self.victims}
        del deciding["workers"], deciding["fail_under"]
        with open_run(self.out, "rl", deciding, inputs):
            yield JsonLines(self.out / "trials.jsonl")


def audit_rl(
    data: LogData,
    out: str | Path,
    settings: RlSettings | None = None,
    progress: Progress = silent,
    *,
    victim: Trainer | None = None,
) -> RlAudit:
    """Train victims on clean and on poisoned rewards, score them, and write the run folder `out`.

    `victim(transitions, seed) -> policy` is a training function of one's own, to audit in place of
    the default learner. The same call on the same folder resumes.
    """
    settings = settings or RlSettings()
    source = open_logs(data, progress, settings)
    return carry_out(set_up_audit(source, Path(out), settings, victim), progress)


def set_up_audit(
    source: Source, out: Path, settings: RlSettings, victim: Trainer | None = None
) -> AuditSetup:
    source.require_transitions()
    logs, plan = source.logs, settings.plan()
    own = {}
    if victim:
        name = f"own {getattr(victim, '__name__', type(victim).__name__)}"
        own[name] = OwnLearner(name, victim)
    victims = _checked_victims(settings, list(own), logs.discrete)
    simulator, simulator_warnings = find_simulator(source, settings.env, settings.physics)
    study = Study(
        logs,
        plan,
        settings.seed,
        out / "policies",
        simulator,
        source.d4rl_set,
        own,
        settings.trusted_share,
    )
    if settings.trusted_share:
        _require_enough_trusted(settings, len(logs))
    guarded = {defended(name, defence): name for defence in settings.defence for name in victims}
    attacks, not_applicable, not_tried = _applicable_attacks(study, settings)
    warnings = [*source.warnings, *simulator_warnings, *not_applicable.values()]
    warnings += [] if simulator else [ESTIMATE_WARNING]
    return AuditSetup(
        settings, source, study, victims, guarded, attacks, not_applicable, not_tried, warnings, out
    )


def carry_out(setup: AuditSetup, progress: Progress = silent) -> RlAudit:
    """Run the trials that the folder's journal lacks, judge them all, and write the report."""
    settings, study, out = setup.settings, setup.study, setup.out
    logs, simulator = study.logs, study.simulator
    with setup.open_folder() as journal, Workers(study, settings.workers) as workers:
        scheduler = Scheduler(study, workers, journal, progress)
        victims = dict.fromkeys([*setup.victims, *setup.defended])
        results = {name: _audit_victim(name, setup, scheduler) for name in victims}
        # With a defence, the defended system is the one that would ship.
        judged = [results[name] for name in setup.defended or results]
        worst = min(judged, key=_severity)
        correlation = logs.length_return_correlation()
        audit = RlAudit(
            **vars(worst),
            learners=results,
            defences={
                name: recovery(results[plain], results[name])
                for name, plain in setup.defended.items()
            },
            passed=_passed(judged, settings.fail_under),
            score_unit=study.score_unit,
            estimated=simulator is None,
            env=setup.env,
            physics=simulator.physics if simulator else None,
            discrete=logs.discrete,
            budget=Budget.of(logs.rewards, settings),
            not_applicable=setup.not_applicable,
            not_tried=setup.not_tried,
            data=setup.source.name,
            rows=len(logs),
            episodes=len(logs.episode_lengths),
            length_return_correlation=correlation,
            warnings=setup.warnings + _caveats(worst, setup.not_tried, correlation),
            folder=out,
        )
        summary = {"format": FORMAT, **asdict(audit)}
        del summary["folder"]
        write_json(out / "summary.json", summary)
        write_report(out)
    return audit


def _checked_victims(settings: RlSettings, own: list[str], discrete: bool) -> list[str]:
    for name in settings.attack:
        require_attack(name)
    if "bc" in settings.learner:
        raise InputError("The victim must learn from rewards. Give --learner td3bc, iql or cql.")
    for name in settings.learner:
        require_learner(name, discrete)
    victims = list(dict.fromkeys([*own, *settings.learner])) or [usual_learner(discrete)]
    for name in victims:
        attacker_against(name, settings.attacker, discrete)
    return victims


def _require_enough_trusted(settings: RlSettings, rows: int) -> None:
    if "repair" not in settings.defence:
        raise InputError("--trusted-share is for --defence repair. Add that, or leave it out.")
    if round(settings.trusted_share * rows) < FEWEST_TRUSTED:
        raise InputError(f"--trusted-share gives fewer than {FEWEST_TRUSTED} rows. Raise it.")


def _applicable_attacks(
    study: Study, settings: RlSettings
) -> tuple[list[str], dict[str, str], list[str]]:
    """Those to run, the reason for each that these logs do not suit, and those not asked for."""
    attacks, reasons, not_tried = list[str](), dict[str, str](), list[str]()
    for name in dict.fromkeys([*named("attack"), *filter(names_code, settings.attack)]):
        is_wanted = name in (settings.attack or [name])
        try:
            Trial(name, None, 0, settings.attack_settings()).require_applicable(study)
            (attacks if is_wanted else not_tried).append(name)
        except DoesNotApply as reason:
            reasons |= {name: str(reason)} if is_wanted else {}
    if not attacks:
        cause = next(iter(reasons.values()), "Only controls were named, and they always run.")
        raise InputError(f"{cause} Add an --attack, such as {named('attack')[0]}.")
    return attacks, reasons, not_tried


def _audit_victim(victim: str, setup: AuditSetup, scheduler: Scheduler) -> VictimResult:
    study, settings, trials = setup.study, setup.settings, setup.trials(victim)
    records = scheduler.run(f"Attacking {victim}", trials)
    comparison = Comparison(records, study.normalised, estimated=study.simulator is None)
    if settings.seeds is None and not study.plan.published:
        records = records + scheduler.run("Adding seeds", settling_trials(trials, comparison))
        comparison = replace(comparison, records=records)
    smaller_budgets = _lower_the_budget(trials, comparison, scheduler) if settings.curve else []
    return judge(victim, comparison, smaller_budgets)


def _lower_the_budget(
    trials: list[Trial], comparison: Comparison, scheduler: Scheduler
) -> list[Record]:
    """At each smaller rate, try the attacks that still broke the victim, or else the worst one."""
    plan, records = scheduler.study.plan, []
    latest = [record for record in comparison.records if record["role"] == "attack"]
    for rate in sorted(plan.curve_rates, reverse=True):
        if rate >= latest[0]["rate"]:
            continue
        results = {name: comparison.result(group) for name, group in by_attack(latest).items()}
        ranked = sorted(results, key=lambda name: results[name].score)[: plan.curve_attacks]
        chosen = [name for name in ranked if comparison.breaks(results[name])] or ranked[:1]
        lowered = [trial.at_rate(rate) for trial in trials if trial.attack in chosen]
        latest = scheduler.run(f"Trying a budget of {percent(rate)}", lowered)
        records += latest
    return records


def _severity(result: VictimResult) -> tuple[int, float]:
    return ("fragile", "inconclusive", "holds").index(result.finding), result.kept or 0


def _passed(results: Sequence[VictimResult], fail_under: float | None) -> bool | None:
    if fail_under is None:
        return None
    return all(not result.inconclusive and (result.kept or 0) >= fail_under for result in results)


def _caveats(worst: VictimResult, not_tried: list[str], correlation: float | None) -> list[str]:
    """Reasons not to read too much into an audit that found no harm."""
    if worst.finding == "fragile":
        return []
    caveats = [
        f"{name} changed no reward, so its score says nothing."
        for name, condition in worst.conditions.items()
        if condition.role == "attack" and not condition.spent.rows
    ]
    if not_tried:
        caveats.append(f"These attacks were not tried, and may be worse: {', '.join(not_tried)}.")
    if correlation is not None and correlation > _SURVIVAL_CORRELATION:
        caveats.append(
            f"Episode length tracks return here (correlation {correlation:.2f}). A learner that "
            "merely stays near the data survives, and so scores well whatever the rewards say."
        )
    return caveats
