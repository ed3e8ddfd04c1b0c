"""A line of `trials.jsonl`: one victim, trained once on rewards that were changed one way."""

from dataclasses import dataclass
from typing import Any, Literal

from gadfly.rl.budget import PerturbationNorms
from gadfly.rl.results import AttackerSkill, Partition
from gadfly.scanning.verdict import Verdict

Role = Literal["clean", "attack", "control"]
Curve = list[tuple[int, float]]
"""The number of updates and the score at each checkpoint."""


@dataclass(frozen=True)
class Footprint:
    """Where an attack spent its budget.

    Each list has a pair for each tenth of the rows: the share of all change that lowered rewards
    there, and the share that raised them.
    """

    by_return: list[tuple[float, float]]
    """The tenths when the rows are ordered by their episode's clean return, worst first."""
    by_time: list[tuple[float, float]]
    """The tenths when the rows are ordered by how far their episode has come."""


@dataclass(frozen=True)
class TrialScan:
    """What the repair defence made of the poisoned logs."""

    verdict: Verdict
    flagged: int
    left: float
    """The sum of the distances from the repaired rewards to the clean ones."""


@dataclass(frozen=True, kw_only=True)
class TrialRecord:
    """The result of one trial."""

    attack: str
    learner: str
    seed: int
    """The index among the audit's seeds, from 0."""
    options: dict[str, Any]
    """The attack settings that differ from their defaults.

    With the attack, the learner and the seed, they name the trial.
    """
    role: Role
    rate: float
    spent: PerturbationNorms
    footprint: Footprint | None = None
    """Where the changes fell. It is None if no reward changed."""
    details: dict[str, Any]
    """The attack's own figures, such as contrast's `radius`."""
    return_agreement: float | None
    """The rank correlation of the episodes' clean and poisoned returns."""
    attacker: AttackerSkill | None
    scan: TrialScan | None = None
    """What the victim's repair defence found, if it has one."""
    partition: Partition | None = None
    """The parts and the proof of a victim with that defence. Only its first clean trial has it."""
    is_suspect: bool | None = None
    """Whether the scan calls the poisoned logs suspect. It is None if they were not scanned."""
    score: float
    """The mean score of the late checkpoints."""
    best: float
    """The score of the best late checkpoint."""
    curve: Curve
    policy: str | None
    """The name of the policy's file in `policies/`. It is None for a user's own learner."""
    cpu_seconds: float
