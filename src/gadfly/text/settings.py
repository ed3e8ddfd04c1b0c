"""What a user may choose about a text audit. Imports nothing heavy, because `--help` reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args

from gadfly.errors import InputError

AttackName = Literal[
    "reinforcebug", "reinforcebug-paper", "textfooler", "textbugger", "greedy", "random"
]
LimitsName = Literal["default", "strict", "paper", "open"]
NameFinderName = Literal["rule", "spacy"]


@dataclass(frozen=True, kw_only=True)
class Columns:
    text_column: str | None = None
    """The column that holds the texts. Guessed when left out."""
    label_column: str | None = None
    """The column that holds the labels. Guessed when left out."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """How a model's answers are asked for and read."""

    labels: tuple[str, ...] = ()
    """The classes in the order of the model's answers, as a,b. By default, sorted."""
    threshold: str | None = None
    """CLASS=P: the model decides for CLASS from probability P on, not by the likeliest class."""
    batch_size: int = 256
    """The most texts in one call to the model."""

    def __post_init__(self) -> None:
        labels = tuple(map(str, _as_tuple(self.labels)))
        if len(labels) == 1:
            labels = tuple(label.strip() for label in labels[0].split(","))
        object.__setattr__(self, "labels", labels)
        if len(set(labels)) < len(labels):
            raise InputError("--labels names a class twice. Give each once.")
        for field in fields(self):
            value, flag = getattr(self, field.name), "--" + field.name.replace("_", "-")
            least = 0 if field.name in ("budget", "learn_texts", "seed") else 1
            if value is not None and field.type in (int, int | None) and value < least:
                raise InputError(f"{flag} is {value}. Give a whole number of {least} or more.")
            if value is not None and field.type in (float, float | None) and not 0 <= value <= 1:
                raise InputError(f"{flag} is {value}. Give a number from 0 to 1.")


@dataclass(frozen=True, kw_only=True)
class TextSettings(Columns, ModelSettings):
    attack: tuple[AttackName, ...] = ("reinforcebug", "greedy", "random")
    """An attack to run. Repeat the flag for several."""
    budget: int = 100
    """Queries for each attacked text."""
    max_texts: int | None = None
    """Attack at most this many texts."""
    max_queries: int | None = None
    """Send the model at most this many texts in all, learning included."""
    only_class: str | None = None
    """Attack only texts of this class."""
    toward: str | None = None
    """Count only a change to this class as a success."""
    limits: LimitsName = "default"
    """What an edit may do."""
    protect: tuple[str, ...] = ()
    """A regular expression whose matches are never edited. Repeat the flag for several."""
    names: NameFinderName = "rule"
    """How names are found. spacy needs the extra of that name."""
    replacements: int = 4
    """Replacements that each operation offers for a word."""
    glove: Path | None = None
    """GloVe vectors, as the source of related words."""
    counter_fitted: Path | None = None
    """Counter-fitted vectors, as a further source of synonyms."""
    policy: Path | None = None
    """An earlier run's folder, whose learned policies are reused."""
    learn_share: float = 0.7
    """The share of DATA to learn on, unless a split column or a second file says otherwise."""
    learn_texts: int | None = None
    """Learn on at most this many texts. By default 5,000; 500 for reinforcebug-paper."""
    paper_episodes: int = 30
    """reinforcebug-paper: episodes of learning."""
    paper_words: int = 500
    """reinforcebug-paper: how many of the commonest words the word selector considers."""
    paper_phi: float = 0.9
    """reinforcebug-paper: the success rate that ends an episode."""
    fail_under: float | None = None
    """Exit with status 1 unless accuracy under attack is at least this (0-1)."""
    seed: int = 0
    """Decides the split, the sample of texts and every random choice."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("attack", "protect"):
            object.__setattr__(self, name, tuple(dict.fromkeys(_as_tuple(getattr(self, name)))))
        for name in ("glove", "counter_fitted", "policy"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(value))
        self._check()

    def concerns(self, label: str) -> bool:
        """Whether texts of this class are attacked."""
        return label != self.toward and self.only_class in (None, label)

    def _check(self) -> None:
        choices: list[tuple[str, str, object]] = [
            *(("attack", name, AttackName) for name in self.attack or ("",)),
            ("limits", self.limits, LimitsName),
            ("names", self.names, NameFinderName),
        ]
        for name, value, known in choices:
            if value not in get_args(known):
                raise InputError(
                    f"--{name} is {value!r}. Choose from {', '.join(get_args(known))}."
                )
        if self.only_class is not None and self.only_class == self.toward:
            raise InputError("--only-class and --toward are the same class. Drop or change one.")


def _as_tuple(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
