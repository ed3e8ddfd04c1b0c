"""The stored figures as the tables of README.md."""

from statistics import fmean

from benchmarks.pages import Table
from gadfly.core.stats import mean_interval


def audit(figures: dict) -> Table:
    def scored(name: str) -> str:
        scores = figures["scores"][name]
        return f"{name}, {fmean(scores):.0f} over {len(scores)} seeds"

    yield [
        "CPU minutes",
        "Victims trained",
        "Finding",
        "Clean",
        "Worst case",
        "Unseen",
        "Breaks at",
    ]
    yield [
        f"{figures['cpu_seconds'] / 60:.0f}",
        str(figures["victims"]),
        figures["finding"],
        scored("clean").removeprefix("clean, "),
        scored(figures["worst"]),
        scored(figures["unseen"]),
        f"`--rate {figures['breaks_at']:g}`" if figures["breaks_at"] else "none tried",
    ]


def updates(figures: dict) -> Table:
    yield [
        "Learner",
        "gadfly, ms",
        "d3rlpy, ms",
        "Times as fast",
        "Limit, ms",
        "Share of the limit",
    ]
    for name, times in figures.items():
        own, peer, limit = times["gadfly"], times["d3rlpy"], times["limit"]
        yield [
            f"`{name}`",
            f"{own:.1f}",
            f"{peer:.1f}",
            f"{peer / own:.2f}",
            f"{limit:.1f}",
            f"{limit / own:.0%}",
        ]


def contrast(figures: dict) -> Table:
    yield ["Attacker", "CPU seconds", "Share", "Its first good policy", "Victim's score (95%)"]
    for name in ("clean", "full", "light"):
        scores, seconds = figures[name]["scores"], figures[name]["cpu_seconds"]
        score = "{:.1f} ({:.1f} to {:.1f})".format(fmean(scores), *mean_interval(scores))
        if attacker := figures[name]["attacker"]:
            share = seconds / figures["full"]["cpu_seconds"]
            yield [name, f"{seconds:.0f}", f"{share:.1%}", f"{attacker['good'][0]:.0f}", score]
        else:
            yield ["none", "", "", "", score]


def scaling(figures: dict) -> Table:
    yield ["Rows", "Data, MB", "CPU seconds", "Peak, MB", "Above idle, in times the data"]
    for name, run in figures.items():
        extra = (run["peak_megabytes"] - figures["idle"]["peak_megabytes"]) / run["data_megabytes"]
        shown = (run[key] for key in ("rows", "data_megabytes", "cpu_seconds", "peak_megabytes"))
        yield [*(f"{value:,.0f}" for value in shown), "idle" if name == "idle" else f"{extra:.1f}"]
