"""Chooses the rows that are worth checking, and lets the checked ones settle a screening.

The draw follows from the logs and the seed. So a second scan of the same logs knows which of its
trusted rows were drawn at random, and those alone say anything about the rows that nobody checked.
"""

from dataclasses import replace

import numpy as np

from gadfly.jobs.seeds import keyed_rng
from gadfly.rl.data.logs import digest_of
from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.screened import Screening
from gadfly.scanning.spot_checks import SpotCheck
from gadfly.scanning.verdict import verdict_of

ACCUSED, AT_RANDOM = "accused", "at random"
_TOLERATED_IN_ALL = 0.009
"""Half of the weight goes to the rows and half to their amounts, so twice this share of either."""
_LEAST_TOLERATED, _MOST_TOLERATED = 0.01, 0.1
_EXTREME = 0.01
_FEWEST_ROWS = 20


def verified(screening: Screening, rows: ScanRows, marks: np.ndarray, seed: int) -> Screening:
    """Return the screening with its rows to check, and without what checked rows have settled.

    `marks` is 1 where a trusted row contradicts the logs, -1 where it agrees, and otherwise 0.
    """
    # A supplier who changes any reward changes the draw, and so cannot steer clear of it.
    rng = keyed_rng(seed, "spot checks", digest_of([rows.rewards[rows.delivered]]))
    luck = np.zeros(len(marks))
    luck[rows.delivered] = rng.exponential(size=rows.delivered.sum())
    whole, confirmed = SpotCheck.of(_weights(rows), _TOLERATED_IN_ALL, luck), marks < 0
    checks = [_checks_of(each, screening, rows, luck) for each, _ in screening.findings]
    if not (marks > 0).any():
        cleared = [all(check.is_cleared(confirmed) for check in each) for each in checks]
        screening = _without_cleared(screening, cleared, rows)
        checks = [each for each, is_cleared in zip(checks, cleared, strict=True) if not is_cleared]
        if confirmed.any() and not screening.findings:
            screening = _with_bound(screening, whole, confirmed)
    accused = [check.drawn for each in checks for check in each]
    to_verify = {ACCUSED: np.unique(np.concatenate(accused))} if accused else {}
    if not accused or screening.doubts or len(to_verify[ACCUSED]) < _FEWEST_ROWS:
        to_verify[AT_RANDOM] = np.setdiff1d(whole.drawn, to_verify.get(ACCUSED, []))
    verdict = verdict_of(is_accused=bool(screening.findings), is_in_doubt=bool(screening.doubts))
    return replace(screening, verdict=verdict, to_verify=to_verify)


def _weights(rows: ScanRows) -> np.ndarray:
    """Return each row's weight: half for being a row, and half for its reward's unusual size.

    Among rare sales, rows that were drawn evenly would hardly include a sale.
    """
    delivered = rows.delivered
    amounts = np.abs(rows.rewards - np.median(rows.rewards[delivered])) * delivered
    return delivered / delivered.sum() + amounts / (amounts.sum() or 1)


def _checks_of(
    accusation: Accusation, screening: Screening, rows: ScanRows, luck: np.ndarray
) -> list[SpotCheck]:
    """Return the checks that would show an accusation to be wrong: one for each rival, or one."""
    sides = [accusation.rows]
    if accusation.is_undecided:
        sides = [accusation.rows & (rows.sources[1] == each) for each in accusation.sources]
    misses = rows.rewards - screening.expected
    effects = [float(misses[side].mean()) for side in sides]
    if accusation.is_undecided:
        effects = [effects[0] - effects[1], effects[1] - effects[0]]
    pairs = zip(sides, effects, strict=True)
    return [_check_of(side, effect, rows, luck) for side, effect in pairs]


def _check_of(accused: np.ndarray, effect: float, rows: ScanRows, luck: np.ndarray) -> SpotCheck:
    """Return a check that rules out half of the tampering that it would take to cause `effect`.

    A row is drawn in proportion to how far it can have been moved. Of clicks that seem made up,
    only the clicks are worth checking.
    """
    rewards = rows.rewards[rows.delivered]
    paid = rewards[rewards != 0] if rewards.any() else rewards
    low, high = np.quantile(paid, [_EXTREME, 1 - _EXTREME])
    if (rewards == 0).any():
        low, high = min(low, 0), max(high, 0)
    room = (rows.rewards - low if effect > 0 else high - rows.rewards).clip(0) * accused
    if not room.any():
        return SpotCheck.of(1.0 * accused, _MOST_TOLERATED, luck)
    share = abs(effect) * accused.sum() / room.sum() / 2
    return SpotCheck.of(room, float(np.clip(share, _LEAST_TOLERATED, _MOST_TOLERATED)), luck)


def _without_cleared(screening: Screening, cleared: list[bool], rows: ScanRows) -> Screening:
    """Turn each accusation whose rows proved right into a difference."""
    findings, differences = [], list(screening.differences)
    repaired, suspicion = screening.repaired_rewards.copy(), screening.suspicion.copy()
    for finding, is_cleared in zip(screening.findings, cleared, strict=True):
        if not is_cleared:
            findings.append(finding)
            continue
        accusation, sources = finding[0], rows.sources[1]
        misses = rows.rewards - screening.expected
        for source in accusation.sources or (None,):
            some = accusation.rows & (source is None or sources == source)
            effect = float(misses[some].mean())
            differences.append(Difference(source, effect, accusation.actions, "verified"))
        repaired[accusation.rows] = rows.logs.rewards[accusation.rows]
        suspicion[accusation.rows] = np.nextafter(np.float32(1), 0)
    bases = [*screening.bases, "verified rows"] if any(cleared) else screening.bases
    return replace(
        screening,
        findings=findings,
        differences=differences,
        repaired_rewards=repaired,
        suspicion=suspicion,
        bases=bases,
    )


def _with_bound(screening: Screening, whole: SpotCheck, confirmed: np.ndarray) -> Screening:
    """Add the bound that the rows drawn from the whole logs give. A tight one lifts every doubt."""
    if (bound := 2 * whole.bound(confirmed)) >= 1:
        return screening
    screening = replace(screening, wrong_at_most=bound)
    if not whole.is_cleared(confirmed):
        return screening
    bases = list(dict.fromkeys([*screening.bases, "verified rows"]))
    return replace(screening, doubts=[], bases=bases)
