"""Runs the checks on logs, and makes a verdict, detection limits and repaired rewards of them."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from gadfly.core.notices import Notice
from gadfly.jobs.seeds import keyed_rng
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences import jumps
from gadfly.rl.defences.accusation import Accusation
from gadfly.rl.defences.checks import GroupChecks, RowChecks, with_its_source
from gadfly.rl.defences.correction import FEWEST_DONORS, RewardCorrection, correction
from gadfly.rl.defences.groups.stakes import decided_by_few_rows
from gadfly.rl.defences.joining import joined
from gadfly.rl.defences.limits import Sensitivity
from gadfly.rl.defences.rows import ScanRows
from gadfly.rl.defences.scores import Score, Scores
from gadfly.rl.defences.screened import Screening
from gadfly.rl.defences.second_reading import GUESSED_FEATURE, held_to_guesses
from gadfly.rl.defences.trusted import Trusted
from gadfly.rl.defences.usual_actions import is_tilted
from gadfly.rl.defences.verification import verified
from gadfly.rl.settings import ScanSettings
from gadfly.scanning.verdict import verdict_of


def screen(
    logs: Logs,
    seed: int,
    trusted: Trusted | None = None,
    false_alarms: float = ScanSettings.false_alarms,
    baseline: Logs | None = None,
) -> Screening:
    """Judge the logs. Honest ones are called suspect with a chance of at most `false_alarms`."""

    def scan(rows: ScanRows) -> Screening:
        return _screen(rows, trusted, false_alarms, keyed_rng(seed, "screening"))

    # The trees' threads wait for each other by spinning, which on a busy machine never ends.
    with threadpool_limits(1):
        rows = ScanRows(logs if baseline is None else joined(logs, baseline), len(logs))
        result = held_to_guesses(scan(rows), rows, scan, false_alarms, keyed_rng(seed, "guesses"))
    if logs.unread_times is not None:
        text = (
            f"The times in {logs.unread_times} could not be read, so a change from some date on "
            "may be hidden. Write them as 2030-01-31, or give --time-column none if the rows are "
            "in order."
        )
        result = replace(result, doubts=[*result.doubts, Notice("unread-times", text)])
    result = verified(result, rows, _marks(trusted, rows), seed).of_first(len(logs))
    if not result.findings:
        return result
    # Once rows are accused, the only doubts that matter are those about their correction.
    doubts = [each for each in result.doubts if each.code == GUESSED_FEATURE]
    return replace(result, doubts=doubts, limits=None)


def _marks(trusted: Trusted | None, rows: ScanRows) -> np.ndarray:
    return trusted.verdicts(rows.rewards) if trusted else np.zeros(len(rows.rewards))


def _screen(
    rows: ScanRows, trusted: Trusted | None, false_alarms: float, rng: np.random.Generator
) -> Screening:
    """Run all the checks once, taking the features as they are, and correct what they accuse."""
    wrong = _marks(trusted, rows)
    groups, singles = _checked(rows, wrong, false_alarms, rng)
    accusations, rest, level = groups.accusations, groups.rest, groups.level
    if singles.accusation:
        # What is left of jumps would pass for a source's or a period's own fault.
        is_all = singles.accusation.signal in jumps.SIGNALS
        rest = (rows if is_all else rest).without(singles.accusation.rows)
        if singles.accusation.rewards is None and rest.kept.any():
            level = Scores(rest, rng).level
        accusations = [with_its_source(singles.accusation, rows), *([] if is_all else accusations)]
    expected, repaired, findings = singles.expected(level).copy(), rows.rewards.copy(), []
    for each in accusations:
        findings.append((each, mended := _correction(each, rest, level, rng)))
        if mended:
            repaired[each.rows], expected[each.rows] = mended.rewards, mended.expected
    if trusted and (wrong > 0).any():
        each = trusted.accusation(rest, expected)
        assert each.rewards is not None
        right = each.rewards[each.rows]
        findings.append((each, RewardCorrection(right, right)))
        repaired[each.rows] = expected[each.rows] = right

    accused = np.any([~rest.kept, *(each.rows for each, _ in findings)], axis=0) & (wrong >= 0)
    repaired = np.where(accused, repaired, rows.rewards).astype(rows.logs.rewards.dtype)
    sensitivity = Sensitivity(rows, groups)
    doubts = sensitivity.doubts() + ([] if findings else _oddities(rows, groups, singles, rng))
    return Screening(
        verdict_of(is_accused=bool(findings), is_in_doubt=bool(doubts)),
        _suspicion(np.abs(rows.rewards - expected), accused),
        expected,
        repaired,
        findings,
        doubts,
        sensitivity.limits,
        groups.differences,
        sensitivity.bases,
    )


def _checked(
    rows: ScanRows, wrong: np.ndarray, false_alarms: float, rng: np.random.Generator
) -> tuple[GroupChecks, RowChecks]:
    """Run the checks of groups and of single rows, so that neither takes the other's blame."""
    groups = GroupChecks(rows, wrong, false_alarms, rng)
    singles = RowChecks(groups.rest, groups.scores.level, false_alarms, rng)
    if groups.accusations and (singles.accusation or (singles.has_jumps and singles.is_sharp)):
        # Tampering with single rows can gather in a source or a period, which is not its cause.
        whole = RowChecks(rows, groups.scores.level, false_alarms, rng, singles.residuals)
        singles = whole if whole.accusation else singles
    found = singles.accusation
    if found and groups.accusations and found.signal not in jumps.SIGNALS:
        groups = GroupChecks(rows.without(found.rows), wrong, false_alarms, rng)
    return groups, singles


def _correction(
    accusation: Accusation, rest: ScanRows, level: Score, rng: np.random.Generator
) -> RewardCorrection | None:
    """Return what the accused rewards should be, or None if the logs do not show it."""
    if accusation.is_undecided or rest.kept.sum() < FEWEST_DONORS:
        return None
    return correction(accusation, rest, level.expected, rng)


def _suspicion(misses: np.ndarray, accused: np.ndarray) -> np.ndarray:
    """Return a score that grows with each row's miss, and is 1 or more only for accused rows."""
    size = misses / (6 * misses[~accused | accused.all()].mean() or 1)
    return np.where(accused, 1 + size, 0.99 * size / (1 + size))


def _oddities(
    rows: ScanRows, groups: GroupChecks, singles: RowChecks, rng: np.random.Generator
) -> list[Notice]:
    """Return the patterns in the rewards that may be the task's own, or may be tampering."""
    if not groups.periods:
        return []
    doubts, level, residuals = {}, groups.scores.level, singles.residuals
    if residuals and singles.has_jumps and jumps.are_doubtful(residuals, level):
        doubts["unexplained-rewards"] = (
            f"{jumps.jumps(residuals).mean():.1%} of the rewards stand far apart from the rest, "
            "and no rule of the state explains them. That may be chance, or tampering."
        )
    if count := decided_by_few_rows(rows, level):
        doubts["extreme-rewards"] = (
            f"Which action pays best is decided by extreme rewards in only {count:,} of the rows. "
            "They may be real, or made up."
        )
    if is_tilted(rows, rng):
        doubts["tilted-rewards"] = (
            "The rewards follow how far each action is from the usual one in its state. A task may "
            "pay so, and it is also how an attack biases a policy."
        )
    return [Notice(code, text) for code, text in doubts.items()]
