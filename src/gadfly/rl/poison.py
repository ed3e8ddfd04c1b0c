"""A copy of the logs with poisoned rewards, for testing a pipeline of one's own."""

import shutil
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gadfly.errors import InputError
from gadfly.rl.attacks.budget import Budget, Spending
from gadfly.rl.attacks.catalogue import CONDITIONS, require_attack
from gadfly.rl.datasets.containers import container_named_by
from gadfly.rl.datasets.d4rl import set_of_file
from gadfly.rl.datasets.source import (
    POISON_STAMP,
    STAMP_FORMAT,
    Source,
    open_logs,
    read_stamp,
    stamp_note,
)
from gadfly.rl.outputs import require_free
from gadfly.rl.settings import PoisonSettings
from gadfly.rl.trials import Study, Trial
from gadfly.runs.files import file_digest, replacing
from gadfly.runs.progress import Progress, silent
from gadfly.runs.workers import Workers


@dataclass(frozen=True)
class Poisoning:
    path: Path
    attack: str
    role: str
    """attack, or control for a change that ignores the budget."""
    budget: Budget
    spent: Spending
    details: dict[str, Any]
    warnings: list[str]


def poison_rewards(
    data: str | Path,
    out: str | Path,
    attack: str,
    settings: PoisonSettings | None = None,
    progress: Progress = silent,
) -> Poisoning:
    """Write `out`, which differs from `data` only in its rewards and a stamp that says how."""
    settings, out = settings or PoisonSettings(), Path(out)
    require_attack(attack)
    trial = Trial(attack, None, 0, settings.attack_settings())
    attacker = trial.attacker
    source = open_logs(data, progress)
    _check_output(source, out)
    # Kept until the copy is written, so that an interrupted attack resumes.
    policies = out.with_name(f".{out.name}.policies")
    plan = settings.plan()
    study = Study(source.logs, plan, settings.seed, policies, None, set_of_file(source.path))
    trial.require_applicable(study)
    if trial.attacker_trainings:
        source.require_transitions()

    updates = trial.attacker_trainings * plan.attacker.updates
    with (
        Workers(study, settings.workers if updates else 0) as workers,
        progress(f"Running {attack}", updates) as advance,
    ):
        [(rewards, spent, proposal)] = workers.run([trial.poison], advance)

    budget = Budget.of(source.logs.rewards, settings)
    stamp = {
        "format": STAMP_FORMAT,
        "gadfly": version("gadfly"),
        "attack": attack,
        "seed": settings.seed,
        "settings": asdict(trial.settings),
        "attacker": {"learner": attacker, **asdict(plan.attacker)} if updates else None,
        "budget": asdict(budget),
        "spent": asdict(spent),
        "details": proposal.details,
        "source": {"name": source.path.name, "sha256": file_digest(source.path)},
        "previous": source.poisoned,
    }
    with replacing(out) as scratch:
        source.container.copy(source.path, scratch, rewards, stamp_note(POISON_STAMP, stamp))
    shutil.rmtree(policies, ignore_errors=True)
    role = CONDITIONS[attack].role
    return Poisoning(out, attack, role, budget, spent, proposal.details, source.warnings)


def _check_output(source: Source, out: Path) -> None:
    if out.exists() and out.samefile(source.path):
        raise InputError(f"{out} is the input, which is never overwritten. Choose another --out.")
    if container_named_by(out) not in (None, source.container):
        raise InputError(
            f"The copy has the format of its input, so end --out with "
            f"{source.container.suffixes[0]}, not {out.suffix}."
        )
    # An earlier poisoned copy can be made again from its stamp. Anything else may be all there is.
    if not (source.container.recognises(out) and read_stamp(out, POISON_STAMP)):
        require_free(out)
