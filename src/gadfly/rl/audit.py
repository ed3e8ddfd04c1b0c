"""The reward audit: how bad is the learned policy if some rewards in the logs were changed?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from math import ceil
from pathlib import Path

import numpy as np

from gadfly.core.run_folder import about_earlier_results, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.report.pages import write_pages
from gadfly.rl.attacks.registry import SHIFT, STEALTH
from gadfly.rl.data.source import LogData, open_logs
from gadfly.rl.evaluation.harms import Harms, by_attack, recovery
from gadfly.rl.learners.custom import Trainer
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.plan import RlPlan, plan_audit
from gadfly.rl.remedy import remedy_for, write_rows_to_verify
from gadfly.rl.report.kinds import AUDIT
from gadfly.rl.results import RlAudit, VictimResult
from gadfly.rl.runner import TrialRunner, open_runner
from gadfly.rl.settings import RlSettings
from gadfly.rl.setup import SUSPECT_LOGS
from gadfly.rl.source_attacks import SourceAttacks
from gadfly.rl.stopping import extra_seed_trials, search_for_breaking_point, train_until_settled
from gadfly.rl.trial import Trial
from gadfly.rl.verdict import (
    caveats,
    cloning_advice,
    judge,
    passes_gate,
    worst_of,
)

_MOST_HIDDEN = 2
_ABOUT_SUPPLIERS = ("sources", "sources_not_tried", "partition", "remedy")
_ACTIONS_SHOWN, _STATES_SHOWN = 8, 5000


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
    plan = plan_audit(source, Path(out), settings, victim)
    return carry_out(plan, data, progress)


def carry_out(plan: RlPlan, data: LogData, progress: Progress = silent) -> RlAudit:
    """Run the trials that the folder's journal lacks, judge them all, and write the report.

    `data` is what the plan's logs were opened from.
    """
    with (
        plan.open_folder() as journal,
        open_runner(plan.experiment, journal, plan.settings.workers, progress) as runner,
    ):
        results: dict[str, VictimResult] = {}
        for name in dict.fromkeys([*plan.victims, *plan.defended]):
            undefended = results.get(plan.defended.get(name, ""))
            results[name] = _audit_victim(name, plan, runner, undefended)
        audit = _summary(plan, results)
        if audit.remedy and audit.remedy.action == "verify":
            write_rows_to_verify(audit.remedy, plan, data)
        write_summary(audit)
        write_pages(AUDIT, plan.out)
    return audit


def _audit_victim(
    victim: str, plan: RlPlan, runner: TrialRunner, undefended: VictimResult | None
) -> VictimResult:
    """Run one victim's rounds of trials, and judge it.

    The rounds are the attacks and controls, attacks weakened to pass the scan, more seeds if the
    verdict is in doubt, smaller budgets, and each supplier alone. All but the first depend on the
    scores so far.
    """
    settings, trials = plan.settings, plan.trials(victim)
    fail_under = settings.fail_under if victim in plan.deployed else None
    scanned = {trial for trial in trials if plan.seeks_unseen and _shows_the_scan(trial)}

    def train(
        description: str, seen: set[str] | None = None, earlier: Harms | None = None
    ) -> Harms:
        run, judged = partial(runner.run, description, scanned=scanned), plan.experiment.harms
        if plan.stops_early:
            return train_until_settled(trials, run, judged, fail_under, seen, earlier)
        return judged(run(trials))

    harms, seen, is_suspect = train(f"Attacking {victim}"), None, False
    if plan.seeks_unseen:
        seen = {record.attack for record in harms.records if record.is_suspect}
        if is_suspect := "clean" in seen:
            seen = None
        elif not settings.attack:
            trials += _hidden_trials(trials, harms, seen, undefended)
            harms = train("Trying attacks that the scan misses", seen, harms)
    setup = plan.setup(victim, is_suspect=is_suspect)
    if plan.may_add_seeds and not setup.doubts and (extra := extra_seed_trials(trials, harms)):
        trials += extra
        harms = train("Adding seeds", seen, harms)
    smaller = []
    if settings.curve:
        smaller = search_for_breaking_point(
            trials, harms, runner.run, plan.experiment.preset, stops_early=plan.stops_early
        )
    suppliers = SourceAttacks(plan, victim, harms, runner)
    if settings.by_source and not (undefended or setup.doubts):
        suppliers.run()
    result = judge(victim, harms, smaller, fail_under, seen, setup, suppliers.records)
    result = replace(result, action_shares=_action_shares(plan, harms))
    if undefended:
        return replace(result, **{name: getattr(undefended, name) for name in _ABOUT_SUPPLIERS})
    result = suppliers.added_to(result)
    return replace(result, remedy=remedy_for(result, suppliers))


def _shows_the_scan(trial: Trial) -> bool:
    """Return whether this trial's rewards stand for its condition before the scan."""
    return trial.seed == 0 and trial.condition.role != "control" and not trial.condition.knows_scan


