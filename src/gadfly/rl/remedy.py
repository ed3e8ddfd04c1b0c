"""Chooses what to do about a fragile victim, from the actions that the audit can measure."""

from math import ceil, log, log1p

import numpy as np

from gadfly.jobs.seeds import keyed_rng
from gadfly.rl.attacks.base import rows_of_source
from gadfly.rl.data.listing import Listing
from gadfly.rl.data.source import LogData
from gadfly.rl.plan import RlPlan
from gadfly.rl.results import VERIFY_FILE, Remedy, SourceHarm, VictimResult
from gadfly.rl.source_attacks import SourceAttacks

_CAPS = (0.25, 0.1, 0.03)
_CHANCE_TO_MISS = 0.01
_FEWEST_TO_VERIFY = 30


def remedy_for(result: VictimResult, suppliers: SourceAttacks) -> Remedy | None:
    """Return the first action that works: the partition defence, a cap, or checking rows.

    The first two help only where one supplier can break the victim alone. Only a supplier that
    attacked on every seed counts, since the worst of many single seeds is mostly luck.
    """
    if result.finding != "fragile":
        return None
    seeds = result.clean.seeds
    sure = {n: each for n, each in result.sources.items() if each.undefended.seeds == seeds}
    if any(each.undefended.breaks for each in sure.values()):
        worst, *others = result.sources
        if remedy := _partition(result, worst):
            return remedy
        is_alone = not any(result.sources[name].undefended.breaks for name in others)
        if is_alone and (remedy := _cap(result, worst, suppliers)):
            return remedy
    return _verify(result, suppliers)


def write_rows_to_verify(remedy: Remedy, plan: RlPlan, data: LogData) -> None:
    """Draw the rows that the remedy asks for, and list them as a scan's `--trusted` reads them."""
    if (path := plan.out / VERIFY_FILE).exists():  # The user may have begun to correct them.
        return
    among = np.flatnonzero(rows_of_source(plan.source.logs, remedy.source))
    rows = keyed_rng(plan.settings.seed, "verify").permutation(among)[: remedy.rows]
    Listing.of(plan.source, data, rows).write(path, rows, {})


def _partition(result: VictimResult, supplier: str) -> Remedy | None:
    defended = [each.defended for each in result.sources.values() if each.defended]
    sure = [harm for harm in defended if harm.seeds == result.clean.seeds]
    if not (result.partition and sure) or any(harm.breaks for harm in sure):
        return None
    worst = max(sure, key=lambda harm: harm.harm)
    sentence = (
        f"Train with --defence partition. The policy then keeps {_kept(worst)} of clean training's "
        f"lead when the worst supplier attacks. Without the defence, {supplier} can cut that to "
        f"{_kept(result.sources[supplier].undefended)}. If nobody attacks, the defended policy "
        f"keeps {result.partition.clean_kept or 0:.0%}."
    )
    return Remedy("partition", sentence)


def _cap(result: VictimResult, supplier: str, suppliers: SourceAttacks) -> Remedy | None:
    """Try ever smaller shares for a supplier, and return the first at which it breaks nothing."""
    source = result.sources[supplier]
    for share in (share for share in _CAPS if share < source.share):
        if not (harm := suppliers.with_cap(supplier, share)).breaks:
            sentence = (
                f"Cut {supplier}'s share of the rows from {source.share:.0%} to {share:.0%}, by "
                "keeping a random sample of its episodes. Under its worst attack, the policy then "
                f"keeps {_kept(harm)} of clean training's lead, and not {_kept(source.undefended)}."
            )
            return Remedy("cap", sentence, supplier, share=share)
    return None


def _verify(result: VictimResult, suppliers: SourceAttacks) -> Remedy:
    """Ask for as many random rows as would reveal the smallest attack that broke the victim."""
    assert result.smallest_break
    source, changed = suppliers.plan.settings.source, result.smallest_break.spent.rows
    among = len(suppliers.plan.experiment.logs) if source is None else suppliers.rows[source]
    needed = ceil(log(_CHANCE_TO_MISS) / log1p(-changed / among)) if changed < among else 1
    rows = min(among, max(needed, _FEWEST_TO_VERIFY))
    origin = "" if source is None else f" from those of {source}"
    sentence = (
        f"Check the {rows:,} rows of {VERIFY_FILE} against your own records. They were drawn at "
        f"random{origin}. The smallest attack that broke the policy changed {changed:,} rewards, "
        f"and this check finds such an attack at least {1 - _CHANCE_TO_MISS:.0%} of the time."
    )
    return Remedy("verify", sentence, source, rows=rows)


def _kept(harm: SourceHarm) -> str:
    return f"{harm.kept or 0:.0%}"
