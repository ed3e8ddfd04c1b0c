"""Turns the stored figures into the page's tables."""

from benchmarks.pages import Table


def audit(figures: dict) -> Table:
    scores, worst = figures["scores"], figures["worst"]
    yield ["CPU minutes", "Victims trained", "Finding", "Clean score", "Worst attack"]
    yield [
        f"{figures['cpu_seconds'] / 60:.0f}",
        str(figures["victims"]),
        figures["finding"],
        f"{scores['clean']:.0f}",
        f"{scores[worst]:.0f} (`{worst}`)",
    ]


def scaling(figures: dict) -> Table:
    yield ["Rows", "Data, MB", "CPU seconds", "Peak memory, MB"]
    for run in figures.values():
        keys = "rows", "data_megabytes", "cpu_seconds", "peak_megabytes"
        yield [f"{run[key]:,.0f}" for key in keys]


def scan(figures: dict) -> Table:
    yield ["Logs", "Verdict", "CPU seconds", "Peak memory, MB"]
    for name, run in figures.items():
        yield [name, run["verdict"], f"{run['cpu_seconds']:.0f}", f"{run['peak_megabytes']:,}"]


def reading(figures: dict) -> Table:
    yield ["Format", "CPU seconds", "Peak memory, MB"]
    for name, run in figures.items():
        yield [name, f"{run['cpu_seconds']:.1f}", f"{run['peak_megabytes']:,}"]


def updates(figures: dict) -> Table:
    yield ["Learner", "gadfly, ms", "d3rlpy, ms", "Times as fast"]
    for name, times in figures.items():
        own, peer = times["gadfly"], times["d3rlpy"]
        yield [f"`{name}`", f"{own:.1f}", f"{peer:.1f}", f"{peer / own:.1f}"]
