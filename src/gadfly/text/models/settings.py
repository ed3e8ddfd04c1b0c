"""What a user may choose about training. Imports nothing heavy, because `--help` reads it."""

from dataclasses import dataclass
from typing import Literal, get_args

from gadfly.errors import InputError

Architecture = Literal["linear", "wordcnn", "charcnn", "bilstm", "rcnn"]
ARCHITECTURES: tuple[Architecture, ...] = get_args(Architecture)


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    arch: Architecture = "linear"
    """The kind of classifier."""
    seed: int = 0
    """Decides the validation split, the first weights and the order of the batches."""
    validation_share: float = 0.1
    """The share of each class held out to measure accuracy and to choose the best epoch."""
    epochs: int | None = None
    """Passes over the data. Networks only; each has its own default."""
    width: int | None = None
    """Filters or recurrent units in a layer. Networks only; each has its own default."""
    max_length: int | None = None
    """Tokens read from the start of a text (characters for charcnn). Networks only."""

    def __post_init__(self) -> None:
        if self.arch not in ARCHITECTURES:
            raise InputError(f"--arch is {self.arch!r}. Choose from {', '.join(ARCHITECTURES)}.")
        if not isinstance(self.seed, int):
            raise InputError(f"--seed is {self.seed!r}. Give a whole number.")
        if not 0 <= self.validation_share < 1:
            raise InputError(
                f"--validation-share is {self.validation_share}. Give at least 0 and less than 1."
            )
        sizes = {"--epochs": self.epochs, "--width": self.width, "--max-length": self.max_length}
        for flag, size in sizes.items():
            if size is None:
                continue
            if self.arch == "linear":
                raise InputError(f"{flag} is for the networks. Drop it, or choose another --arch.")
            if not isinstance(size, int) or size < 1:
                raise InputError(f"{flag} is {size!r}. Give a whole number of 1 or more.")
