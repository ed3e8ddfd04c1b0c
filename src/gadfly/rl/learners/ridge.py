"""Ridge regression on random features, with a part for each action. It tunes its own penalties."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gadfly.rl.data.logs import blocks
from gadfly.rl.learners.policy import Scaling

_MOST_LINEAR = 300
_SWEEPS, _SWEEPS_FROM_A_START = 8, 2
_PENALTIES = np.logspace(-3, 7, 21)
_BLENDING_TEMPERATURE = 12


@dataclass(frozen=True, eq=False)
class RandomFeatures:
    """A constant, the standardised inputs, and ReLU units with random weights, in that order."""

    scaling: Scaling
    weights: np.ndarray  # (inputs, features)
    bias: np.ndarray
    linear: int
    """How many features come before the ReLU units."""

    @classmethod
    def draw(cls, inputs: np.ndarray, units: int, rng: Generator) -> "RandomFeatures":
        scaling, size = Scaling.standardising(inputs), inputs.shape[1]
        # Each unit reads a few columns, and bends at a logged row.
        reads = rng.random((size, units)).argsort(axis=0) < rng.integers(1, 4, (1, units))
        directions = rng.normal(size=(size, units)) * reads
        directions /= np.linalg.norm(directions, axis=0)
        bends = scaling.apply(inputs[rng.integers(len(inputs), size=units)])
        linear = np.eye(size) if size <= _MOST_LINEAR else _projection(size, rng)
        weights = np.hstack([np.zeros((size, 1)), linear, directions])
        bias = np.concatenate([[1], np.zeros(linear.shape[1]), -(bends.T * directions).sum(axis=0)])
        return cls(scaling, weights.astype(np.float32), bias.astype(np.float32), 1 + len(linear.T))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        features = self.scaling.apply(np.asarray(inputs, np.float32)) @ self.weights
        features += self.bias
        np.maximum(features[:, self.linear :], 0, out=features[:, self.linear :])
        return features

    def as_layers(self, coefficients: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the ReLU network that gives features @ coefficients.

        It passes a linear feature through as x = relu(x) - relu(-x).
        """
        linear = slice(self.linear)
        weights = np.hstack([self.weights, -self.weights[:, linear]])
        bias = np.append(self.bias, -self.bias[linear])
        outputs = np.vstack([coefficients, -coefficients[linear]]).astype(np.float32)
        return [(weights, bias), (outputs, np.zeros(outputs.shape[1], np.float32))]


def _projection(size: int, rng: Generator) -> np.ndarray:
    return rng.normal(size=(size, _MOST_LINEAR)) / np.sqrt(size)


class RidgeFit(NamedTuple):
    coefficients: np.ndarray  # (features, actions)
    variance: float
    """The variance that noise adds to the actions' own parts, on average over the rows."""
    shares: np.ndarray  # (parts, actions, features)


class ActionRidge:
    """A regression on a function of the state, plus each action's own level, line and curve.

    Each of those four parts has a penalty of its own. Where the rows show little, an action's parts
    shrink to 0, and it is worth what the state is.
    """

    def __init__(
        self,
        features: RandomFeatures,
        inputs: np.ndarray,
        actions: np.ndarray,
        count: int,
        *,
        blends_penalties: bool = False,
    ) -> None:
        size = len(features.bias)
        self._rows = [np.flatnonzero(actions == action) for action in range(count)]
        self._features = [features(inputs[rows]) for rows in self._rows]
        self._grams = np.zeros((count, size, size))
        for gram, of_action in zip(self._grams, self._features, strict=True):
            for rows in blocks(len(of_action)):
                # This needs double precision, since the units are nearly collinear.
                gram += (double := of_action[rows].astype(float)).T @ double
        self._parts = [_Part(self._grams.sum(axis=0, keepdims=True), slice(size), blends_penalties)]
        if count > 1:
            spans = slice(1), slice(features.linear), slice(size)
            self._parts += [_Part(self._grams, columns, blends_penalties) for columns in spans]

    def fit(self, targets: np.ndarray, start: RidgeFit | None = None) -> RidgeFit:
        """Fit the targets by backfitting.

        A fit to similar targets, as `start`, saves most sweeps.
        """
        level = targets.mean(dtype=float)
        centred = (targets - level).astype(np.float32)
        pairs = zip(self._rows, self._features, strict=True)
        moments = np.stack([centred[rows] @ of_action for rows, of_action in pairs])
        squares = np.square(centred, dtype=float).sum()
        shares = start.shares.copy() if start else np.zeros((len(self._parts), *moments.shape))
        freedoms = np.zeros(len(self._parts))
        for _ in range(_SWEEPS_FROM_A_START if start else _SWEEPS):
            for index, part in enumerate(self._parts):
                total = shares.sum(axis=0)
                unexplained = moments - _times(self._grams, total)
                noise = max(squares - (total * (moments + unexplained)).sum(), 0) / len(targets)
                residual = unexplained + _times(self._grams, shares[index])
                shares[index][:, part.columns], freedoms[index] = part.solve(residual, noise)
        coefficients = shares.sum(axis=0).T
        coefficients[0] += level
        variance = noise * freedoms[1:].sum() / len(targets)
        return RidgeFit(coefficients.astype(np.float32), float(variance), shares)

    def frequencies(self) -> np.ndarray:
        """Return coefficients that predict the share of a state's rows that took each action."""
        # The first feature is 1, so a Gram matrix's first row sums the features of its action.
        noise = 1 / len(self._grams)
        columns = [self._parts[0].solve(gram[:1], noise)[0][0] for gram in self._grams]
        return np.stack(columns, axis=1).astype(np.float32)


class _Part:
    """One part of the regression, decomposed once so that every penalty is cheap to try."""

    def __init__(self, grams: np.ndarray, columns: slice, blends_penalties: bool) -> None:
        self._blends_penalties = blends_penalties
        values, self._vectors = np.linalg.eigh(grams[:, columns, columns])
        self.columns, values = columns, np.maximum(values, 0)
        self._inverses = 1 / (values[None] + _PENALTIES[:, None, None])
        kept = values[None] * self._inverses
        self._gains, self._freedoms = self._inverses * (2 - kept), kept.sum(axis=(1, 2))

    def solve(self, moments: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
        """Return the coefficients and their degrees of freedom, at the penalty of least error.

        The error is Mallows' Cp. Blending gives every penalty a weight that falls with its error
        (Leung and Barron 2006), so that a faint signal is shrunk but is not erased.
        """
        if len(self._vectors) == 1:
            moments = moments.sum(axis=0, keepdims=True)
        rotated = _times(self._vectors.transpose(0, 2, 1), moments[:, self.columns])
        errors = 2 * noise * self._freedoms - np.tensordot(self._gains, rotated**2)
        if self._blends_penalties and noise:
            weights = np.exp((errors.min() - errors) / (_BLENDING_TEMPERATURE * noise))
            weights /= weights.sum()
            inverses = np.tensordot(weights, self._inverses, axes=1)
            return _times(self._vectors, inverses * rotated), weights @ self._freedoms
        best = errors.argmin()
        return _times(self._vectors, self._inverses[best] * rotated), self._freedoms[best]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None])[:, :, 0]
