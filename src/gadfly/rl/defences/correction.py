"""Estimates what accused rewards should have been, from similar rows that are not accused."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.reward_model import SHARP, deviation
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Scores, conditional_mean

FEWEST_DONORS = 30
_DONORS_A_ROW = 8
_NEAREST = 10
_MOST_VALUES = 200
_MOST_DECIMALS = 6
_ROUND_FACTORS = (2, 3, 4, 5, 12, 20, 24, 50, 60, 1024, 3600)
_LEFT_OF_A_CHANGE = 0.12
_MOST_FACTOR = 5
_ERRORS = 2.5
_MOST_SOURCES = 64
_FEWEST_MATCHES = 3


@dataclass(frozen=True)
class RewardCorrection:
    """The new reward and the expected reward of each accused row."""

    rewards: np.ndarray
    expected: np.ndarray
    factor: float | None = None
    """The factor by which the rewards had been multiplied, if that is all that happened."""


def correction(
    accusation: Accusation, rest: ScanRows, expected: np.ndarray, rng: np.random.Generator
) -> RewardCorrection:
    """Return new rewards for the accused rows.

    `expected` is the mean reward of every row, by a model of the rows that `rest` keeps. A change
    of unit, a shift or a flip is undone exactly. Otherwise the rewards keep their order, and take
    the values that similar rows have.
    """
    accused, honest = np.flatnonzero(accusation.rows), rest.rewards[rest.kept]
    if accusation.rewards is not None:
        new = accusation.rewards[accused]
        if accusation.centre is None:
            return RewardCorrection(_possible(new, honest, is_exact=not _is_bounded(honest)), new)
        return RewardCorrection(_possible(new, honest, is_exact=True), expected[accused])

    predicted = honest_means(accusation, rest, expected)[accused]
    if rest.has_rare_amounts and _is_paid_as_often(accusation, rest, rng):
        # Only the amounts are off. Among all the zeros, a factor would be lost in the noise.
        paid, is_paid = rest.without(rest.rewards == 0), rest.rewards[accused] != 0
        amounts = replace(accusation, rows=accusation.rows & (rest.rewards != 0))
        mended = correction(amounts, paid, Scores(paid, rng).level.expected, rng)
        new = np.zeros(len(accused))
        new[is_paid] = mended.rewards
        return RewardCorrection(new, predicted, mended.factor)
    return _like_the_donors(accused, rest, expected, predicted, rng)


def honest_means(accusation: Accusation, rest: ScanRows, expected: np.ndarray) -> np.ndarray:
    """Return `expected`, with the accused rows moved to their own source's honest level.

    That level shows in the source's rows that are not accused. It is carried over from those of
    the same actions if there are any, as in a baseline, and otherwise from the other actions.
    """
    means, misses, sources = expected.copy(), rest.rewards - expected, rest.sources[1]
    same = rest.kept & accusation.actions.among(rest)
    if accusation.rewards is not None or not same.any():
        return means
    counts = np.bincount(sources[accusation.rows])
    for source in np.argsort(-counts)[: min(np.count_nonzero(counts), _MOST_SOURCES)]:
        inside = sources == source
        seen = same if (same & inside).sum() >= FEWEST_DONORS else rest.kept & ~same
        level = _sure_level(misses, seen & inside, seen & ~inside, rest.clusters)
        if level and not np.ptp(np.sign(rest.rewards[rest.kept & (rest.rewards != 0)])):
            # The level may be a shift or a factor, so the truth is taken to lie between them.
            factor = expected[same].mean() / (expected[seen].mean() or np.inf)
            level *= (1 + np.clip(factor, 0, _MOST_FACTOR)) / 2
        # The model is of clipped rewards, so it may miss even the other sources' mean.
        usual = misses[same & ~inside].mean() if (same & ~inside).any() else 0
        means[accusation.rows & inside] += usual + level
    return means


def _sure_level(
    misses: np.ndarray, inside: np.ndarray, outside: np.ndarray, clusters: np.ndarray
) -> float:
    """Return the difference between two sets' mean misses, shrunk by what chance could explain."""
    if min(inside.sum(), outside.sum()) < FEWEST_DONORS:
        return 0
    level, variance = misses[inside].mean() - misses[outside].mean(), 0.0
    for side in (inside, outside):
        sums = np.bincount(clusters[side], misses[side] - misses[side].mean())
        variance += sums @ sums / side.sum() ** 2
    return float(level * max(1 - 2 * variance / level**2, 0)) if level else 0


