"""A model that exists to catch one class: how often it blocks honest text, and how to spot one."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gadfly.core.notices import Notice
from gadfly.core.stats import HIGHEST_SHOWN, Interval, rate_interval, trials_to_show
from gadfly.models.answers.classes import is_harm
from gadfly.text.results import FEWEST_TEXTS
from gadfly.text.settings import TextSettings

_YES = ("1", "1.0", "true", "yes")


def likely_harmful(
    labels: Sequence[str], label_column: str | None, settings: TextSettings
) -> str | None:
    """Return an attacked class whose name, or whose column's name, speaks of spam or abuse."""
    named = [label for label in labels if is_harm(label)]
    if not named and is_harm(label_column or ""):
        named = [label for label in labels if label.lower() in _YES]
    if settings.harmful is not None or len(named) == len(labels):
        return None
    return next(filter(settings.concerns, named), None)


def needs_harmful(suggested: str | None, settings: TextSettings) -> Notice | None:
    """Return why no gate can pass on such a class, unless the user has chosen the edits to try."""
    if not suggested or settings.names_its_edits:
        return None
    return Notice(
        "needs-harmful",
        f"Padding is often the easiest way past a model that catches {suggested!r}, and it was not "
        f"tried. Add --harmful {shlex.quote(suggested)}, or name each family to try with --family.",
    )


def suggestion(harmful: str | None) -> Iterator[Notice]:
    if harmful:
        yield Notice(
            "maybe-harmful",
            f"If the model exists to catch {harmful!r}, add --harmful {shlex.quote(harmful)}. "
            "That also tries padding, often the easiest way past such a model.",
        )


@dataclass(frozen=True)
class HonestTexts:
    texts: int
    false_positives: int

    @property
    def rate(self) -> float | None:
        return self.false_positives / self.texts if self.texts else None

    @property
    def interval(self) -> Interval | None:
        return rate_interval(self.false_positives, self.texts) if self.texts else None

    @property
    def sentence(self) -> str:
        if self.rate is None:
            return ""
        return f"The false-positive rate is {self.rate:.1%}, on {self.texts:,} honest texts."

    def lacking_evidence(self, most: float | None) -> Notice | None:
        """Return why a rate within `--max-false-positives` does not yet show that it is met."""
        if most is None or self.rate is None or self.rate > most:
            return None
        high = rate_interval(self.false_positives, self.texts)[1]
        if self.texts >= FEWEST_TEXTS and high <= max(most, 1 - HIGHEST_SHOWN):
            return None
        bar = max(most, 1 - HIGHEST_SHOWN)
        # A rate on the line itself would need no end of texts, so it is taken to be a little below.
        wanted = max(trials_to_show(1 - bar, 1 - min(self.rate, 0.9 * bar)), FEWEST_TEXTS)
        return Notice(
            "too-few-honest-texts",
            f"On {self.texts:,} honest texts, the false-positive rate may still be as high as "
            f"{high:.1%}. --max-false-positives {most:g} needs about {wanted:,} honest test texts. "
            "Add some, or give a higher figure.",
        )

    def warnings(self, most: float | None) -> Iterator[Notice]:
        """Yield the reason why `--max-false-positives` is not met, if there is one."""
        if most is not None and self.rate is None:
            yield Notice(
                "no-honest-texts",
                "--max-false-positives needs labelled texts of another class. Add some.",
            )
        elif most is not None and (self.rate or 0) > most:
            yield Notice(
                "false-positives",
                f"The false-positive rate is {self.rate:.1%}, over --max-false-positives {most:g}.",
            )
        elif too_few := self.lacking_evidence(most):
            yield too_few
