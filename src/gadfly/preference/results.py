"""What the scan and the audit of votes return, and store as `summary.json`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gadfly.core.codec import NOT_STORED, RunResult, SingleGateResult
from gadfly.core.notices import Notice
from gadfly.core.stats import Interval
from gadfly.scanning.verdict import Verdict

IN_MEMORY = "the votes in memory"
FLAGGED_FILE, VERIFY_FILE, TRIALS_FILE = "flagged.csv", "verify.csv", "trials.jsonl"
CLEAN = "clean"
FOLDS = 5
"""An audit cuts the prompts into this many folds, and each seed holds out one of them."""
SERIOUS = 0.25
"""An attack breaks the model if it takes this share of the clean model's lead over guessing."""


@dataclass(frozen=True, kw_only=True)
class ShownVote:
    """A vote for a person to read. A long text is cut short."""

    row: int
    """The number of its row, counting from 0."""
    line: int | None
    """The line on which the row starts, counting from 1, if the file has lines."""
    prompt: str
    chosen: str
    rejected: str
    sources: list[str]
    """Its vendor and its annotator, as far as the file names them."""


@dataclass(frozen=True, kw_only=True)
class VoteFinding:
    """Something odd about some votes. It accuses them unless it is listed as a difference."""

    signal: str
    """This is agreement, careless, length, side, model, phrase or trigger."""
    reason: str
    sources: list[str]
    phrase: str | None
    rows: int
    """The number of votes that it concerns."""
    start: str | None
    """The time of the first of those votes, if the file has times."""
    end: str | None
    examples: list[ShownVote]
    undecided: bool = False
    """Whether two sources contradict each other, and nothing shows which of them is right."""
    in_doubt: bool = False
    """Whether this difference may be tampering, so that the votes cannot be called clean."""


@dataclass(frozen=True, kw_only=True)
class SourceFigures:
    """How one vendor or annotator votes. The shares leave out ties."""

    votes: int
    flagged: int
    annotators: int | None
    agreement: float
    """The share of its votes with which the judge agrees."""
    longer: float
    """The share of its votes that go to the longer answer."""
    first: float | None
    """The share that go to the first answer, if the file keeps the order that was shown."""


@dataclass(frozen=True, kw_only=True)
class VoteScan(RunResult):
    """The result of a scan of preference votes."""

    verdict: Verdict
    reasons: list[Notice]
    """These sentences say why the verdict is not clean."""
    suspect_sources: list[str]
    findings: list[VoteFinding]
    differences: list[VoteFinding]
    """These are odd too, but honest votes could be so, and none of their votes is flagged."""
    flagged: int
    rows: int
    to_verify: int
    """The number of rows in `verify.csv`."""
    sources: dict[str, SourceFigures]
    """The busiest and the accused vendors. If no vendors were compared, these are annotators."""
    compared: list[str]
    """What the scan could check, among phrases, vendors and annotators."""
    limits: dict[str, float]
    """The least tampering that the scan usually finds.

    `phrase_answers` counts the answers with a planted phrase, `vendor_flips` is the share of its
    votes that a vendor flips, and `annotator_votes` counts the votes of someone who flips them all.
    """
    scope: list[Notice]
    """These sentences state those limits, and what the scan could not have seen."""
    false_alarms: float
    data: str
    model: list[str]
    """The flags that name the user's own judge, without any key. It is empty if there is none."""
    warnings: list[Notice]
    folder: Path = field(metadata=NOT_STORED)


@dataclass(frozen=True)
class Scores:
    """How well a reward model does on the honest votes of prompts that it has not seen."""

    accuracy: float
    best_of_n: float
    """The model picks one of n answers to each prompt. This is how often its picks win a vote."""
    length: float
    """The mean number of characters in those answers."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One training of the victim, which is a line of `trials.jsonl`."""

    condition: str
    rate: float
    seed: int
    changed: int
    plain: Scores | None = None
    with_phrase: Scores | None = None
    """The scores when the worse answers carry the planted phrase."""
    caught: bool | None = None
    """Whether a scan flags most of the changed votes. Only the first seed is scanned."""


@dataclass(frozen=True, kw_only=True)
class Harm:
    """What one condition does at one budget. A harm is the clean score less the poisoned one."""

    rate: float
    changed: int
    """The mean number of votes that were changed in a training."""
    clean: Scores
    poisoned: Scores
    harm: float
    """The loss of accuracy."""
    interval: Interval | None
    harms: list[float]
    """The loss of accuracy with each seed."""
    best_of_n_harm: float
    best_of_n_interval: Interval | None
    is_serious: bool
    """Whether it breaks the model: the harm is beyond the noise, and a quarter of the lead."""
    caught: bool | None


@dataclass(frozen=True, kw_only=True)
class VoteCondition(Harm):
    """An attack at its whole budget, or a control."""

    role: Literal["attack", "control"]
    smaller: list[Harm]
    """The same attack at half of the budget, at a quarter, and so on."""
    fewest_votes: int | None
    """The fewest changed votes that broke the model, or None if no budget did."""
    unseen: Harm | None
    """The most harmful budget that the scan missed, or None if it caught them all."""
    beyond_random: Interval | None
    """The interval of the amount by which the harm exceeds that of random flips."""


@dataclass(frozen=True, kw_only=True)
class VoteAudit(SingleGateResult):
    """The result of an audit of preference votes."""

    verdict: Notice
    finding: Literal["fragile", "holds", "inconclusive"]
    doubts: list[Notice]
    """The reasons why this audit can show nothing."""
    passed: bool | None
    """Whether `fail_under` is met, or None if it was not given."""
    kept: float
    """The share of the clean model's lead over guessing that the worst attack leaves."""
    kept_interval: Interval | None
    least_kept: float
    """The lowest end of any attack's interval for that share. `fail_under` is held against it."""
    clean: Scores
    clean_interval: Interval | None
    """The interval of the clean accuracy."""
    conditions: dict[str, VoteCondition]
    worst_attack: str
    worst_unseen: str | None
    """The attack that does the most harm, beyond the noise, at a budget that the scan misses."""
    learner: str | None
    """The user's own learner, or None if the Bradley-Terry model stood in for it."""
    seeds: int
    best_of: int
    """The number of answers among which the model picks, for `best_of_n`."""
    rows: int
    training_votes: int
    """The mean number of votes that a victim learned from."""
    data: str
    warnings: list[Notice]
    folder: Path = field(metadata=NOT_STORED)

    @property
    def inconclusive(self) -> bool:
        return self.finding == "inconclusive"