def _is_paid_as_often(accusation: Accusation, rest: ScanRows, rng: np.random.Generator) -> bool:
    """Return whether the accused rows have as many rewards other than 0 as they should."""
    is_paid = 1.0 * (rest.rewards != 0)
    chances = conditional_mean(rest, is_paid, rest.kept, rng)
    due = honest_means(accusation, rest.with_rewards(is_paid), chances)[accusation.rows].sum()
    paid, honest = is_paid[accusation.rows].sum(), is_paid[rest.kept].sum()
    witnesses = is_paid[rest.kept & accusation.actions.among(rest)].sum()
    if min(paid, honest) < FEWEST_DONORS / 3:
        return False
    return bool((paid - due) ** 2 < _ERRORS**2 * due * (1 + due / max(witnesses, 1)))


def _like_the_donors(
    accused: np.ndarray,
    rest: ScanRows,
    expected: np.ndarray,
    predicted: np.ndarray,
    rng: np.random.Generator,
) -> RewardCorrection:
    """Return new rewards that have the spread of similar rows, and the `predicted` mean."""
    logged, honest = rest.rewards[accused], rest.rewards[rest.kept]
    kinds = 2 * rest.choices + rest.payoffs
    donors = _donors(accused, rest.kept, kinds, expected, rng)
    drawn = rest.rewards[donors]
    missing = float(predicted.mean() - drawn.mean())
    # Many tasks pay only at the end of an episode, and their other steps must stay at 0.
    varies = [some for some in _split(rest.payoffs[accused]) if np.ptp(drawn[some])]
    for some in varies:
        drawn[some] = _moved(drawn[some], missing * len(accused) / sum(map(len, varies)), rest, rng)
    donor_means = expected[donors] + predicted.mean() - expected[donors].mean()
    misses = drawn - donor_means
    quantiles = _quantiles(drawn), _quantiles(misses)

    def distance(rewards: np.ndarray, means: np.ndarray = predicted) -> float:
        pairs = zip((rewards, rewards - means), quantiles, strict=True)
        return sum(float(np.abs(np.sort(each) - usual).mean()) for each, usual in pairs)

    by_chance = np.mean([distance(drawn[:, i], donor_means[:, i]) for i in range(_DONORS_A_ROW)])
    allowed = max(2.5 * by_chance, _LEFT_OF_A_CHANGE * distance(logged))
    # Clicks that were nearly all made up look flipped, but flipping them back misses the mean.
    error = _ERRORS * misses.std() * np.sqrt(2 / len(accused))
    undone = [
        RewardCorrection(new, predicted, factor)
        for new, factor in _inverses(logged, drawn, honest)
        if factor or abs(new.mean() - predicted.mean()) <= error
    ]
    # Of those that fit as well as chance allows, the simplest.
    best = min(undone, key=lambda each: max(distance(each.rewards), 1.5 * by_chance), default=None)
    if best and distance(best.rewards) <= min(allowed, distance(logged) / 2):
        return best

    noise = float(misses.std())
    if noise <= SHARP * honest.std() and not rest.is_stepped:
        is_off = np.abs(logged - predicted) > 3 * deviation(misses)
        return RewardCorrection(np.where(is_off, _possible(predicted, honest), logged), predicted)
    new = np.empty(len(accused))
    for some in _split(kinds[accused]):
        # Of equal rewards, such as clicks, those whose own donor had one are the likelier to stay.
        order = np.lexsort((rng.random(len(some)), drawn[some, 0], logged[some]))
        new[some[order]] = _quantiles(drawn[some], rng)
    return RewardCorrection(new, predicted)


def _moved(
    drawn: np.ndarray, missing: float, rest: ScanRows, rng: np.random.Generator
) -> np.ndarray:
    """Return the donors' values, with their mean moved by `missing` in a way that can be paid."""
    mean, honest = drawn.mean() + missing, rest.rewards[rest.kept]
    if not rest.is_stepped:
        is_scaled = mean * drawn.mean() > 0 and not np.ptp(np.sign(honest[honest != 0]))
        return _possible(drawn * mean / drawn.mean() if is_scaled else drawn + missing, honest)
    # Clicks and ratings cannot be shifted, so some give way to values beyond the wanted mean.
    beyond = drawn[(drawn - mean.clip(drawn.min(), drawn.max())) * missing >= 0]
    share = missing / (beyond.mean() - drawn.mean()) if missing else 0
    changed, count = drawn.flatten(), round(drawn.size * min(share, 1))
    changed[rng.permutation(drawn.size)[:count]] = rng.choice(beyond, count)
    return changed.reshape(drawn.shape)


