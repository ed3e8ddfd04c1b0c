"""The command to run next, given how a text audit or a hardening came out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gadfly.core.settings import Topic, declared
from gadfly.models.settings import ModelSettings
from gadfly.report.next_steps import NextStep, command, flags_of, out_beside
from gadfly.text.report.runs import HardeningRun, TextRun
from gadfly.text.settings import PARAPHRASE, Columns, TextSettings

_OF_THE_MODEL = ("too-many-unread-replies", "varying-answers")
_YOUR_MODEL = "your_model.py:predict"
_MORE = 4


def after_text(run: TextRun) -> NextStep:
    audit = run.summary
    worst = audit.attacks[audit.worst_attack]
    if run.has_stand_in:
        reason = "This audit trained a small model to stand in for yours. Audit your own next."
        return NextStep(reason, _text_command("audit", run, ["--model", _YOUR_MODEL], "own-model"))
    model = _model_of(run)
    if audit.raise_to:
        reason = "The gate needs more evidence. Add your --fail-under to this larger audit."
        return NextStep(reason, _text_command("audit", run, model, "larger", **audit.raise_to))
    if audit.suggested_harmful and not audit.inconclusive:
        reason = "If the model exists to catch this class, audit its recall, with padding too."
        changes = {"harmful": audit.suggested_harmful}
        return NextStep(reason, _text_command("audit", run, model, "harmful", **changes))
    files = [word for word in run.summary.arguments.data if not word.startswith("--text=")]
    if audit.inconclusive and any(reason.code in _OF_THE_MODEL for reason in audit.warnings[:1]):
        reason = "The cause is in the model's replies. Mend it, and audit again."
        return NextStep(reason, _text_command("audit", run, model, "again"))
    lacks_queries = any(reason.code == "small-budget" for reason in audit.warnings[:1])
    if audit.inconclusive and files and not lacks_queries:
        reason = "Mend the cause and audit again. First check that the data is read as you meant."
        return NextStep(
            reason, command("text", "inspect", files[0], *flags_of(run.settings, declared(Columns)))
        )
    is_open = worst.out_of_budget > worst.succeeded and audit.passed is not False
    if audit.inconclusive or is_open:
        reason = "The searches ran short of queries. See whether the model withstands longer ones."
        return NextStep(reason, _longer_audit(run))
    if not worst.succeeded and audit.limits != "open":
        reason = "Check that the attacks can fool this model at all, with no limits on their edits."
        return NextStep(reason, _text_command("audit", run, model, "open", limits="open"))
    if (
        worst.succeeded
        and not audit.hardened
        and files == run.summary.arguments.data
        and not run.settings.pair_column
    ):
        reason = "Harden the model against such edits, and see what that gains and costs."
        return NextStep(reason, _text_command("harden", run, model, "hardened"))
    other = [
        "--model",
        "your_other_model.py:predict",
        *flags_of(run.settings, ["labels", "threshold"]),
    ]
    return NextStep(
        "See whether the same examples fool another model, such as your next version.",
        command("text", "transfer", str(run.folder), *other),
    )


def after_hardening(run: HardeningRun) -> NextStep:
    """Advise an audit of the hardened model, which is the run's folder wherever that now lies."""
    model = str(run.folder)
    arguments = run.after.summary.arguments
    # The folder is the user's own work, and may name their function or address.
    flags = list(dict.fromkeys([*arguments.flags, "--trust-model"]))
    arguments = replace(arguments, model=["--model", model, *arguments.model[2:]], flags=flags)
    summary = replace(
        run.after.summary, data=run.summary.data, model=model, hardened=True, arguments=arguments
    )
    audit = TextRun(run.folder, run.after.record, summary)
    if summary.inconclusive:
        return after_text(audit)
    return NextStep(
        "This folder is the hardened model. A defence may only slow an attack down, so audit it "
        "with longer searches.",
        _longer_audit(audit),
    )


def like_for_like(first: TextRun, later: TextRun) -> NextStep:
    """Advise the audit that would make the two runs comparable."""
    reason = "Audit again with the first run's data and settings, and compare with that."
    if first.protected_capitals:
        reason = "No audit can repeat the first run's rules. Audit its model again, and compare."
        first, later = later, first
    of_model = {name: getattr(later.settings, name) for name in ModelSettings().deciding()}
    model = [] if later.has_stand_in else _model_of(later)
    again = replace(first, folder=later.folder)
    return NextStep(reason, _text_command("audit", again, model, "matched", **of_model))


def _model_of(run: TextRun) -> list[str]:
    """Return the flags that name the model, and those that it needs to be loaded and called."""
    arguments = run.summary.arguments
    return [*(arguments.model or ["--model", run.summary.model]), *arguments.flags]


def _longer_audit(run: TextRun) -> str:
    budget = max(_MORE * run.summary.budget, TextSettings.budget)
    return _text_command("audit", run, _model_of(run), "longer", budget=budget, max_queries=None)


def _text_command(
    verb: str, run: TextRun, model: Sequence[str], suffix: str, **changes: Any
) -> str:
    arguments, names = run.summary.arguments, list(run.settings.deciding())
    advisers = arguments.advisers
    if verb == "harden":  # It has no use for a paraphraser or a judge.
        changes["family"] = tuple(name for name in run.settings.family if name != PARAPHRASE)
        names = [name for name in names if declared(TextSettings)[name].topic != Topic.ADVISERS]
        advisers = []
    flags = [*advisers, *flags_of(run.settings, names, **changes)]
    return command("text", verb, *arguments.data, *model, *flags, *out_beside(run, suffix))
