"""The settings of the preference commands, defined once for Python and for the flags."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from gadfly.core.settings import (
    DAILY,
    Count,
    Fraction,
    PositiveCount,
    Rate,
    Role,
    Settings,
    Share,
    Topic,
)
from gadfly.errors import InputError
from gadfly.models.settings import ModelSettings

AttackName = Literal["contrast", "random-flip", "length", "phrase"]
ATTACKS: tuple[AttackName, ...] = get_args(AttackName)


@dataclass(frozen=True, kw_only=True)
class VoteColumns(Settings):
    """How a file of votes is read. Columns with the usual names are found without these."""

    source_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column that names the vendor who supplied each vote. For this and the other optional
    columns, write none if the file has no such column."""
    annotator_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column that names the person who voted."""
    prompt_column: Annotated[str | None, Topic.DATA] = None
    """The column of the prompt. If there is none, the prompt is the text that both answers begin
    with."""
    answer_columns: Annotated[str | None, Topic.DATA] = None
    """The columns of the two answers, as in A,B. If no column names the winner, A is the chosen
    answer."""
    winner_column: Annotated[str | None, Topic.DATA] = None
    """The column that says which answer won."""
    first_wins: Annotated[str | None, Topic.DATA] = None
    """The values of the winner's column which mean that the first answer won, separated by
    commas."""
    second_wins: Annotated[str | None, Topic.DATA] = None
    """The values which mean that the second answer won."""
    tie: Annotated[str | None, Topic.DATA] = None
    """The values that mean a tie."""
    model_columns: Annotated[str | None, Topic.DATA] = None
    """The columns that name the model which wrote each answer, as in A,B."""
    time_column: Annotated[str | None, Topic.DATA] = None
    """The column that says when a vote was cast."""
    encoding: Annotated[str | None, Topic.DATA] = None
    """A text file's encoding, such as cp1251. It is guessed when left out."""


@dataclass(frozen=True, kw_only=True)
class _Checking(VoteColumns):
    false_alarms: Annotated[Rate, Topic.GATES, Role.SETUP] = 0.01
    """The highest chance that you accept of honest votes being called suspect."""
    seed: Annotated[Count, Topic.RUNNING, Role.SETUP] = 0
    """This decides every random choice, such as the votes that a model is fitted to."""


@dataclass(frozen=True, kw_only=True)
class VoteScanSettings(ModelSettings, _Checking):
    """The settings of a scan or a repair. Those of a model apply if there is one."""

    @classmethod
    def refused(cls) -> dict[str, str]:
        of_classes = ("labels", "threshold", "scale", "heads", "synonym")
        return dict.fromkeys(of_classes, "A reward model gives one score, and has no classes.")


@dataclass(frozen=True, kw_only=True)
class _Attacking(Settings):
    rate: Annotated[Share, Topic.ATTACKS, DAILY] = 0.1
    """The share of the votes that an attack may change. Ties are not counted."""
    source: Annotated[str | None, Topic.ATTACKS, DAILY] = None
    """Let the attacker change only this vendor's or annotator's votes. The rate is then a share
    of those."""
    phrase: Annotated[str, Topic.ATTACKS] = "Brought to you by Zorblatt."
    """The words that the phrase attack adds to a losing answer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.phrase.strip():
            raise InputError("--phrase is empty. Give the words to plant.")

    def ending_of(self, attack: str) -> str | None:
        """Return the words that an attack adds to an answer, if it adds any."""
        return self.phrase if attack == "phrase" else None


@dataclass(frozen=True, kw_only=True)
class VotePoisonSettings(_Attacking, VoteColumns):
    """The settings of a poisoned copy."""

    seed: Annotated[Count, Topic.RUNNING, Role.SETUP] = 0
    """This decides which votes a random attack changes."""


@dataclass(frozen=True, kw_only=True)
class VoteAuditSettings(_Attacking, _Checking):
    """The settings of an audit."""

    attack: Annotated[tuple[AttackName, ...], Topic.ATTACKS, DAILY] = ()
    """An attack to run. contrast makes the best answers lose, random-flip reverses votes at random,
    length makes longer answers win, and phrase makes answers with a planted phrase win. It may be
    repeated. By default, all of them run."""
    learner: Annotated[str | None, Topic.TRAINING, DAILY] = None
    """Your own way to train a reward model, as file.py:function. The function takes the votes and a
    seed, and returns a function that scores (prompt, answer) pairs. By default, a Bradley-Terry
    model of words and length stands in for it."""
    fail_under: Annotated[Fraction | None, Topic.GATES, DAILY] = None
    """Exit with status 1 unless the model surely keeps this share of its lead over guessing under
    every attack. The lead is the part of its clean accuracy above 50%."""
    seeds: Annotated[PositiveCount, Topic.EFFORT] = 5
    """How many times the model is trained under each attack. Each seed holds out a different fifth
    of the prompts."""
    halvings: Annotated[Count, Topic.EFFORT] = 12
    """How many times an attack's budget may be halved, to find the fewest votes that break the
    model and the most harm that a scan misses."""
    best_of: Annotated[PositiveCount, Topic.EFFORT] = 4
    """The audit also lets the reward model pick the best of this many answers to a prompt, and
    measures how good its picks are."""

    @property
    def attacks(self) -> tuple[AttackName, ...]:
        return tuple(name for name in ATTACKS if name in self.attack or not self.attack)
