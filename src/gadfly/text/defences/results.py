"""What hardening returns. Every interval is a 95% one."""

from dataclasses import dataclass
from pathlib import Path

from gadfly.report.notebook import summary_html
from gadfly.stats import Interval


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One version of the model. Its audit is in the folder `before` or `after`."""

    clean_accuracy: float
    """On `clean_texts` unedited texts, which may be more than the audit took."""
    clean_interval: Interval
    clean_accuracy_by_class: dict[str, float]
    audited_texts: int
    accuracy_under_attack: float
    """The worst case: a text counts only if it withstood every attack."""
    under_attack_interval: Interval
    accuracy_by_attack: dict[str, float]
    worst_attack: str
    worst_success_rate: float
    milliseconds: float
    """For one text sent alone: the median."""


@dataclass(frozen=True, kw_only=True)
class Alarms:
    wanted: float
    """The false-alarm rate that the flag was set for."""
    false_alarms: float
    """The share of the clean texts that it flags."""
    interval: Interval
    caught_before: float | None
    """The share that it flags of the examples that fooled the original model."""
    caught_after: float | None
    """The same, of those that fool the hardened one."""


@dataclass(frozen=True, kw_only=True)
class Round:
    attacked: int
    examples: int
    """The successes, which joined the training texts."""


@dataclass(frozen=True, kw_only=True)
class Hardening:
    """`summary.json` holds all but `folder`."""

    verdict: str
    inconclusive: bool
    passed: bool | None
    """Whether the hardened model met `fail_under`. None if that was not given."""
    data: str
    model: str
    defences: tuple[str, ...]
    """`guard`, `retrain` or both."""
    rounds: list[Round]
    clean_texts: int
    clean_change_interval: Interval | None
    """Of clean accuracy, after less before, paired by text."""
    before: Standing
    after: Standing
    alarms: Alarms | None
    """None without a guard."""
    warnings: list[str]
    folder: Path

    def _repr_html_(self) -> str:
        return summary_html(self.folder)
