"""A model's decisions on unedited texts, stored so that two audits can be paired text by text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gadfly.core.codec import decode, plain
from gadfly.core.files import read_json, require_format, write_json
from gadfly.core.stats import Interval, rate_interval
from gadfly.text.results import SliceResult

_FILE = "decisions.json"


@dataclass(frozen=True)
class Decided:
    """The decision on one text. The text itself is not kept, because it may be private."""

    key: str
    """A hash of the text."""
    is_harmful: bool | None
    """Whether the text belongs to the harmful class. It is None if there is no such class."""
    is_right: bool
    """With a harmful class, this says that a harmful text was stopped or an honest one was not."""
    probability: float | None
    """The model's probability of the harmful class, if there is one and the model gave scores."""


@dataclass(frozen=True)
class Decisions:
    """The decisions on the honest texts of an audit, and on each of its slices."""

    honest: list[Decided] = field(default_factory=list)
    slices: dict[str, list[Decided]] = field(default_factory=dict)
    format: int = 1

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, plain(self))

    @classmethod
    def read(cls, folder: Path) -> "Decisions":
        if not (path := folder / _FILE).exists():
            return cls()
        require_format(stored := read_json(path), cls.format, path)
        return decode(cls, stored, path)


def slice_result(decisions: Sequence[Decided]) -> SliceResult:
    caught = [each.is_right for each in decisions if each.is_harmful]
    blocked = [not each.is_right for each in decisions if each.is_harmful is False]
    accuracy, interval = _share([each.is_right for each in decisions])
    recall, recall_interval = _share(caught)
    false_positive_rate, false_positive_interval = _share(blocked)
    return SliceResult(
        texts=len(decisions),
        accuracy=accuracy,
        interval=interval,
        harmful_texts=len(caught),
        recall=recall,
        recall_interval=recall_interval,
        honest_texts=len(blocked),
        false_positive_rate=false_positive_rate,
        false_positive_interval=false_positive_interval,
    )


def _share(hits: Sequence[bool]) -> tuple[float | None, Interval | None]:
    return (sum(hits) / len(hits), rate_interval(sum(hits), len(hits))) if hits else (None, None)
