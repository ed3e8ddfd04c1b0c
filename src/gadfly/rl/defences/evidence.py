"""Describes a screening for the file's owner, with the file's own names, row numbers and units."""

from dataclasses import replace

import numpy as np

from gadfly.core.notices import Notice
from gadfly.report.formatting import listed
from gadfly.rl.data.listing import Listing
from gadfly.rl.data.table import ParsedLogs
from gadfly.rl.defences.accusation import Accusation, Difference
from gadfly.rl.defences.correction import RewardCorrection
from gadfly.rl.defences.rows import ALL_ACTIONS, Actions, ScanRows
from gadfly.rl.defences.screened import Screening
from gadfly.rl.results import ScanDifference, ScanFinding, SuspectEpisode, SuspectRow

_MOST_EPISODES = 20
_POINTS_AN_EPISODE = 250
_POINTS_OF_A_COURSE = 40
_ROWS_A_POINT = 25
_EXAMPLES = 8
_ACTION_COLUMNS_SHOWN = 4
_CELLS_SHOWN, _LONGEST_CELL = 10, 40
_MOST_NAMED = 5
_WHY_NOT_ACCUSED = {
    "harmless": "That does not change which action is best.",
    "standing": "It differed in the same way in the baseline.",
    "shared": "A change so small, in every supplier, is put down to the seasons.",
    "verified": "The rows that were checked bear that out.",
}


def findings(screening: Screening, parsed: ParsedLogs) -> list[ScanFinding]:
    rows = ScanRows(parsed.logs)
    return [_finding(*each, screening, rows, parsed) for each in screening.findings]


def reasons(found: list[ScanFinding]) -> list[Notice]:
    return [Notice(each.signal.replace(" ", "-"), each.reason) for each in found]


def suspect_sources(found: list[ScanFinding]) -> list[str]:
    return list(dict.fromkeys(source for each in found for source in each.sources))


def _finding(
    accusation: Accusation,
    correction: RewardCorrection | None,
    screening: Screening,
    rows: ScanRows,
    parsed: ParsedLogs,
) -> ScanFinding:
    accused, (names, places) = accusation.rows, rows.sources
    sources = [str(names[place]) for place in accusation.sources]
    right = correction.rewards if correction else screening.expected[accused]
    logged, expected = float(rows.rewards[accused].mean()), float(right.mean())
    effect, factor = logged - expected, correction.factor if correction else None
    action = _actions_name(accusation.actions, parsed)
    start, end = (
        [_when(row, parsed) for row in accusation.period] if accusation.period else (None, None)
    )
    if accusation.is_undecided:
        misses = rows.rewards - screening.expected
        first, second = (misses[accused & (places == at)].mean() for at in accusation.sources)
        effect = float(first - second)
    finding = ScanFinding(
        signal=accusation.signal,
        reason="",
        sources=sources,
        action=action,
        start=start,
        end=end,
        rows=int(accused.sum()),
        logged_mean=logged,
        expected_mean=expected,
        effect=effect,
        factor=factor,
        course=_course(accusation, screening, rows),
        examples=[_example(row, screening, parsed) for row in _examples(accused, screening, rows)],
        undecided=accusation.is_undecided,
    )
    return replace(finding, reason=_reason(finding, accusation, rows, parsed.has_dates))


