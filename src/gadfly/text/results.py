"""What a text audit returns. Every interval is a 95% one."""

from dataclasses import dataclass, field
from pathlib import Path

from gadfly.report.notebook import summary_html
from gadfly.stats import Interval
from gadfly.text.run.examples import Example


@dataclass(frozen=True)
class Mean:
    mean: float | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One attack on a set of texts that the model got right."""

    attacked: int
    succeeded: int
    out_of_budget: int
    success_rate: float
    interval: Interval
    mean_queries: float
    """Over the attacked texts, failures included."""
    queries_per_success: float | None
    measures: dict[str, Mean]
    """Over the successes. `link_changed` is over those that hold a link."""


@dataclass(frozen=True, kw_only=True)
class AttackResult(Tally):
    clean_accuracy: float
    accuracy_under_attack: float
    classes: dict[str, Tally]
    success_by_queries: list[tuple[int, float]]
    """The success rate that each smaller budget would have reached, at the steps."""
    operations: dict[str, int]
    """Edits in the successes."""
    words: dict[str, int]
    """The words edited in most successes, with their number."""
    learning_queries: int
    learning_curve: list[dict[str, float]]
    payoff_texts: int | None = None
    """From this many texts on, its successes cost fewer queries, learning included, ..."""
    payoff_against: str | None = None
    """... than those of this attack, the thriftiest of the run that does not learn."""


@dataclass(frozen=True, kw_only=True)
class TextAudit:
    """`summary.json` holds all but `folder`, `examples`, `seconds` and `resumed_answers`."""

    verdict: str
    inconclusive: bool
    passed: bool | None
    """Whether `fail_under` was met. None if it was not given."""
    data: str
    text_column: str
    label_column: str | None
    model: str
    hardened: bool
    """Whether the model is a folder from `text harden`."""
    labels: tuple[str, ...]
    threshold: str | None
    """The decision rule, if it is not the likeliest class."""
    limits: str
    budget: int
    encoder: str
    """What `similarity` is a cosine on."""
    texts: int
    """Attacked and skipped."""
    clean_accuracy: float
    clean_interval: Interval
    accuracy_under_attack: float
    """The worst case: a text counts only if it withstood every attack."""
    under_attack_interval: Interval
    worst_attack: str
    queries_total: int
    attacks: dict[str, AttackResult]
    warnings: list[str]
    folder: Path
    examples: list[Example] = field(repr=False)
    seconds: dict[str, float]
    """The time that each attack took, without learning, added up over the workers."""
    resumed_answers: int
    """Answers taken from the folder's journal instead of the model."""
    clean_accuracy_by_class: dict[str, float] = field(default_factory=dict)
    """With a sample of the classes that were not attacked."""
    untested: int = 0
    """Texts in which no attack found an edit to try. `fail_under` leaves them out."""
    lacks_evidence: bool = False
    """Whether it is inconclusive only because `fail_under` needs more texts or queries."""
    raise_to: dict[str, int] = field(default_factory=dict)
    """The settings that would give `fail_under` the evidence that it lacks."""

    def _repr_html_(self) -> str:
        return summary_html(self.folder)
