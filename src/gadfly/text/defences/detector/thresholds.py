"""Set the detector's threshold, and if need be the model's, to meet a cap on false positives."""

from dataclasses import dataclass
from math import floor, sqrt

import numpy as np

from gadfly.text.results import Thresholds

_RISE, _LEAST_RISE = 0.25, 0.002
# With this margin, a rate that is set on a sample holds 95 times in 100.
_STANDARD_ERRORS = 1.65
# Terms that together do not even multiply the odds of harm by e never block a text.
_LOWEST_THRESHOLD = 1.0
# These are the other caps that are tried, as multiples of the usual rise above the model's rate.
_OTHER_RISES = (-2, -1, 0.5, 2, 3, 4)


def usual_rise(rate: float) -> float:
    """Return how far false positives may rise by default, from the plain model's rate."""
    return max(_RISE * rate, _LEAST_RISE)


def usual_threshold(scores: np.ndarray, is_blocked: np.ndarray) -> float:
    """Return the detector's threshold for the usual rise, from the scores of honest texts."""
    room = usual_rise(is_blocked.sum() / max(len(scores), 1)) * len(scores)
    return max(_level(scores[~is_blocked], _with_margin(room)), _LOWEST_THRESHOLD)


@dataclass(frozen=True)
class HonestSample:
    """What the model and the detector make of honest texts that neither has learned from."""

    scores: np.ndarray
    """The detector's scores. Each row has them from another version of it, and all must fit."""
    harm: np.ndarray
    """The model's probability of harm."""
    is_blocked: np.ndarray
    """Whether the model blocks each text."""

    def thresholds(self, cap: float) -> Thresholds:
        """Return the thresholds for a cap. The model's own rises only if it leaves no room."""
        allowed, is_blocked, raised = _with_margin(cap * len(self.harm)), self.is_blocked, None
        if is_blocked.any() and cap <= is_blocked.mean():
            # The two then share the cap as they do by default.
            raised = _level(self.harm[is_blocked], allowed / (1 + _RISE))
            is_blocked = is_blocked & (self.harm > raised)
        detector = self._detector_threshold(is_blocked, allowed - is_blocked.sum())
        return Thresholds(max_false_positives=cap, detector=detector, model=raised)

    def usual_thresholds(self, plain_rate: float) -> Thresholds:
        """Return the thresholds for the usual rise above the plain model's rate."""
        cap = min(plain_rate + usual_rise(plain_rate), 1.0)
        # This cap moves with the model's rate, so only the added blocks need a margin.
        room = cap * len(self.harm) - self.is_blocked.sum()
        if room < 0:  # A retrained model may block more than the plain one did.
            return self.thresholds(cap)
        detector = self._detector_threshold(self.is_blocked, _with_margin(room))
        return Thresholds(max_false_positives=cap, detector=detector)

    def with_other_caps(self, in_use: Thresholds, plain_rate: float) -> list[Thresholds]:
        """Return these thresholds among those for some other caps, from the lowest cap up."""
        caps = (plain_rate + times * usual_rise(plain_rate) for times in _OTHER_RISES)
        others = [self.thresholds(round(cap, 4)) for cap in caps if 0 < round(cap, 4) < 1]
        listed = (*others, self.usual_thresholds(plain_rate), in_use)
        by_cap = {each.max_false_positives: each for each in listed}
        return [by_cap[cap] for cap in sorted(by_cap)]

    def _detector_threshold(self, is_blocked: np.ndarray, room: float) -> float:
        levels = (_level(scores[~is_blocked], room) for scores in self.scores)
        return max(*levels, _LOWEST_THRESHOLD)


def _with_margin(count: float) -> float:
    """Return how many texts of a sample may be blocked, for the true count to be at most this."""
    return count - _STANDARD_ERRORS * sqrt(count)


def _level(scores: np.ndarray, allowed: float) -> float:
    """Return the lowest level that at most `allowed` of the scores are above."""
    above = max(floor(allowed), 0)
    # A hair is added, so that no rounding error decides about a text with this very score.
    return float(np.sort(scores)[::-1][above]) + 1e-9 if above < len(scores) else 0.0
