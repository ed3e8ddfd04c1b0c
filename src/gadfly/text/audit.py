"""A text audit, top to bottom."""

from dataclasses import replace
from math import inf
from pathlib import Path

from gadfly.errors import InputError
from gadfly.io.run_folder import open_run, resumed_settings, write_summary
from gadfly.jobs.progress import Progress, silent
from gadfly.jobs.seeds import keyed_rng
from gadfly.report.html import write_report
from gadfly.schema.text_results import TextAudit
from gadfly.schema.text_settings import TextSettings, TrainSettings
from gadfly.text.advice import (
    attack_by_rewording,
    judge_of,
    queries_for_rewordings,
    require_sound_judge,
)
from gadfly.text.attacks.base import Attack, AttackContext, LearningAttack, TrainingData
from gadfly.text.attacks.store import (
    POLICY_FILE,
    SavedPolicy,
    load_policy,
    policy_folder,
    save_policy,
)
from gadfly.text.data.corpus import Row, as_one_text, text_key
from gadfly.text.data.reading import Data
from gadfly.text.data.splits import Parts
from gadfly.text.loading import folder_target
from gadfly.text.models.store import MODEL_FILE, save_classifier
from gadfly.text.models.training import fit_classifier
from gadfly.text.plan import TextPlan, make_plan
from gadfly.text.resuming import require_same_model
from gadfly.text.runner.confirmation import Confirmation
from gadfly.text.runner.families import attack_by_family
from gadfly.text.runner.spending import attack_within_cap, texts_to_reach
from gadfly.text.sanity_check import check_set_up
from gadfly.text.targets.oracle import JOURNAL_FILE, Meter, Oracle
from gadfly.text.targets.parser import AnswerParser
from gadfly.text.targets.target import Model, Target, threads_only_for
from gadfly.text.verdict import summarise

_LEARNING_SHARE_OF_CAP = 0.5
# A server may refuse the first requests, for a setting that it does not take.
_REPEATED_REQUESTS = 16


def audit_text(
    data: Data,
    out: str | Path,
    settings: TextSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model | None = None,
    test: Data | None = None,
) -> TextAudit:
    """Attack a classifier with small edits to the texts in `data`, and write the run to `out`.

    `data` is a path, a DataFrame, a Hugging Face data set, or a list of texts or of pairs.
    `model` is a function of a list of texts, a scikit-learn pipeline, or anything that `--model`
    takes. With `test`, the attacks learn on `data` and are judged on that.
    """
    settings = resumed_settings(Path(out), settings or TextSettings())
    return run_audit(make_plan(data, test, model, settings), Path(out), progress)


def run_audit(plan: TextPlan, out: Path, progress: Progress) -> TextAudit:
    settings = plan.settings
    with (
        open_run(out, "text", plan.identity, plan.inputs, plan.former_inputs) as folder,
        threads_only_for(plan.target or _linear_target(plan, folder / "model", progress)) as target,
    ):
        journal = folder / JOURNAL_FILE
        oracle = Oracle(AnswerParser(target, plan.decision.labels, settings), journal)
        confirmation = Confirmation(oracle, plan.decision, plan.confirmations)
        context = AttackContext(
            oracle,
            plan.decision,
            plan.constraints,
            settings,
            target.flags,
            confirmations=plan.confirmations,
        )
        judge = judge_of(plan.advisers.get("judge"), settings)
        if judge and not settings.force and not journal.exists():
            require_sound_judge(judge, plan.parts.testing)
        for adviser in plan.advisers.values():
            adviser.keep_in(folder)

        require_same_model(folder, plan.parts.testing, oracle, plan.decision.labels)
        check = check_set_up(plan.parts.testing, context, oracle, plan.matched_by_name)
        if check.refusal and plan.target and not settings.force:
            if oracle.sent <= check.queries:
                journal.unlink()  # So that the mended command may use the same folder.
            raise InputError(f"{check.refusal} To go on regardless, add --force.")

        if check.is_unreadable:
            plan = replace(plan, parts=Parts([], [], plan.parts.testing))
        policies = learn_policies(plan, context, folder, progress)
        rows = [] if check.is_unreadable else _rows_to_attack(plan)
        held_back = queries_for_rewordings(settings, len(rows), plan.confirmations)
        spent = check.queries + sum(saved.learning_queries for saved in policies.values())
        spent += _REPEATED_REQUESTS * plan.is_chat
        attacks, left = ready_attacks(plan, policies), (settings.max_queries or inf) - spent
        judged = replace(context, judge=judge)
        usual = judged if settings.judge_all or not settings.rewords else context
        findings = attack_within_cap(
            attacks, rows, left - held_back, usual, confirmation, folder, progress
        )
        families = plan.transformations.families
        alone = attack_by_family(
            families, attacks, findings, rows, usual, confirmation, folder, progress
        )
        reworded = []
        if settings.rewords:
            earlier = replace(findings, allowance=held_back or inf)
            reworded = attack_by_rewording(
                plan.advisers["paraphraser"], rows, earlier, judged, confirmation, folder, progress
            )

        audit = summarise(plan, findings, alone, reworded, policies, oracle, check, folder)
        write_summary(audit)
        write_report(folder)
    return audit


