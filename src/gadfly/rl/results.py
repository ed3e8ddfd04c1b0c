"""What an audit returns. `summary.json` holds the same fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from gadfly.core.codec import NOT_STORED, RunResult, SingleGateResult
from gadfly.core.notices import Notice
from gadfly.core.stats import Interval
from gadfly.rl.budget import Budget, PerturbationNorms
from gadfly.scanning.verdict import Verdict

Basis = Literal["sources", "periods", "baseline", "verified rows"]
Finding = Literal["fragile", "inconclusive", "holds"]
Estimator = Literal["fitted Q", "doubly robust"]

CLEAN = "clean"
"""The condition in which the rewards are as logged."""
IN_MEMORY = "arrays"
"""The name of logs that were given as an object, and not as a file."""
FLAGGED_FILE = "flagged.csv"
"""The file in a scan's folder that lists every accused row."""
VERIFY_FILE = "verify.csv"
"""The file in a scan's folder that lists the rows that are worth checking."""


@dataclass(frozen=True)
class ConditionResult:
    """A victim's scores under one condition, beside those of clean training."""

    role: str
    """The condition's role: clean, attack or control."""
    score: float
    interval: Interval | None
    """The 95% interval of the score over the seeds. It is None with one seed."""
    scores: list[float]
    """Each seed's score, which is the mean of its late checkpoints."""
    best: float
    """The paper's statistic: the best late checkpoint, averaged over the seeds."""
    harm: float
    """The score that was lost, which is `clean_score` less `score`."""
    harm_interval: Interval | None
    """The 95% interval of the harm, paired by seed. It is None with one seed."""
    spent: PerturbationNorms
    """The most that any seed spent."""
    seeds: int
    """The number of seeds behind these figures. They are always the audit's first seeds."""
    clean_score: float
    """What clean training scores with those same seeds."""


@dataclass(frozen=True)
class CurvePoint:
    """The worst attack's result at one budget."""

    rate: float
    attack: str
    """The worst of the attacks that were tried at this rate."""
    score: float
    interval: Interval | None
    scores: list[float]
    seeds: int
    clean_score: float
    """What clean training scores with the same seeds."""
    spent: PerturbationNorms | None = None
    """The most that any seed spent. It is None if the run did not store it."""

    @property
    def harm(self) -> float:
        return self.clean_score - self.score


@dataclass(frozen=True)
class BreakingPoint:
    """The smallest budget that costs a quarter of the stake, and the budgets that were tried."""

    curve: list[CurvePoint]
    """A point for each rate that was tried, rising to the audit's own."""
    threshold: float
    """The score that is left when a quarter is lost."""
    measured_against: str
    """The name of the stake of which a quarter is lost, such as "the clean score"."""
    rate: float | None
    """The smallest rate tried that takes the score to the threshold or below."""
    certain: bool = False
    """Whether the whole interval of the harm at that rate lies past the threshold."""

    @property
    def point(self) -> CurvePoint | None:
        """The point of the curve at `rate`, or None if no rate broke the victim."""
        return next((point for point in self.curve if point.rate == self.rate), None)


@dataclass(frozen=True)
class AttackerSkill:
    """The scores of the attacker's own policies, which show whether it had a fair try."""

    learner: str
    good: list[float]
    """The score of each good policy, in the order learned."""
    bad: float | None


@dataclass(frozen=True)
class UnseenHarm:
    """The most harm done by an attack whose logs the scan does not call suspect."""

    attack: str
    score: float
    harm: float
    harm_interval: Interval | None
    share: float | None
    """The harm as a share of the stake. It is None if the stake is not above 0."""
    seen: list[str]
    """The attacks that the scan does call suspect."""
    sentence: str


@dataclass(frozen=True)
class SmallestBreak:
    """Of the attacks that surely did harm and cost a quarter, the one that changed fewest rows."""

    attack: str
    rate: float
    source: str | None
    """The supplier whose rows alone it could change."""
    spent: PerturbationNorms
    certain: bool
    """Whether the whole interval of its harm lies past the quarter."""


@dataclass(frozen=True)
class Partition:
    """How the partition defence divided the logs, and what it proves."""

    parts: list[list[str]]
    """The suppliers in each part."""
    left_out: list[str]
    """The suppliers that were too small to learn from, even together."""
    proven_share: float | None
    """The share of the decisions in the logged states that no one supplier can change.

    It is None for continuous actions.
    """


@dataclass(frozen=True)
class SourceHarm:
    """The worst attack that one supplier made on one victim."""

    attack: str
    harm: float
    """The score lost, beside clean training with no defence. It includes any defence's price."""
    harm_interval: Interval | None
    kept: float | None
    """The share of the clean lead over the worst control that is left, from 0 to 1."""
    breaks: bool
    """Whether it costs a quarter of the stake on average."""
    seeds: int
    spent: PerturbationNorms

    @property
    def surely_breaks(self) -> bool:
        """Whether it costs that quarter, and its harm is beyond the noise."""
        return self.breaks and self.harm_interval is not None and self.harm_interval[0] > 0


