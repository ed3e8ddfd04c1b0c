"""What a user may choose about hardening. Imports nothing heavy, because `--help` reads it."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from gadfly.errors import InputError
from gadfly.text.settings import TextSettings, as_tuple

Defence = Literal["guard", "retrain"]


@dataclass(frozen=True, kw_only=True)
class HardenSettings(TextSettings):
    """The inherited settings are those of the audits before and after."""

    max_texts: int | None = 500
    """Attack at most this many texts in each audit."""
    defence: tuple[Defence, ...] = ()
    """A defence to use. Default: the guard, and retraining if the model allows it."""
    rounds: int = 2
    """Times that the model is attacked and trained again."""
    round_texts: int = 1000
    """Training texts attacked in each round."""
    false_alarms: float = 0.01
    """The share of honest texts that the guard may flag as tampered with."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "defence", tuple(sorted(set(as_tuple(self.defence)))))
        if wrong := set(self.defence) - set(get_args(Defence)):
            raise InputError(f"--defence is {min(wrong)!r}. Choose guard, retrain or both.")
        if not 0 < self.false_alarms < 1:
            raise InputError(f"--false-alarms is {self.false_alarms}. Give a share, such as 0.01.")
        if self.policy:
            raise InputError("A defence is judged by attacks that learn anew. Drop --policy.")

    def of_audits(self) -> TextSettings:
        return TextSettings(
            **{each.name: getattr(self, each.name) for each in fields(TextSettings)}
        )