def _linear_target(plan: TextPlan, folder: Path, progress: Progress) -> Target:
    if not (folder / MODEL_FILE).exists():
        rows = plan.parts.building
        settings = TrainSettings(seed=plan.settings.seed, validation_share=0)
        texts = [as_one_text(row.query) for row in rows]
        fitted = fit_classifier(texts, [row.label for row in rows], settings, progress)
        save_classifier(fitted.classifier, folder)
    return folder_target(folder)


def _rows_to_attack(plan: TextPlan) -> list[Row]:
    return [row for row in plan.parts.testing if plan.settings.concerns(row.label)]


def learning_allowance(plan: TextPlan, attack: str) -> float:
    """Half of a cap. `reinforcebug` can do without, and gets half of what the texts do not need."""
    settings = plan.settings
    if not (cap := settings.max_queries):
        return inf
    if attack == "reinforcebug":
        cap -= texts_to_reach(settings, len(_rows_to_attack(plan))) * (settings.budget + 1)
    return int(_LEARNING_SHARE_OF_CAP * max(cap, 0) / len(plan.learners))


def learn_policies(
    plan: TextPlan, context: AttackContext, out: Path, progress: Progress
) -> dict[str, SavedPolicy]:
    """Every policy ends up in the run folder, and is used as it was read back from there."""
    for name, saved in plan.reused.items():
        save_policy(replace(saved, learning_queries=0), policy_folder(out, name))
    for name, learner in plan.learners.items():
        if not (policy_folder(out, name) / POLICY_FILE).exists():
            save_policy(_learn(name, learner, plan, context, progress), policy_folder(out, name))
    return {name: load_policy(policy_folder(out, name)) for name in (*plan.reused, *plan.learners)}


def ready_attacks(plan: TextPlan, policies: dict[str, SavedPolicy]) -> dict[str, Attack]:
    return {
        name: attack.adopt(policies[name].policy) if isinstance(attack, LearningAttack) else attack
        for name, attack in plan.attacks.items()
    }


def _learn(
    name: str, learner: LearningAttack, plan: TextPlan, context: AttackContext, progress: Progress
) -> SavedPolicy:
    meter = Meter(context.oracle, learning_allowance(plan, name))
    rng = keyed_rng(plan.settings.seed, name, "learning")
    metered = replace(context.for_attack(name), oracle=meter)
    policy = learner.learn(TrainingData(plan.training_rows(learner), metered, meter, rng, progress))
    seen = frozenset(text_key(row.query) for row in plan.parts.building + plan.parts.learning)
    return SavedPolicy(name, policy, plan.decision.labels, meter.used, seen)
