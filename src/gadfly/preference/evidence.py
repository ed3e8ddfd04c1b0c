"""Turns what the checks found into findings, figures and rows for a person to read."""

import numpy as np

from gadfly.jobs.seeds import keyed_rng
from gadfly.preference.checks.lead import Lead, Standing
from gadfly.preference.checks.screening import Screening
from gadfly.preference.data.ballots import Ballots
from gadfly.preference.data.votes import Votes
from gadfly.preference.results import SourceFigures, VoteFinding

_EXAMPLES, _MOST_SOURCES = 3, 20
_DRAWN_FOR_A_LEAD, _DRAWN_FROM_THE_REST = 30, 60


def findings(found: Screening, ballots: Ballots, *standings: Standing) -> list[VoteFinding]:
    return [_finding(lead, found, ballots) for each in standings for lead in found.standing(each)]


def flagged_rows(found: Screening) -> dict[int, str]:
    """Return every flagged row, with the first signal that accuses it."""
    leads = reversed(found.standing("accused"))
    return {row: lead.signal for lead in leads for row in np.flatnonzero(lead.votes).tolist()}


def rows_to_verify(found: Screening, votes: Votes, seed: int) -> dict[int, str]:
    """Draw votes at random from each finding and doubt, and from the rest to compare them with."""
    leads = [*found.standing("accused"), *found.standing("doubt")]
    groups = [(votes.decided & ~found.votes_of(leads), "the other votes", _DRAWN_FROM_THE_REST)]
    for lead in leads:
        name = ": ".join([lead.signal, lead.phrase or ", ".join(lead.sources)])
        groups.append((lead.votes, name, _DRAWN_FOR_A_LEAD))
    rng = keyed_rng(seed, "verify")
    return {
        row: name
        for rows, name, count in groups
        for row in rng.permutation(np.flatnonzero(rows))[:count].tolist()
    }


def source_figures(found: Screening, votes: Votes) -> dict[str, SourceFigures]:
    """Describe the vendors if the scan compared them, and otherwise the annotators."""
    by_vendor = "vendors" in found.compared
    sources = votes.vendors if by_vendor else votes.annotators or votes.vendors
    if not sources or len(sources.values) < 2 or not found.supports.any():
        return {}
    accused = [name for name in found.suspect_sources if name in sources.values]
    longer, flagged, figures = votes.first_is_longer * votes.outcomes, found.flagged, {}
    for name in dict.fromkeys([*accused[:_MOST_SOURCES], *list(sources.counts())[:_MOST_SOURCES]]):
        if (rows := votes.decided & (sources.codes == sources.values.index(name))).any():
            people = votes.annotators if by_vendor else None
            figures[name] = SourceFigures(
                votes=int(rows.sum()),
                flagged=int(flagged[rows].sum()),
                annotators=len(np.unique(people.codes[rows])) if people else None,
                agreement=float(np.mean(found.supports[rows] > 0)),
                longer=float((longer[rows] > 0).sum() / max(np.count_nonzero(longer[rows]), 1)),
                first=float(np.mean(votes.outcomes[rows] > 0)) if votes.has_sides else None,
            )
    return figures


def _finding(lead: Lead, found: Screening, ballots: Ballots) -> VoteFinding:
    """Describe a lead, with the votes that the judge doubts most, each on a different prompt."""
    rows = np.flatnonzero(lead.votes)
    ordered = rows[np.argsort(found.supports[rows], kind="stable")]
    firsts = np.unique(ballots.votes.prompts.codes[ordered], return_index=True)[1]
    shown = list(dict.fromkeys([*ordered[np.sort(firsts)[:_EXAMPLES]], *ordered[:_EXAMPLES]]))
    start, end = ballots.period(rows) or (None, None)
    return VoteFinding(
        signal=lead.signal,
        reason=lead.reason,
        sources=lead.sources,
        phrase=lead.phrase,
        rows=len(rows),
        start=start,
        end=end,
        examples=[ballots.shown(int(row), lead.phrase) for row in shown[:_EXAMPLES]],
        undecided=lead.undecided,
        in_doubt=lead.standing == "doubt",
    )
