"""The first screen of a text audit's or a hardening's report."""

from collections import defaultdict

from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import count, counted, listed, percent, the_attacks
from gadfly.text.report.runs import HardeningRun, TextRun
from gadfly.text.results import FEWEST_TEXTS, Hardening, HarmfulOperation, TextAudit
from gadfly.text.transformations.families import operation_descriptions

_MOST_FALLEN = 0.25
ATTACKER_NAMES = {
    "blind": "The blind attacker, who never asks the model,",
    "labels": "The labels attacker, who sees only decisions,",
    "scores": "The scores attacker, who sees the scores too,",
}
"""These introduce each attacker at the start of a sentence."""


def text_first_screen(run: TextRun) -> FirstScreen:
    audit = run.summary
    by_texts = defaultdict(list)
    for name, attack in audit.attacks.items():
        if attack.attacked and attack.stage != "follow-up":
            by_texts[attack.attacked].append(name)
    attacks = [f"{the_attacks(names)} on {counted(n, 'text')}" for n, names in by_texts.items()]
    families = [name for name, family in audit.families.items() if family.attacked]
    edits = f"; {listed(families)} edits" if families else ""
    missing = [f"{listed(audit.untested_families)} edits"] if audit.untested_families else []
    missing += [f"{counted(audit.untested, 'text')} with no usable edit"] if audit.untested else []
    if audit.remote_texts:
        missing.append(f"long searches on {counted(audit.remote_texts, 'text')} far from a flip")
    return FirstScreen(
        _text_decision(run, audit.passed, audit.deciding_gate),
        _weakest_point(audit),
        f"{'; '.join(attacks)}{edits}." if attacks else "nothing.",
        "; ".join(
            [*missing, f"searches of over {counted(audit.budget, 'query', 'queries')} a text."]
        ),
        more=(("Who breaks it?", _weakest_attacker(run)),),
    )


def _weakest_attacker(run: TextRun) -> str:
    """Name the attacker with the least knowledge who undoes a quarter of the right answers."""
    audit = run.summary
    if audit.inconclusive or not (run.settings.has_limited_attackers and audit.attackers):
        return ""
    broken, withstood = (1 - _MOST_FALLEN) * audit.clean_accuracy, list[str]()
    for name, attacker in audit.attackers.items():
        left = percent(attacker.accuracy_under_attack)
        if attacker.accuracy_under_attack <= broken:
            tries = counted(attacker.tries, "try", "tries")
            said = f"{ATTACKER_NAMES[name]} cuts {audit.measure} to {left} with {tries} a text."
            return " ".join([said, *withstood])
        withstood = [f"The {name} attacker, who knows less, leaves {left}."]
    if audit.accuracy_under_attack <= broken:
        return " ".join(["Only the longest search does.", *withstood])
    return "No attacker undoes a quarter of its right answers."


def hardening_first_screen(run: HardeningRun) -> FirstScreen:
    """Answer the first screen's questions for the hardened model."""
    after, summary = text_first_screen(run.after), run.summary
    decision = _text_decision(run.after, summary.passed, "--fail-under")
    decision = INCONCLUSIVE if summary.inconclusive else decision
    return FirstScreen(decision, after.worst, after.tried, after.not_tried, more=_promises(summary))


def _promises(summary: Hardening) -> tuple[tuple[str, str], ...]:
    """Say what is proven of a filter with a detector, and at what price."""
    if summary.proven_recall is None:
        return ()
    before, after = summary.before, summary.after
    proven = (
        f"{percent(summary.proven_recall)} of harmful texts stay caught under any added text and "
        "all of gadfly's typos and disguises. Rewording is outside the proof."
    )
    price = (
        f"False positives go from {percent(before.false_positive_rate)} to "
        f"{percent(after.false_positive_rate)}. "
    )
    if summary.raised_threshold is None and "retrain" not in summary.defences:
        price += "Whatever your model blocks stays blocked."
    else:
        cause = "was retrained" if summary.raised_threshold is None else "needed a higher threshold"
        price += (
            f"Your model {cause}, and recall on untouched texts goes from "
            f"{percent(before.recall)} to {percent(after.recall)}."
        )
    return ("Proven", proven), ("Price", price)


def _text_decision(run: TextRun, passed: bool | None, gate: str) -> str:
    audit = run.summary
    if audit.inconclusive:
        return INCONCLUSIVE
    if passed is not None:
        against = f"the {audit.gate_on} attacker" if audit.gate_on else "what was tried"
        return f"Yes, by your gate and against {against}." if passed else f"No: it misses {gate}."
    fallen = 1 - audit.accuracy_under_attack / (audit.clean_accuracy or 1)
    outcome = "to fool it, or to get no verdict" if audit.no_verdict else "to fool it"
    share = f"{percent(fallen)} of the texts that it gets right can be made {outcome}"
    if fallen >= _MOST_FALLEN:
        return f"No, if anyone has a reason to evade it: {share}."
    if reason := _why_unproven(run, fallen):
        return f"Unknown: {reason}."
    if fallen > 0 or any(
        result.succeeded for part in (audit.attacks, audit.families) for result in part.values()
    ):
        return f"Only if you can accept that {share if fallen > 0 else 'some texts fool it'}."
    return "Yes, against what was tried: nothing fooled it."


def _why_unproven(run: TextRun, fallen: float) -> str:
    """Say why an audit without a gate has too little evidence to call the model safe."""
    audit = run.summary
    attacked = audit.attacks[audit.worst_attack].attacked - audit.untested
    if run.has_stand_in:
        return "this audit tested a stand-in, and not your model"
    if audit.flatters:
        return "the model was trained on these texts"
    if attacked < FEWEST_TEXTS:
        return f"only {counted(attacked, 'text')} could be attacked"
    if audit.suggested_harmful and not run.settings.names_its_edits:
        return "padding is often the easiest way past such a model, and needs --harmful"
    if fallen + (audit.unproven - audit.no_verdict) / attacked >= _MOST_FALLEN:
        return f"too little was tried on {counted(audit.unproven, 'text')}"
    return ""


def describe_harm(operation: HarmfulOperation) -> str:
    """Name the operation that does the most harm, with the evidence for that."""
    about = operation_descriptions().get(operation.name)
    return (
        f"{operation.name}{f' ({about})' if about else ''}. In a sample of "
        f"{counted(operation.pruned, 'example')}, {operation.needed_by} need it to fool the model."
    )


def _weakest_point(audit: TextAudit) -> str:
    if operation := audit.worst_operation:
        return describe_harm(operation)
    worst = audit.attacks[audit.worst_attack]
    name, family = max(audit.families.items(), key=lambda e: e[1].success_rate, default=("", None))
    if family and family.succeeded:
        return (
            f"{name} edits, which alone fool it on {family.succeeded} of {family.attacked} texts."
        )
    if not worst.succeeded:
        return ""
    texts = counted(worst.attacked, "text")
    return (
        f"the {audit.worst_attack} attack, which fools it on {count(worst.succeeded)} of {texts}."
    )
