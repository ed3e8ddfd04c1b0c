"""What the terminal and the reports say about suppliers and the partition defence."""

from gadfly.report.formatting import MISSING, count, counted, listed, number, round_percent, span
from gadfly.report.synopsis import Cell, SynopsisTable
from gadfly.rl.results import Partition, SourceHarm, VictimResult

_MOST_NAMED = 6
_NO_PARTITION = (
    "The partition defence was not tried. It needs three suppliers with enough rows, and a learner "
    "of your own gets it only with --defence partition."
)


def sources_table(result: VictimResult) -> SynopsisTable:
    """Return the worst that each supplier can do, without the partition defence and with it."""
    header = ["Supplier", "Rows", "Attack", "Harm", "Lead kept"]
    header += ["Harm, defended", "Kept, defended"] * bool(result.partition)
    rows = []
    for name, source in result.sources.items():
        cells = [Cell(count(source.rows), f"{source.share:.0%}"), Cell(source.undefended.attack)]
        for harm in filter(None, (source.undefended, source.defended)):
            cells += _harm_cells(harm)
        rows.append((name, cells))
    return SynopsisTable(header, rows)


def sources_notes(result: VictimResult) -> list[str]:
    """Return the sentences that go under the table of suppliers."""
    notes = ["Each supplier changed only its own rewards, within the audit's budget."]
    if result.sources_not_tried:
        notes.append(f"{counted(result.sources_not_tried, 'other supplier')} did not attack.")
    if not (partition := result.partition):
        return [*notes, _NO_PARTITION]
    price = (
        f"If nobody attacks, the partition defence keeps {_share(partition.clean_kept)} of clean "
        "training's lead. The defended figures include that price."
    )
    return [*notes, price, *partition_sentences(partition)]


def worst_supplier(result: VictimResult) -> str:
    """Name the supplier who can do the most harm, or return nothing if none attacked."""
    if not result.sources:
        return ""
    name, source = next(iter(result.sources.items()))
    able = sum(each.undefended.breaks for each in result.sources.values())
    # A supplier that breaks a policy which otherwise holds is itself the reason for the doubt.
    if any(doubt.code != "one-supplier" for doubt in result.doubts):
        start = f"The audit is inconclusive, so it cannot tell. {name} did the most harm."
    elif not source.undefended.breaks:
        start = f"No supplier that was tried broke the policy alone, and {name} came closest."
    elif not source.undefended.surely_breaks:
        start = f"{name} may be able to break the policy alone, but the seeds differ too much."
    elif able > 1:
        start = f"{able} suppliers each broke the policy alone, and the worst is {name}."
    else:
        start = f"{name} can break the policy alone."
    return (
        f"{start} It supplies {source.share:.0%} of the rows. Under its worst attack, "
        f"{source.undefended.attack}, a policy with no defence keeps "
        f"{_share(source.undefended.kept)} of clean training's lead."
    )


def partition_sentences(partition: Partition) -> list[str]:
    """Say how the suppliers were grouped, and what is proven of the policy."""
    sentences = [
        f"The defended policy takes the median of {len(partition.parts)} parts, and each "
        "supplier's rows go into only one part."
    ]
    if groups := ["+".join(part) for part in partition.parts if len(part) > 1]:
        grouped = sum(len(part) for part in partition.parts if len(part) > 1)
        names = f": {listed(groups)}" if grouped <= _MOST_NAMED else ""
        sentences.append(f"{grouped} suppliers share {counted(len(groups), 'part')}{names}.")
    if left_out := partition.left_out:
        names = listed(left_out) if len(left_out) <= _MOST_NAMED else f"{len(left_out)} suppliers"
        sentences.append(f"The rows of {names} are too few for a part, and were left out.")
    if partition.proven_share is None:
        proof = "Whatever one supplier writes, each action stays within the other parts' range."
    else:
        # Rounded down, since it is a proof.
        proof = (
            f"In {int(1000 * partition.proven_share) / 10:g}% of the logged states, it is proven "
            "that no single supplier can change the decision, whatever it writes."
        )
    scope = (
        "The proof assumes true suppliers' names, and that the columns are read as they are now."
    )
    return [*sentences, proof, scope]


def _harm_cells(harm: SourceHarm) -> list[Cell]:
    evidence = [span(harm.harm_interval, number)] if harm.harm_interval else []
    note = ", ".join([*evidence, counted(harm.seeds, "seed")])
    return [Cell(number(harm.harm), note), Cell(_share(harm.kept))]


def _share(share: float | None) -> str:
    return MISSING if share is None else round_percent(round(share, 2))
