"""Opens the logs of a scan or a repair, with the trusted rows and the baseline to compare with."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress
from gadfly.rl.data.listing import listed_rewards
from gadfly.rl.data.source import LogData, Source, contents_of, open_logs
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.screening import screen
from gadfly.rl.defences.trusted import FEWEST_TRUSTED, Trusted
from gadfly.rl.settings import ScanSettings


@dataclass(frozen=True)
class Delivery:
    """The logs to judge, with whatever the user gave to compare them with."""

    source: Source
    settings: ScanSettings
    baseline: Source | None = None
    trusted: Trusted | None = None

    @classmethod
    def opened(
        cls,
        data: LogData,
        settings: ScanSettings,
        progress: Progress,
        *,
        trusted: LogData | None,
        baseline: LogData | None,
    ) -> Self:
        delivery = cls(open_logs(data, progress, settings), settings)
        if baseline is not None:
            delivery = replace(delivery, baseline=delivery._earlier(baseline, progress))
        if trusted is not None:
            delivery = replace(delivery, trusted=delivery._checked(data, trusted, progress))
        return delivery

    def screened(self, progress: Progress) -> Screening:
        settings, earlier = self.settings, self.baseline.logs if self.baseline else None
        with progress("Modelling the rewards", 1):
            return screen(
                self.source.logs, settings.seed, self.trusted, settings.false_alarms, earlier
            )

    def digests(self) -> dict[str, str]:
        """Return a hash of each input, by which a run folder knows whether it is the same run."""
        inputs = {"data": self.source, "trusted rows": self.trusted, "baseline": self.baseline}
        return {name: each.digest() for name, each in inputs.items() if each}

    @property
    def warnings(self) -> list[Notice]:
        """The warnings from reading the logs and the trusted rows."""
        warnings = [*self.source.warnings, *(self.trusted.warnings if self.trusted else ())]
        if self.trusted and self.trusted.unplaced:
            text = (
                f"{self.trusted.unplaced:,} trusted rows were not used, because their steps occur "
                "several times in the logs with differing rewards. Keep the column `row` of "
                "verify.csv, or the episode or time column of the logs."
            )
            warnings.append(Notice("unplaced-trusted-rows", text))
        return warnings

    def _earlier(self, baseline: LogData, progress: Progress) -> Source:
        columns = replace(self.settings, time_column=None, propensity_column="none")
        earlier = open_logs(baseline, progress, columns, like=self.source)
        if earlier.logs.digest() == self.source.logs.digest():
            raise InputError("--baseline holds the very logs that are scanned. Give earlier ones.")
        return earlier

    def _checked(self, data: LogData, sample: LogData, progress: Progress) -> Trusted:
        """Find the trusted rows in the logs: by their numbers if they have them, or by value."""
        with contents_of(sample, self.settings.encoding) as contents:
            listed = listed_rewards(self.source, data, contents)
        trusted = (
            Trusted(listed[0], listed[1].astype(float))
            if listed
            else self._matched(sample, progress)
        )
        if trusted.count < min(FEWEST_TRUSTED, len(self.source.logs)):
            raise InputError(
                f"{trusted.count} trusted rows are too few. Give {FEWEST_TRUSTED} or more."
            )
        return trusted

    def _matched(self, sample: LogData, progress: Progress) -> Trusted:
        def drawn() -> np.ndarray:
            return np.concatenate(list(self.screened(progress).to_verify.values()))

        # The sample has the same columns as the logs, but need not have kept its sources or times.
        columns = replace(
            self.settings,
            source_column=None,
            time_column=None,
            propensity_column="none",
            action_kind="auto",
        )
        opened = open_logs(sample, columns=columns, like=self.source)
        guesses = tuple(each for each in opened.warnings if each.code == "guessed-encoding")
        return replace(Trusted.matching(opened.parsed, self.source.parsed, drawn), warnings=guesses)