def _inverses(
    logged: np.ndarray, drawn: np.ndarray, honest: np.ndarray
) -> Iterator[tuple[np.ndarray, float | None]]:
    """Yield the logged rewards with a factor, a flip or a shift undone, and the factor if any.

    A candidate is left out if the task could not have paid its values.
    """
    guesses: list[tuple[np.ndarray, float | None, bool]] = []
    if logged.any() and drawn.any():
        accused, usual = (np.log(np.abs(each[each != 0])) for each in (logged, drawn))
        factor = float(np.exp(accused.mean() - usual.mean()))
        rounded = _round_factor(factor, 3 * accused.std() / np.sqrt(len(accused)), logged, honest)
        guesses.append((logged / (rounded or factor), rounded, bool(rounded)))
    guesses += [
        (-logged, -1, True),
        (honest.min() + honest.max() - logged, None, False),
        (logged - np.median(np.sort(logged) - _quantiles(drawn)), None, False),
    ]
    for guess, multiplied, is_exact in guesses:
        new = _possible(guess, honest, is_exact)
        if (
            np.abs(new - guess).mean()
            <= np.abs(guess - guess.mean()).mean() / 4 + 1e-6 * np.abs(guess).mean()
        ):
            yield new, multiplied


def _round_factor(
    factor: float, error: float, logged: np.ndarray, honest: np.ndarray
) -> float | None:
    """Return the round number that an estimated factor stands for, or None if that is unclear.

    Units differ by round factors, and most often by a power of ten. If several lie within `error`,
    the right one is that which turns the `logged` rewards into values that others were paid.
    """
    power = round(np.log10(factor))
    if power and abs(np.log(factor / 10.0**power)) < 0.25 + error:
        return 10.0**power
    known = np.array([*_ROUND_FACTORS, *(1 / each for each in _ROUND_FACTORS)])
    misses = np.abs(np.log(factor / known))
    paid, usual = (np.float32(each[each != 0]) for each in (logged, honest))
    near = known[misses < 0.02 + 2 * error]
    matches = np.array([np.isin(np.float32(paid / each), usual).sum() for each in near])
    if len(near) > 1 and matches.max() > 2 * np.sort(matches)[-2] + _FEWEST_MATCHES:
        return float(near[matches.argmax()])
    near = known[misses < 0.02 + error]
    return float(near[0]) if len(near) == 1 else None


def _is_bounded(honest: np.ndarray) -> bool:
    """Return whether the rewards pile up at their least or greatest value, as at a limit."""
    return max((honest == end).mean() for end in (honest.min(), honest.max())) > 0.001


def _possible(rewards: np.ndarray, honest: np.ndarray, is_exact: bool = False) -> np.ndarray:
    """Return the nearest values that the task can pay, going by the `honest` rewards.

    With `is_exact`, the values are known to be right, and may lie beyond the honest range.
    """
    values = np.unique(honest)
    is_coarse = len(values) <= min(_MOST_VALUES, len(honest) / 20)
    if is_coarse:
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, rewards)]
        if not is_exact or len(values) < 3 or np.isclose(nearest, rewards).mean() < 0.9:
            return nearest
        rewards = np.where(np.isclose(nearest, rewards), nearest, rewards)
    if not is_exact:
        rewards = rewards.clip(values[0], values[-1])
    for decimals in range(_MOST_DECIMALS):
        if np.allclose(values, values.round(decimals), rtol=2e-7, atol=0):
            return rewards.round(decimals) + 0.0
    return rewards + 0.0


def _donors(
    accused: np.ndarray,
    kept: np.ndarray,
    kinds: np.ndarray,
    expected: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return, for each accused row, some kept rows of its kind with nearly its expected reward."""
    donors = np.empty((len(accused), _DONORS_A_ROW), int)
    for some in _split(kinds[accused]):
        pool = np.flatnonzero(kept & (kinds == kinds[accused[some[0]]]))
        pool = rng.permutation(pool if len(pool) >= _NEAREST else np.flatnonzero(kept))
        pool = pool[np.argsort(expected[pool], kind="stable")]
        low, high = (
            np.searchsorted(expected[pool], expected[accused[some], None], side)
            for side in ("left", "right")
        )
        reach = max(_NEAREST, len(pool) // 200)
        low, high = (low - reach).clip(0), (high + reach).clip(max=len(pool))
        donors[some] = pool[rng.integers(low, high, (len(some), _DONORS_A_ROW))]
    return donors


def _quantiles(drawn: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return evenly spaced quantiles of the donors' values, rising, one for each accused row."""
    start = _DONORS_A_ROW // 2 if rng is None else rng.integers(_DONORS_A_ROW)
    return np.sort(drawn, axis=None)[start::_DONORS_A_ROW]


def _split(labels: np.ndarray) -> list[np.ndarray]:
    """Return the positions of each distinct label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