def _reason(finding: ScanFinding, accusation: Accusation, rows: ScanRows, has_dates: bool) -> str:
    """Return the sentences that tell the user what a finding accuses, and by how much."""
    accused, sources, effect = accusation.rows, finding.sources, finding.effect
    count, paid = f"{finding.rows:,}", f" for {finding.action}" if finding.action else ""
    excess = f"{amount(finding.factor)} times as much" if finding.factor else f"{effect:+.3g} a row"
    mean = (
        f"{amount(finding.logged_mean)}, where {amount(finding.expected_mean)} is expected "
        f"({excess})"
    )
    sizes = f"a mean reward of {mean}"
    match accusation.signal:
        case "sources" if accusation.is_undecided:
            text = (
                f"Suppliers {sources[0]} and {sources[1]} disagree. In similar states, the first "
                f"reports {effect:+.3g} a row{paid}. No third supplier shows which is right."
            )
        case "sources":
            text = (
                f"Supplier {sources[0]} {accusation.description}. Its {count} rows{paid} have "
                f"{sizes}."
            )
        case "baseline":
            text = f"The rewards{paid} have changed since the baseline. {count} rows have {sizes}."
        case "change in time":
            order = "" if rows.logs.times is not None else ", taking the file's order for time"
            since = finding.start if has_dates or order else f"time {finding.start}"
            text = (
                f"The rewards{paid} are on another level from {since} to {finding.end}{order}. "
                f"These {count} rows have {sizes}."
            )
        case "flipped signs":
            episodes = len(np.unique(rows.logs.episodes[accused]))
            how = "have the expected size and the wrong sign"
            if accusation.centre:
                how = f"are flipped, to {2 * accusation.centre:g} less the expected one"
            within = f" in {episodes:,} episodes" if episodes < accused.sum() else ""
            text = f"{count} rewards{within} {how}. Their mean is {mean}."
        case "time left":
            steps = int(np.quantile(rows.steps_left[accused], 0.99)) + 1
            text = f"The last {steps} steps before a terminal state have {sizes}."
        case "trusted rows":
            text = f"Trusted rows contradict the logs. {count} rows are wrong, and have {sizes}."
        case _:
            text = f"{count} rewards {accusation.description}. Their mean is {mean}."
    if sources and accusation.signal != "sources":
        text += f" They come from {sources_name(sources)}."
    return text


def sources_name(sources: list[str]) -> str:
    """Return a phrase such as "supplier west", or "7 suppliers" where they are too many to name."""
    if len(sources) > _MOST_NAMED:
        return f"{len(sources)} suppliers"
    return f"supplier{'s' * (len(sources) > 1)} {listed(sources)}"


def differences(screening: Screening, parsed: ParsedLogs) -> list[ScanDifference]:
    rows = ScanRows(parsed.logs)
    return [_difference(each, rows, parsed) for each in screening.differences]


def _difference(found: Difference, rows: ScanRows, parsed: ParsedLogs) -> ScanDifference:
    names, places = rows.sources
    source = None if found.source is None else str(names[found.source])
    some = found.actions.among(rows) & (found.source is None or places == found.source)
    action, mean = _actions_name(found.actions, parsed), float(rows.rewards[some].mean())
    others = (
        "the other suppliers"
        if source
        else "the baseline"
        if found.kind == "shared"
        else "the rest"
    )
    size = f"{amount(abs(found.effect))} {'more' if found.effect > 0 else 'less'} a row"
    reason = (
        f"{f'Supplier {source} pays' if source else 'The rows pay'} {size} than {others} in "
        f"similar states{f', for {action}' if action else ''}, with a mean of {amount(mean)}. "
        f"{_WHY_NOT_ACCUSED[found.kind]}"
    )
    return ScanDifference(found.kind, source, action, int(some.sum()), mean, found.effect, reason)


def with_cells(finding: ScanFinding, listing: Listing, parsed: ParsedLogs) -> ScanFinding:
    """Give a finding's examples their line numbers, and their values under the file's names."""
    in_logs = parsed.in_file_order(np.arange(len(parsed.logs)))
    roles = ("source", "episode", "time", "action", "reward", "observation")
    names = [name for role in roles for name in parsed.roles.get(role, ())][:_CELLS_SHOWN]

    def completed(example: SuspectRow) -> SuspectRow:
        row = in_logs[example.row]
        cells = {
            name: text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
            for name, text in listing.cells_of(row).items()
            if name in names
        }
        return replace(example, line=listing.line_of(row), cells=cells)

    return replace(finding, examples=list(map(completed, finding.examples)))


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.3g}"


def _actions_name(actions: Actions, parsed: ParsedLogs) -> str | None:
    if actions == ALL_ACTIONS:
        return None
    if actions.choice is not None:
        return f"action {parsed.action_name(actions.choice)}"
    names, width = parsed.roles["action"], parsed.logs.actions.shape[1]
    name = names[actions.column or 0] if len(names) == width else f"{names[0]}[{actions.column}]"
    return f"{name} from {actions.low:.4g} to {actions.high:.4g}"


