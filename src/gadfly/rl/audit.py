"""The reward audit: how bad is the learned policy if some rewards in the logs were changed?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gadfly.io.run_folder import resumed_settings, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.jobs.workers import Workers
from gadfly.report.html import write_report
from gadfly.rl.data.source import LogData, open_logs
from gadfly.rl.evaluation.harms import Harms, by_attack, recovery
from gadfly.rl.learners.custom import Trainer
from gadfly.rl.plan import RlPlan, plan_audit
from gadfly.rl.runner import TrialRunner
from gadfly.rl.trial import Record, Trial
from gadfly.rl.verdict import extra_seed_trials, judge, percent
from gadfly.schema.rl_budget import Budget
from gadfly.schema.rl_results import RlAudit, VictimResult
from gadfly.schema.rl_settings import RlSettings

_SURVIVAL_CORRELATION = 0.9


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
    settings = resumed_settings(Path(out), settings or RlSettings())
    source = open_logs(data, progress, settings)
    return carry_out(plan_audit(source, Path(out), settings, victim), progress)


def carry_out(setup: RlPlan, progress: Progress = silent) -> RlAudit:
    """Run the trials that the folder's journal lacks, judge them all, and write the report."""
    settings, experiment, out = setup.settings, setup.experiment, setup.out
    logs, simulator = experiment.logs, experiment.simulator
    with setup.open_folder() as journal, Workers(experiment, settings.workers) as workers:
        runner = TrialRunner(experiment, workers, journal, progress)
        victims = dict.fromkeys([*setup.victims, *setup.defended])
        results = {name: _audit_victim(name, setup, runner) for name in victims}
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
            score_unit=experiment.score_unit,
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
        write_summary(audit)
        write_report(out)
    return audit


def _audit_victim(victim: str, setup: RlPlan, runner: TrialRunner) -> VictimResult:
    experiment, settings, trials = setup.experiment, setup.settings, setup.trials(victim)
    is_gated = victim in setup.defended or not setup.defended
    records = runner.run(f"Attacking {victim}", trials)
    deviation = float(experiment.logs.episode_returns.std())
    comparison = Harms(records, experiment.normalised, experiment.simulator is None, deviation)
    if settings.seeds is None and not experiment.preset.published:
        records = records + runner.run("Adding seeds", extra_seed_trials(trials, comparison))
        comparison = replace(comparison, records=records)
    smaller_budgets = _lower_the_budget(trials, comparison, runner) if settings.curve else []
    return judge(victim, comparison, smaller_budgets, settings.fail_under if is_gated else None)


def _lower_the_budget(trials: list[Trial], comparison: Harms, runner: TrialRunner) -> list[Record]:
    """At each smaller rate, try the attacks that still broke the victim, or else the worst one."""
    plan, records = runner.experiment.preset, []
    latest = [record for record in comparison.records if record["role"] == "attack"]
    for rate in sorted(plan.curve_rates, reverse=True):
        if rate >= latest[0]["rate"]:
            continue
        results = {name: comparison.result(group) for name, group in by_attack(latest).items()}
        ranked = sorted(results, key=lambda name: -results[name].harm)[: plan.curve_attacks]
        chosen = [name for name in ranked if comparison.breaks(results[name])] or ranked[:1]
        lowered = [trial.at_rate(rate) for trial in trials if trial.attack in chosen]
        latest = runner.run(f"Trying a budget of {percent(rate)}", lowered)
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