def _action_shares(plan: RlPlan, harms: Harms) -> dict[str, tuple[float, float]]:
    """Return how often the clean and the attacked policies take the actions that moved most.

    The result is empty for continuous actions, and for a user's own policies, which are not stored.
    """
    logs, groups = plan.experiment.logs, by_attack(harms.records)
    states = logs.observations[:: ceil(len(logs) / _STATES_SHOWN)]
    shares = []
    for name in ("clean", harms.worst_first("attack")[0]):
        files = [plan.experiment.policies / r.policy for r in groups[name] if r.policy]
        if not (logs.choices and files and all(map(Path.exists, files))):
            return {}
        chosen = logs.choices.apply(np.concatenate([load_policy(file)(states) for file in files]))
        shares.append((np.bincount(chosen, minlength=len(logs.choices)) / len(chosen)).round(4))
    clean, attacked = shares
    moved = np.argsort(-np.abs(attacked - clean), kind="stable")[:_ACTIONS_SHOWN]
    name_of = plan.source.parsed.action_name
    return {name_of(choice): (float(clean[choice]), float(attacked[choice])) for choice in moved}


def _hidden_trials(
    trials: Sequence[Trial], harms: Harms, seen: set[str], undefended: VictimResult | None
) -> list[Trial]:
    """Return stealth trials for the attacks that the scan sees and that outdo all that it misses.

    Behind a defence, an attack that is seen may do no harm. A defended victim therefore gets the
    stealth attacks that its `undefended` twin got.
    """
    if undefended:
        names = [name for name in seen if f"{STEALTH}-{name}" in undefended.conditions]
    else:
        worst = takewhile(seen.__contains__, harms.worst_first("attack"))
        # The attack named `stealth` is already shift, weakened.
        names = [name for name in worst if name != SHIFT][:_MOST_HIDDEN]
    return [replace(t, attack=f"{STEALTH}-{t.attack}") for t in trials if t.attack in names]


def _summary(plan: RlPlan, results: dict[str, VictimResult]) -> RlAudit:
    logs, simulator = plan.experiment.logs, plan.experiment.simulator
    deployed = [results[name] for name in plan.deployed]
    worst, correlation = worst_of(deployed), logs.length_return_correlation()
    warnings = plan.warnings + caveats(worst, plan.not_tried, correlation) + cloning_advice(worst)
    if plan.seeks_unseen and not worst.unseen:
        warnings.append(SUSPECT_LOGS)
    return RlAudit(
        **vars(worst),
        learners=results,
        defences={
            name: recovery(results[plain], results[name]) for name, plain in plan.defended.items()
        },
        passed=passes_gate(deployed, plan.settings.fail_under),
        score_unit=plan.experiment.score_unit,
        estimated=simulator is None,
        env=plan.env,
        physics=simulator.physics if simulator else None,
        discrete=logs.discrete,
        budget=plan.experiment.budget(plan.settings),
        not_applicable=plan.not_applicable,
        not_tried=plan.not_tried,
        data=plan.source.name,
        rows=len(logs),
        episodes=len(logs.episode_lengths),
        length_return_correlation=correlation,
        warnings=[*about_earlier_results(plan.out), *warnings],
        folder=plan.out,
        estimator=plan.experiment.estimator,
        protocol=plan.experiment.protocol.name,
        source=plan.settings.source,
        folds=plan.experiment.held_out_folds,
    )