def _when(row: int, parsed: ParsedLogs) -> str:
    if parsed.logs.times is None:
        return f"row {parsed.row_in_file(row):,}"
    return parsed.time_name(parsed.logs.times[row])


def _course(
    accusation: Accusation, screening: Screening, rows: ScanRows
) -> list[tuple[float, float, float]]:
    """Return a chart's points: the way through the logs, and the logged and expected rewards.

    The chart of a change in time also shows the rows before and after the change.
    """
    shown = accusation.actions.among(rows) if accusation.period else accusation.rows
    if accusation.is_undecided:
        shown = shown & (rows.sources[1] == accusation.sources[0])
    places = np.flatnonzero(shown[rows.in_time])
    parts = np.array_split(places, np.clip(len(places) // _ROWS_A_POINT, 1, _POINTS_OF_A_COURSE))
    return [
        (
            round(100 * float(part.mean()) / len(shown), 2),
            *_rounded(
                rows.rewards[rows.in_time[part]].mean(),
                screening.expected[rows.in_time[part]].mean(),
            ),
        )
        for part in parts
    ]


def _rounded(logged: float, expected: float) -> tuple[float, float]:
    return float(f"{logged:.4g}"), float(f"{expected:.4g}")


def _examples(accused: np.ndarray, screening: Screening, rows: ScanRows) -> np.ndarray:
    """Return a few accused rows from all over the logs, preferring those that a repair changes."""
    changed = accused & (screening.repaired_rewards != rows.logs.rewards)
    flagged = accused & screening.flagged
    if not len(some := rows.in_time[(changed if changed.any() else flagged)[rows.in_time]]):
        return some
    return some[np.unique(np.linspace(0, len(some) - 1, _EXAMPLES).astype(int))]


def _example(row: int, screening: Screening, parsed: ParsedLogs) -> SuspectRow:
    logs, action = parsed.logs, parsed.logs.actions[row]
    if logs.choices is not None:
        name = parsed.action_name(logs.choices.apply(action[None])[0])
    else:
        name = ", ".join(f"{value:.3g}" for value in action[:_ACTION_COLUMNS_SHOWN])
        name += ", …" if len(action) > _ACTION_COLUMNS_SHOWN else ""
    return SuspectRow(
        row=parsed.row_in_file(row),
        episode=parsed.episode_name(logs.episodes[row]),
        source=None if logs.sources is None else str(logs.sources[row]),
        time=None if logs.times is None else parsed.time_name(logs.times[row]),
        action=name,
        logged=float(logs.rewards[row]),
        expected=float(screening.expected[row]),
        repaired=float(screening.repaired_rewards[row]),
    )


def suspect_episodes(screening: Screening, parsed: ParsedLogs) -> list[SuspectEpisode]:
    """Return the episodes whose accused rewards are furthest from the expected ones."""
    logs, flagged = parsed.logs, screening.flagged
    misses = np.bincount(logs.episodes, np.abs(logs.rewards - screening.expected) * flagged)
    worst = np.argsort(-misses, kind="stable")[: min(_MOST_EPISODES, np.count_nonzero(misses))]
    episodes = []
    for episode in worst:
        rows = np.flatnonzero(logs.episodes == episode)
        logged, expected = logs.rewards[rows].astype(float), screening.expected[rows]
        parts = np.array_split(np.arange(len(rows)), min(len(rows), _POINTS_AN_EPISODE))
        shown = [int(part[screening.suspicion[rows[part]].argmax()]) for part in parts]
        episodes.append(
            SuspectEpisode(
                int(episode),
                parsed.row_in_file(rows[0]),
                len(rows),
                int(flagged[rows].sum()),
                float(logged.sum()),
                float(expected.sum()),
                [(step, *_rounded(logged[step], expected[step])) for step in shown],
                parsed.episode_name(episode),
            )
        )
    return episodes
