"""The tables of README.md."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from statistics import fmean

from benchmarks.pages import Table
from benchmarks.text.attacks import efficiency, meaning
from benchmarks.text.attacks.efficiency import BASELINES, CELLS, Cell
from gadfly.core.files import JsonLines
from gadfly.core.stats import rate_interval

_OWN = "guided"


@dataclass
class Pooled:
    """One cell's counts, added up over its seeds."""

    seeds: int = 0
    texts: int = 0
    learning_queries: int = 0
    attacks: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def rate(self, attack: str, count: str = "succeeded_soon") -> str:
        return f"{100 * self.attacks[attack][count] / self.texts:.1f}"

    def rate_with_interval(self, count: str) -> str:
        low, high = rate_interval(self.attacks[_OWN][count], self.texts)
        return f"**{self.rate(_OWN, count)}** ({100 * low:.0f}-{100 * high:.0f})"

    def price(self, attack: str) -> float:
        counts = self.attacks[attack]
        return counts["queries"] / counts["succeeded"] if counts["succeeded"] else inf

    def payoff(self, against: str) -> str:
        saving = (self.price(against) - self.price(_OWN)) * self.attacks[_OWN]["succeeded"]
        return (
            f"{self.learning_queries / self.seeds / saving * self.texts:,.0f}"
            if saving > 0
            else "never"
        )


def tables(results: Path) -> dict[str, Table]:
    pooled: dict[Cell, Pooled] = defaultdict(Pooled)
    for line in JsonLines(results / efficiency.RESULTS):
        cell = pooled[Cell(line["corpus"], line["model"], line["limits"])]
        cell.seeds += 1
        cell.texts += line["texts"]
        cell.learning_queries += line["learning_queries"]
        for name, counts in line["attacks"].items():
            cell.attacks[name].update(counts)
    cells = {_name(cell): pooled[cell] for cell in CELLS if cell in pooled}
    unlimited = {name: cell for name, cell in cells.items() if "distilbert" not in name}
    return {
        "small-budget": _small_budget(cells),
        "no-budget": _no_budget(unlimited),
        "payoff": _payoff(unlimited),
        "ablation": _ablation(cells),
        "meaning": _meaning(list(JsonLines(results / meaning.RESULTS))),
    }


def _name(cell: Cell) -> str:
    return f"{cell.corpus}, {cell.model}" + (
        "" if cell.limits == "default" else f", `{cell.limits}`"
    )


def _small_budget(cells: dict[str, Pooled]) -> Iterator[list[str]]:
    yield ["Data, model", "Texts", _OWN, "ridge", "random", "greedy", "Times random"]
    for name, cell in cells.items():
        own, random = (cell.attacks[attack]["succeeded_soon"] for attack in (_OWN, "random"))
        yield [
            name,
            f"{cell.seeds} × {cell.texts // cell.seeds}",
            cell.rate_with_interval("succeeded_soon"),
            *map(cell.rate, ("ridge", "random", "greedy")),
            f"{own / random:.2f}",
        ]


def _no_budget(cells: dict[str, Pooled]) -> Iterator[list[str]]:
    yield ["Data, model", _OWN, *BASELINES, "Queries, as a share of the best baseline's"]
    for name, cell in cells.items():
        best = max(BASELINES, key=lambda attack: cell.attacks[attack]["succeeded"])
        yield [
            name,
            f"{cell.rate_with_interval('succeeded')} at {cell.price(_OWN):.0f}",
            *(f"{cell.rate(other, 'succeeded')} at {cell.price(other):.0f}" for other in BASELINES),
            f"{cell.price(_OWN) / cell.price(best):.2f}",
        ]


def _payoff(cells: dict[str, Pooled]) -> Iterator[list[str]]:
    others = ("greedy", "textbugger", "random")
    yield ["Data, model", "Learning queries", *(f"Texts to pay off against {o}" for o in others)]
    for name, cell in cells.items():
        yield [name, f"{cell.learning_queries / cell.seeds:,.0f}", *map(cell.payoff, others)]


def _ablation(cells: dict[str, Pooled]) -> Iterator[list[str]]:
    variants = (_OWN, "no learning")
    counts = ("succeeded_at_once", "succeeded_soon")
    yield ["Data, model", *variants]
    for name, cell in cells.items():
        yield [name, *(" / ".join(cell.rate(v, count) for count in counts) for v in variants)]

    def mean(variant: str, count: str) -> str:
        return f"{fmean(float(cell.rate(variant, count)) for cell in cells.values()):.1f}"

    yield ["Mean", *(" / ".join(mean(v, count) for count in counts) for v in variants)]


def _meaning(lines: list[dict]) -> Iterator[list[str]]:
    yield ["Data", "Sampled", "Label kept", "Meaning kept", "Both", "Control: label of original"]
    groups = {
        name: [x for x in lines if x["corpus"] == name]
        for name in sorted({x["corpus"] for x in lines})
    }
    for name, group in (groups | {"All": lines}).items():
        label = [line["label"] == line["true_label"] for line in group]
        same = [line["same_meaning"] for line in group]
        both = sum(map(all, zip(label, same, strict=True)))
        control = sum(line["label_of_original"] == line["true_label"] for line in group)
        yield [name, *map(str, (len(group), sum(label), sum(same), both, control))]
