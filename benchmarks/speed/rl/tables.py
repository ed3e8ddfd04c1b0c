"""The stored figures as the tables of README.md."""

from statistics import fmean

from benchmarks.pages import Table
from gadfly.stats import mean_interval


def audit(figures: dict) -> Table:
    yield ["Audit", "Minutes", "Victims trained", "Finding", "Worst case", "Breaks at", "Unseen"]
    for name, run in figures.items():
        worst, unseen = ("{}, {:.0f}".format(*run[key]) for key in ("worst", "unseen"))
        cost = f"{run['seconds'] / 60:.1f}", str(run["victims"])
        title = "`--in-full`" if name == "in_full" else name
        yield [title, *cost, run["finding"], worst, f"{run['breaks_at']:.0%}", unseen]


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
