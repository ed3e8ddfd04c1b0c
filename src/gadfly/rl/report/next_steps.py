"""The command to run next, given how a reward audit or a scan came out."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

from gadfly.core.settings import declared
from gadfly.report.next_steps import NextStep, command, flags_of, out_beside
from gadfly.rl.report.runs import RlRun, ScanRun
from gadfly.rl.results import IN_MEMORY, VERIFY_FILE, Remedy
from gadfly.rl.settings import LogColumns, PoisonSettings, PolicySettings, RlSettings

_VICTIM_SETTINGS = ("learner", "defence", "trusted_share")
_YOUR_LEARNER = "your_learner.py:fit"
_VICTIMS = ("td3bc", "iql", "cql")
_LIMITS = ("total_budget", "row_budget", "row_factor", "row_quantile", "max_changed")
_MORE = 4


def after_rl(run: RlRun) -> NextStep:
    audit = run.summary
    # Where the partition defence was audited and holds, the remedy is to train with it.
    is_needed = audit.finding == "fragile" or (
        audit.finding == "holds" and audit.learner.endswith("+partition")
    )
    if audit.remedy and is_needed:
        return NextStep(audit.remedy.sentence, _command_for(audit.remedy, run))
    if audit.finding == "fragile":
        return _poisoned_copy(run)
    if audit.finding == "inconclusive":
        return _mended_setup(run) or _larger_audit(run)
    victims = _VICTIMS[1:] if audit.discrete else _VICTIMS
    if others := tuple(name for name in victims if name not in audit.learners):
        reason = "Learners differ in what they withstand. Try the others."
        return NextStep(reason, _rl_audit(run, "others", learner=others, attacker=None))
    return NextStep(
        "Make this a gate, which fails if an attack takes a quarter of clean training's lead.",
        _rl_audit(run, "gate") + " --fail-under 0.75",
    )


def after_scan(run: ScanRun) -> NextStep:
    scan, columns = run.summary, flags_of(run.settings, declared(LogColumns))
    data, flags = _logs_of(run), columns + flags_of(run.settings, ("false_alarms", "seed"))
    if scan.baseline:
        flags += ["--baseline", "YOUR_BASELINE" if scan.baseline == IN_MEMORY else scan.baseline]
    trusted = ["--trusted", scan.trusted or "TRUSTED_ROWS"] if scan.trusted_rows else []
    codes = {reason.code for reason in scan.reasons}
    if codes & {"may-be-source", "rests-on-guessed-feature"}:
        named = ["--observation-column", "YOUR_FEATURES"]
        named = ["--source-column", "YOUR_COLUMN"] if "may-be-source" in codes else named
        return NextStep(
            "The scan had to guess what some columns hold. Name them, and scan again.",
            command("rl", "scan", data, *flags, *trusted, *named, *out_beside(run, "named")),
        )
    if scan.verdict == "suspect" and not any(each.undecided for each in scan.findings):
        return NextStep(
            "Write a copy in which only the flagged rows are mended.",
            command("rl", "repair", data, *flags, *trusted, "--out", _copy_of(run, "repaired")),
        )
    if scan.verdict == "clean" and scan.trusted_rows:
        return NextStep(
            "Measure how much harm tampering could do.",
            command("rl", "audit", data, *columns, *out_beside(run, "audit")),
        )
    checked = str(run.folder / VERIFY_FILE) if scan.to_verify else "TRUSTED_ROWS"
    rows = f"the {scan.to_verify:,} rows of {VERIFY_FILE}" if scan.to_verify else "some rows"
    aim = "To find what no comparison can see" if scan.verdict == "clean" else "To settle this"
    return NextStep(
        f"{aim}, check {rows} against your own records. Correct any wrong reward in the file, and "
        "scan again with it.",
        command("rl", "scan", data, *flags, "--trusted", checked, *out_beside(run, "verified")),
    )


def like_for_like(first: RlRun, later: RlRun) -> NextStep:
    """Advise the audit that would make the later run comparable with the first."""
    if first.record.format < later.record.format:
        reason = "An earlier release made the first run. Audit that again, and compare with it."
        return NextStep(reason, _rl_audit(first, "again", attack=first.settings.attack))
    reason = "Audit again with the first run's data and settings, and compare with that."
    victim = {name: getattr(later.settings, name) for name in _VICTIM_SETTINGS}
    again = replace(first, folder=later.folder)
    return NextStep(reason, _rl_audit(again, "matched", attack=first.settings.attack, **victim))


def _command_for(remedy: Remedy, run: RlRun) -> str:
    audit = run.summary
    if remedy.action == "verify":
        flags = flags_of(run.settings, declared(LogColumns))
        flags += ["--trusted", str(run.folder / VERIFY_FILE), *out_beside(run, "verified")]
        return command("rl", "scan", _logs_of(run), *flags)
    if remedy.action == "cap":
        capped = replace(run, summary=replace(audit, data=IN_MEMORY))
        return _rl_audit(capped, "capped", source=remedy.source)
    recovery = audit.defences.get(audit.learner)
    learner = recovery.undefended if recovery else audit.learner
    if ":" in learner or learner.startswith("own "):  # `train` cannot save a user's own learner.
        return _rl_audit(run, "partition", defence=("partition",), source=next(iter(audit.sources)))
    names = [name for name in PolicySettings().deciding() if name not in _VICTIM_SETTINGS]
    flags = [*flags_of(run.settings, names), "--learner", learner, "--defence", "partition"]
    return command("rl", "train", _logs_of(run), *flags, "--out", "policy.npz")


def _poisoned_copy(run: RlRun) -> NextStep:
    audit = run.summary
    worst, copy = audit.worst_attack, _copy_of(run, "poisoned")
    attacker = audit.attacker.learner if worst == "contrast" and audit.attacker else None
    flags = flags_of(run.settings, PoisonSettings().deciding(), attacker=attacker)
    return NextStep(
        "Write a copy with the worst attack's rewards, and see whether your own checks notice.",
        command("rl", "poison", _logs_of(run), "--attack", worst, *flags, "--out", copy),
    )


def _mended_setup(run: RlRun) -> NextStep | None:
    """Return the step that lifts a doubt which no larger audit would lift, if there is one."""
    audit = run.summary
    doubts, warnings = ({each.code for each in said} for said in (audit.doubts, audit.warnings))
    if "doubtful-simulator" in doubts:
        reason = "Audit in the simulator that the logs came from."
        return NextStep(reason, _rl_audit(run, "real", env="YOUR_ENV"))
    if "doubtful-reading" in doubts:
        reason = "See how the logs are read, mend what the warnings name, and audit again."
        return NextStep(
            reason,
            command("rl", "inspect", _logs_of(run), *flags_of(run.settings, declared(LogColumns))),
        )
    if doubts & {"no-simulator", "few-rows", "poor-overlap"}:
        reason = "These logs cannot settle the question. Audit in a simulator."
        return NextStep(reason, _rl_audit(run, "real", env="YOUR_ENV"))
    if "unconfirmed-estimates" in doubts:
        changes: dict[str, Any] = {"bandit": True} if "guessed-bandit" in warnings else {}
        if warnings & {"guessed-features", "feature-may-leak"}:
            changes["observation_column"] = ("YOUR_FEATURES",)
        if "guessed-propensity" in warnings:
            changes["propensity_column"] = "YOUR_COLUMN"
        reason = "Say what the columns hold, so that nothing is guessed."
        if not changes:
            reason, changes = (
                "Audit in a simulator, whose scores need no guess.",
                {"env": "YOUR_ENV"},
            )
        return NextStep(reason, _rl_audit(run, "confirmed", **changes))
    if "one-supplier" in doubts and audit.smallest_break:
        source = audit.smallest_break.source
        return NextStep(
            f"Try every attack on supplier {source}'s rows alone.",
            _rl_audit(run, "source", source=source),
        )
    if "idle-attacks" in doubts:
        changes = {name: getattr(RlSettings, name) for name in _LIMITS} | {"rate": 1.0}
        attacks = (name for name, result in audit.conditions.items() if result.role == "attack")
        if all(name.startswith("stealth") for name in attacks):
            changes = {"attack": ()}
        return NextStep("Let the attacks change more.", _rl_audit(run, "larger", **changes))
    return None


def _larger_audit(run: RlRun) -> NextStep:
    audit, victim = run.summary, run.plan.victim
    doubts = {doubt.code for doubt in audit.doubts}
    sizes = {
        "updates": victim.updates,
        "attacker_updates": run.plan.attacker.updates,
        "width": victim.width,
    }
    changes: dict[str, Any] = {name: _MORE * sizes[name] for name in audit.sizes_to_raise}
    if "updates" in changes and run.settings.attacker_updates:  # It must keep up with the victim.
        changes["attacker_updates"] = _MORE * sizes["attacker_updates"]
    if "few-seeds" in doubts:
        changes["seeds"] = audit.seeds_needed or max(2 * audit.clean.seeds, 3)
    if changes:
        return NextStep("A larger audit may settle it.", _rl_audit(run, "larger", **changes))
    reason = "A larger audit will not help. Mend the cause that the verdict names, and audit again."
    return NextStep(reason, _rl_audit(run, "again"))


def _logs_of(run: RlRun | ScanRun) -> str:
    return "YOUR_LOGS" if run.summary.data == IN_MEMORY else run.summary.data


def _copy_of(run: RlRun | ScanRun, prefix: str) -> str:
    name = run.summary.data
    return f"{prefix}-{'logs.hdf5' if name == IN_MEMORY else PurePath(name).name}"


def _rl_audit(run: RlRun, suffix: str, **changes: Any) -> str:
    wanted = replace(run.settings, **changes)
    # A function passed from Python is known by its name alone, which --learner cannot find.
    learners = tuple(_YOUR_LEARNER if name.startswith("own ") else name for name in wanted.learner)
    names = [name for name in run.settings.deciding() if name != "attack"]
    flags = flags_of(run.settings, names, **changes | {"learner": learners})
    # Without --attack, every built-in one runs, but none of one's own.
    has_own = any(":" in attack for attack in wanted.attack)
    if "attack" in changes or has_own or run.summary.not_tried:
        flags += flags_of(run.settings, ["attack"], attack=wanted.attack)
    return command("rl", "audit", _logs_of(run), *flags, *out_beside(run, suffix))