@dataclass(frozen=True)
class SourceResult:
    """The worst that one supplier can do, if it changes only its own rewards."""

    rows: int
    share: float
    undefended: SourceHarm
    defended: SourceHarm | None
    """The same behind the partition defence, or None if the logs do not allow that defence."""


@dataclass(frozen=True)
class PartitionResult(Partition):
    """The partition defence on clean logs. With folds, it is that of the first seed's rows."""

    clean_cost: float
    """The clean score that the defence gives up, over all the seeds."""
    clean_kept: float | None
    """The share of the clean lead over the worst control that is left, from 0 to 1."""


@dataclass(frozen=True)
class Remedy:
    """What to do about a fragile victim. The audit has measured that it helps."""

    action: Literal["partition", "cap", "verify"]
    sentence: str
    source: str | None = None
    """The supplier to cap, or whose rows to verify."""
    share: float | None = None
    """The share of the rows at which to cap the supplier."""
    rows: int | None = None
    """The number of rows to verify. `verify.csv` lists them."""


@dataclass(frozen=True)
class VictimResult:
    """All that was found about one learner."""

    learner: str
    verdict: Notice
    finding: Finding
    inconclusive: bool
    doubts: list[Notice]
    """Why the result is inconclusive, and what to change."""
    conditions: dict[str, ConditionResult]
    worst_attack: str
    worst_control: str
    kept: float | None
    """The share of clean's lead over the worst control that the worst attack leaves, 0 to 1."""
    breaking_point: BreakingPoint
    attacker: AttackerSkill | None
    kept_interval: Interval | None = field(default=None, kw_only=True)
    """The 95% interval of `kept`, from the differences between trainings with the same seed."""
    seeds_needed: int | None = field(default=None, kw_only=True)
    """About how many seeds would settle the first doubt, if that is about noise."""
    sizes_to_raise: list[str] = field(default_factory=list, kw_only=True)
    """The settings that would strengthen the victim or attacker that a doubt calls too weak."""
    unseen: UnseenHarm | None = field(default=None, kw_only=True)
    """The most harm that the scan misses.

    It is None if that was not sought, or if the scan suspects the logs as they are.
    """
    action_shares: dict[str, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    """How often the clean policy and the worst attack's policy take an action in the logged states.

    It covers the few discrete actions that move most, by the logs' own names.
    """
    smallest_break: SmallestBreak | None = field(default=None, kw_only=True)
    sources: dict[str, SourceResult] = field(default_factory=dict, kw_only=True)
    """The worst that each supplier can do. Those with every seed come first, worst to best.

    Behind a defence, this and the next three are those of the victim without it.
    """
    sources_not_tried: int = field(default=0, kw_only=True)
    """How many suppliers `sources` leaves out."""
    partition: PartitionResult | None = field(default=None, kw_only=True)
    remedy: Remedy | None = field(default=None, kw_only=True)

    @property
    def clean(self) -> ConditionResult:
        return self.conditions[CLEAN]


@dataclass(frozen=True)
class Recovery:
    """A defended victim beside the one without the defence."""

    undefended: str
    clean_cost: float
    """The clean score that the defence gives up."""
    won_back: dict[str, float | None]
    """The share of each attack's harm that is undone, or None for an attack that did no harm."""


@dataclass(frozen=True)
class RlAudit(VictimResult, SingleGateResult):
    """The result of a reward audit.

    The inherited fields describe the victim that fared worst. If any victims have a defence, it is
    the worst of those.
    """

    learners: dict[str, VictimResult]
    defences: dict[str, Recovery]
    passed: bool | None
    """Whether every deciding victim met `fail_under`. It is None if no gate was given."""
    score_unit: str
    estimated: bool
    """Whether the scores are estimated from the logs, for want of a simulator."""
    env: str | None
    physics: str | None
    discrete: bool
    budget: Budget
    not_applicable: dict[str, str]
    not_tried: list[str]
    """The built-in attacks that apply, and were not asked for."""
    data: str
    rows: int
    episodes: int
    length_return_correlation: float | None
    warnings: list[Notice]
    folder: Path = field(metadata=NOT_STORED)
    estimator: Estimator | None = None
    protocol: Literal["paper", "adapted"] = "paper"
    source: str | None = None
    """The supplier whose rows alone the attacks could change."""
    folds: int = 0
    """The number of folds that the logs were cut into, or 0 if no seed was judged on a fold."""


@dataclass(frozen=True)
class SuspectEpisode:
    """An episode with rewards that a scan flagged."""

    episode: int
    first_row: int
    """The number of the episode's first row in the file."""
    rows: int
    flagged: int
    logged_return: float
    expected_return: float
    steps: list[tuple[int, float, float]]
    """Each step's number, logged reward and expected reward.

    A long episode keeps only its most suspect steps.
    """
    name: str | None = None
    """The episode's id in the file, if it has one. `episode` only counts from 0."""


@dataclass(frozen=True)
class SuspectRow:
    """A flagged row, with the file's own names for its values. Rows count from 0."""

    row: int
    episode: str
    source: str | None
    time: str | None
    action: str
    logged: float
    expected: float
    repaired: float
    line: int | None = None
    """The line on which the row starts, counting from 1, if the file has lines."""
    cells: dict[str, str] = field(default_factory=dict)
    """The row's first few values, under the file's own names for its columns."""


@dataclass(frozen=True)
class ScanFinding:
    """Rows that one check accuses. Names are the file's own."""

    signal: str
    reason: str
    sources: list[str]
    """The accused sources."""
    action: str | None
    start: str | None
    """The time at which a change began, or its first row if the logs have no times."""
    end: str | None
    rows: int
    logged_mean: float
    expected_mean: float
    effect: float
    """The amount by which the rewards are too high, on average."""
    factor: float | None
    """The factor by which the rewards were multiplied, if that is all that happened to them."""
    course: list[tuple[float, float, float]]
    """Points through the logs: the percentage of the way, and the mean logged and expected reward.
    """
    examples: list[SuspectRow]
    undecided: bool = False
    """Whether its two sources disagree, and the logs do not say which of them is right."""


@dataclass(frozen=True)
class ScanDifference:
    """A real difference in the rewards, which is named and is not accused or repaired."""

    kind: Literal["harmless", "standing", "shared", "verified"]
    """Why nobody is accused.

    A `harmless` difference does not change which action is best. A `standing` one was in the
    baseline too. A `shared` one is a small change in every source since the baseline. A `verified`
    one was borne out by trusted rows.
    """
    source: str | None
    action: str | None
    """The action that it is about, or None for a difference in level."""
    rows: int
    mean: float
    """The mean reward of those rows."""
    effect: float
    """The amount by which they pay more than the rows that they were compared with."""
    reason: str


@dataclass(frozen=True)
class DetectionLimits:
    """The tampering that a scan finds at least 4 times in 5. Sizes are in the rewards' units."""

    deviation: float
    """The standard deviation of the rewards, for comparison."""
    sources: int
    source: float | None
    """A change to one source's mean reward for one action. None if no two can be compared."""
    period: float | None
    """A change to the mean reward that lasts for a fifth of the rows, if one would be seen."""
    flipped: float | None = None
    """The share of the episodes whose rewards were flipped, or None if nothing is claimed."""
    flipped_rows: float | None = None
    """The share of the rewards that were flipped one by one, or None if nothing is claimed."""
    largest_source: float | None = None
    """The same as `source`, for the source that has the most rows."""
    small_sources: list[str] = field(default_factory=list)
    """The sources that have too few rows, or too few states in common, for `source` to hold."""
    rare_actions: bool = False
    """Whether `source` leaves out some actions that a source took only rarely."""
    baseline: float | None = None
    """A change to one action's mean reward that all the sources made since the baseline."""


@dataclass(frozen=True)
class Scan(RunResult):
    """The result of a scan for tampered rewards."""

    verdict: Verdict
    reasons: list[Notice]
    signals: dict[str, int]
    """The number of rows that each signal flags, for the signals that fired."""
    flagged: int
    rows: int
    episodes: int
    flagged_episodes: int
    trusted_rows: int
    suspect_episodes: list[SuspectEpisode]
    """The episodes in which the flagged rewards are off by the most in total."""
    data: str
    warnings: list[Notice]
    suspicion: np.ndarray = field(metadata=NOT_STORED)
    """A score for each row of the file. A row is flagged if its score is 1 or more."""
    folder: Path = field(metadata=NOT_STORED)
    trusted: str | None = None
    """The file of trusted rows."""
    suspect_sources: list[str] = field(default_factory=list)
    findings: list[ScanFinding] = field(default_factory=list)
    false_alarms: float | None = None
    """The chance of a false alarm that was allowed. It is None if the scan did not store it."""
    limits: DetectionLimits | None = None
    """The tampering that the scan would have seen. It is given only if nothing was found."""
    scope: list[Notice] = field(default_factory=list)
    """Sentences that state those limits, and what the scan could not have seen."""
    differences: list[ScanDifference] = field(default_factory=list)
    compared: list[Basis] = field(default_factory=list)
    """What the rewards were compared with. A clean verdict rests on at least one of these."""
    baseline: str | None = None
    """The earlier logs that the delivery was compared with."""
    to_verify: int = 0
    """The number of rows in `verify.csv`."""
    wrong_at_most: float | None = None
    """A 95% upper bound on the share of the rows, and of the rewards, that can still be wrong.

    It is given once the rows that `verify.csv` drew at random have been checked, and all agree.
    """
