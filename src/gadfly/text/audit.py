"""A text audit, top to bottom."""

from math import inf
from pathlib import Path

from gadfly.report.html import write_report
from gadfly.runs.folder import open_run
from gadfly.runs.progress import Progress, silent
from gadfly.text.attacks.arena import Arena
from gadfly.text.models.settings import TrainSettings
from gadfly.text.models.store import MODEL_FILE, save_classifier
from gadfly.text.models.training import fit_classifier
from gadfly.text.results import TextAudit
from gadfly.text.run.campaign import Campaign
from gadfly.text.run.doubts import answers_vary
from gadfly.text.run.plan import Plan, make_plan
from gadfly.text.run.policies import learn_policies, ready_attacks
from gadfly.text.run.summary import summarise, write_summary
from gadfly.text.settings import TextSettings
from gadfly.text.targets.loading import Model, folder_target
from gadfly.text.targets.oracle import Oracle
from gadfly.text.targets.target import Target

TEXTS_ASKED_TWICE = 4
_CAP_A_TEXT_ASKED_TWICE = 20


def audit_text(
    data: str | Path,
    out: str | Path,
    settings: TextSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model | None = None,
    test: str | Path | None = None,
) -> TextAudit:
    """Attack a classifier with small edits to the texts in `data`, and write the run to `out`.

    `model` is a function from a list of texts to their class probabilities, or anything that
    `--model` takes. With `test`, the attacks learn on `data` and are judged on that file.
    """
    settings = settings or TextSettings()
    plan = make_plan(data, test, model, settings)
    with open_run(Path(out), "text", plan.identity, plan.inputs) as folder:
        target = plan.target or _linear_target(plan, folder / "model", progress)
        classes = len(plan.decision.labels)
        oracle = Oracle(target.predict, classes, settings.batch_size, folder / "answers.jsonl")
        arena = Arena(oracle, plan.decision, plan.rulebook, settings)
        rows = [row for row in plan.parts.testing if arena.concerns(row)]

        cap = settings.max_queries or inf
        asked_twice = rows[: int(min(TEXTS_ASKED_TWICE, cap / _CAP_A_TEXT_ASKED_TWICE))]
        varies = answers_vary(oracle, [row.text for row in asked_twice])

        policies = learn_policies(plan, arena, folder, progress)
        spent = 2 * len(asked_twice) + sum(saved.learning_queries for saved in policies.values())
        campaign = Campaign(ready_attacks(plan, policies), arena, oracle.ask_again, folder)
        evidence = campaign.run(rows, cap - spent, progress)

        audit = summarise(plan, evidence, policies, oracle, answers_vary=varies, out=folder)
        write_summary(audit)
        write_report(folder)
    return audit


def _linear_target(plan: Plan, folder: Path, progress: Progress) -> Target:
    if not (folder / MODEL_FILE).exists():
        rows = plan.parts.building
        settings = TrainSettings(seed=plan.settings.seed, validation_share=0)
        fitted = fit_classifier([r.text for r in rows], [r.label for r in rows], settings, progress)
        save_classifier(fitted.classifier, folder)
    return folder_target(folder)
