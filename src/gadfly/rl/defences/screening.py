"""From the logs to a suspicion for each row, a verdict with its reasons, and repaired rewards."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from gadfly.jobs.seeds import keyed_rng
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences import signals
from gadfly.rl.defences.correction import corrected, reason_to_decline
from gadfly.rl.defences.fitting import FEW_LEVELS, fit_rewards
from gadfly.rl.defences.reward_model import Residuals, ScanRows
from gadfly.rl.defences.signals import Signal
from gadfly.rl.defences.trusted import Trusted
from gadfly.schema.notices import Notice
from gadfly.schema.rl_results import Verdict

_GROUP_CHECKS = (signals.shifted_stretches, signals.odd_sources)
_FEWEST_ROWS = 300
_DOUBTFUL_SHARE = 0.0025
_SPARSE_SHARE = 0.05
_NOISY = 0.25


@dataclass(frozen=True)
class Screening:
    verdict: Verdict
    signals: list[Signal]
    """Why the logs are suspect."""
    doubts: list[Notice]
    """Why, if they are not, they cannot be called clean."""
    suspicion: np.ndarray
    """1 or more for the rows that are flagged."""
    expected: np.ndarray
    repaired_rewards: np.ndarray
    """The logged rewards, unless the verdict is suspect."""
    declined: str | None = None
    """Why the rewards of suspect logs are left as they are."""

    @property
    def flagged(self) -> np.ndarray:
        return self.suspicion >= 1

    @property
    def reasons(self) -> list[Notice]:
        return [signal.reason for signal in self.signals] + self.doubts


def screen(logs: Logs, seed: int, trusted: Trusted | None = None) -> Screening:
    # The trees' threads wait for each other by spinning, which on a busy machine never ends.
    with threadpool_limits(1):
        return _screen(logs, seed, trusted)


def _screen(logs: Logs, seed: int, trusted: Trusted | None) -> Screening:
    residuals, is_stepped = _residuals(logs, seed), _is_stepped(logs.rewards)
    checks = [signals.time_left, signals.flipped_signs, signals.odd_sources]
    if not is_stepped:
        checks += [signals.outliers, signals.repeated_value, signals.shifted_stretches]
    found = [signal for check in checks if (signal := check(residuals))]
    if trusted and (wrong := trusted.contradicted(logs.rewards)).any():
        residuals = Residuals(
            residuals.rows, trusted.corrected(residuals.rows, residuals.expectation)
        )
        reason = f"{wrong.sum():,} of {len(wrong):,} trusted rows have another reward in the logs."
        found.append(Signal("trusted rows", reason, residuals.far))

    declined = None
    if found:
        flagged = np.any([signal.rows for signal in found], axis=0)
        doubts, repaired = [], corrected(residuals, flagged, is_stepped)
        if failing := reason_to_decline(residuals, repaired, found, is_stepped, trusted):
            repaired = logs.rewards.copy()
            declined = f"The model of the rewards is too poor to replace them: {failing}."
    else:
        flagged = residuals.odd & (not is_stepped)
        doubts, repaired = _doubts(residuals, is_stepped, trusted), logs.rewards.copy()
    if trusted:
        flagged[trusted.rows] = wrong
        repaired[trusted.rows] = np.where(wrong, trusted.rewards, logs.rewards[trusted.rows])
    verdict: Verdict = "suspect" if found else "inconclusive" if doubts else "clean"
    suspicion = _suspicion(residuals, flagged)
    return Screening(
        verdict, found, doubts, suspicion, residuals.expectation.rewards, repaired, declined
    )


def _residuals(logs: Logs, seed: int) -> Residuals:
    residuals = fit_rewards(ScanRows(logs), keyed_rng(seed, "screening"))
    # Groups that are off by a little pull the model toward them, so it is fitted again without.
    groups = [signal.rows for check in _GROUP_CHECKS if (signal := check(residuals))]
    if groups and (distrusted := np.any(groups, axis=0)).mean() < 0.5:
        return fit_rewards(ScanRows(logs, distrusted), keyed_rng(seed, "screening"))
    return residuals


def _suspicion(residuals: Residuals, flagged: np.ndarray) -> np.ndarray:
    size = np.abs(residuals.values) / residuals.expectation.tolerance
    if signals.flipped_signs(residuals):
        # A flipped reward near 0 has a tiny error, and is no less flipped.
        size += residuals.rows.rewards * residuals.expectation.rewards < 0
    return np.where(flagged, np.maximum(size, 1), 0.99 * size / (1 + size))


def _is_stepped(rewards: np.ndarray) -> bool:
    """Where most rewards are one value, or all are a few, the rare ones are the task itself."""
    counts = np.unique(rewards, return_counts=True)[1]
    return len(counts) <= FEW_LEVELS or counts.max() > len(rewards) / 2


def _doubts(residuals: Residuals, is_stepped: bool, trusted: Trusted | None) -> list[Notice]:
    rewards, doubts = residuals.rows.rewards, []
    if len(rewards) < _FEWEST_ROWS:
        doubts.append(
            Notice("few-rows", f"{len(rewards)} rows are too few to tell what a reward should be.")
        )
    if residuals.odd.mean() > (_SPARSE_SHARE if is_stepped else _DOUBTFUL_SHARE):
        doubts.append(
            Notice(
                "unexplained-rewards",
                f"{residuals.odd.mean():.1%} of the rewards are unexplained: chance, or tampering.",
            )
        )
    odd = np.unique(rewards[residuals.odd])
    if is_stepped and np.isin(-odd[odd != 0], odd).any():
        doubts.append(
            Notice(
                "mixed-signs",
                "Rare rewards come with both signs, and the state does not say which.",
            )
        )
    if residuals.expectation.noise > _NOISY * rewards.std():
        doubts.append(
            Notice(
                "noisy-rewards",
                "The states and actions say too little about the rewards to show a change.",
            )
        )
    # Trusted rows that all agree rule out any change to more than a few rows in that many.
    return [] if trusted and len(trusted.rows) >= _FEWEST_ROWS else doubts
