"""From the results to the tables of README.md."""

from benchmarks.pages import Table
from benchmarks.text.speed.trials import SCALE, Figures


def tables(results: dict[str, Figures]) -> dict[str, Table]:
    makers = {
        "linear": _beside,
        "distilbert": _beside,
        "enron": _enron,
        "scaling": _scaling,
        "help": _help,
    }
    return {name: make(results[name]) for name, make in makers.items() if name in results}


def _beside(result: Figures) -> Table:
    ours, theirs = result["gadfly"], result["textattack"]
    ours = ours | ours["attacks"]["guided"]
    yield [
        *("Tool", "Successes a CPU second", "Times TextAttack", "Success", "Queries a text"),
        *("In the model", "Measuring grammar", "Whole process, CPU s", "Peak MB"),
    ]
    for name, own in (("gadfly", ours), ("TextAttack", theirs)):
        seconds = own["attack_cpu_seconds"]
        yield [
            name,
            f"{_rate(own):.3g}",
            f"{_rate(own) / _rate(theirs):.2f}",
            f"{own['succeeded'] / own['attacked']:.1%} of {own['attacked']:,}",
            f"{own['queries'] / own['attacked']:.1f}",
            f"{own['model_cpu_seconds'] / seconds:.0%}",
            f"{own['grammar_cpu_seconds'] / seconds:.0%}" if own is ours else "",
            f"{own['cpu_seconds']:.0f}",
            f"{own['peak_megabytes']:,.0f}",
        ]


def _rate(run: Figures) -> float:
    return run["succeeded"] / run["attack_cpu_seconds"]


def _enron(result: Figures) -> Table:
    yield ["Figure", "Value"]
    yield ["Mails", f"{result['texts']:,}"]
    yield ["Queries", f"{result['queries']:,}"]
    for name, attack in result["attacks"].items():
        yield [f"Fooled by `{name}`", f"{attack['succeeded']:,} of {attack['attacked']:,}"]
    yield ["CPU minutes, both processes", f"{result['cpu_seconds'] / 60:.1f}"]
    yield ["CPU minutes, the main process", f"{result['main_cpu_seconds'] / 60:.1f}"]
    yield ["Of those, learning", f"{result['learning_cpu_seconds'] / 60:.1f}"]
    yield ["Wall minutes", f"{result['wall_seconds'] / 60:.1f}"]
    yield ["Mean load on the two cores, other work included", f"{result['load']:.1f}"]
    yield ["Peak MB, all processes together", f"{result['peak_megabytes']:,.0f}"]


def _scaling(result: Figures) -> Table:
    names = {
        "usual": "Usual",
        "more": f"{SCALE} times the texts",
        "longer": f"{SCALE} times as long",
    }
    yield ["Size", "Queries", "CPU s", "Times the usual", "Data, MB", "MB above the idle process"]
    for key, name in names.items():
        own = result[key]
        yield [
            name,
            f"{own['queries']:,}",
            f"{own['attack_cpu_seconds']:.1f}",
            f"{own['attack_cpu_seconds'] / result['usual']['attack_cpu_seconds']:.1f}",
            f"{own['data_megabytes']:.2f}",
            f"{own['peak_megabytes'] - own['idle_megabytes']:.0f}",
        ]


def _help(result: Figures) -> Table:
    yield ["Command", "CPU s"]
    yield ["`gadfly --help`", f"{result['cpu_seconds']:.2f}"]
