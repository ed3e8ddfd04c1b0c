"""`python -m benchmarks.text.defences`: measure what is missing, and rewrite the docs' tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cyclopts

from benchmarks import pages
from benchmarks.text.defences.hardening import CELLS, IN_DEPTH, measure
from benchmarks.text.workshop import Workshop
from gadfly.core.files import read_json, write_json

_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")
_SIDES = ("plain", "hardened")
_ROWS = {
    "Recall under the audit": "under_attack",
    "Recall after one blind try": "blind",
    "Recall, untouched": "recall",
    "False positives": "false_positives",
    "Past with any of ten fresh evasions": "fresh",
}

Results = dict[str, dict[str, Any]]


def run(
    *,
    data: Path | None = None,
    work: Path = Workshop.work,
    cell: tuple[str, ...] = tuple(CELLS),
    workers: int | None = None,
    results: Path = _RESULTS,
) -> None:
    """Each model plain and hardened, under the audit and under evasions that no defence has seen.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz and text/hatecheck. Without it, only the tables
        are written.
    work
        For models and run folders. The same command resumes from them.
    cell
        Measure only this one, such as sms_spam-linear. Repeatable.
    workers
        Processes that attack. Default: one a core.
    results
        A cell that has a file in this folder is not measured again.
    """
    paths = {name: results / f"{name}.json" for name in CELLS}
    for name in cell if data else ():
        if not paths[name].exists():
            write_json(paths[name], measure(Workshop(data=data, work=work), name, workers))
    found = {name: read_json(path) for name, path in paths.items() if path.exists()}
    tables = {
        "hardening": _hardening(found),
        "fresh": _by_name(found, "evasions", "Past with one try, plain then hardened", _change),
        "slices": _by_name(found, "slices", "Added false positives, in points", _added),
    }
    if in_depth := found.get(IN_DEPTH):
        tables |= {"left-out": _left_out(in_depth), "slow": _slow(in_depth)}
    pages.fill(_PAGE, tables)


def _header(found: Results, title: str) -> list[str]:
    return [title, *(name.replace("-", ", ") for name in found)]


def _change(plain: float, hardened: float) -> str:
    return f"{plain:.1%} to {hardened:.1%}"


def _added(plain: float, hardened: float) -> str:
    return f"{100 * (hardened - plain):.1f}"


def _hardening(found: Results) -> pages.Table:
    cells = found.values()
    yield _header(found, "Plain, then hardened")
    yield ["Harmful texts attacked", *(str(cell["texts"]) for cell in cells)]
    yield ["Proven recall", *(f"{cell['hardened']['proven']:.1%}" for cell in cells)]
    for title, key in _ROWS.items():
        yield [title, *(_change(*(cell[side][key] for side in _SIDES)) for cell in cells)]
    yield [
        "The plain model's blocks that were lost",
        *(f"{c['lost']} of {c['blocked']:,}" for c in cells),
    ]
    times = ([f"{cell[side]['milliseconds']:.1f}" for side in _SIDES] for cell in cells)
    yield ["Milliseconds a text", *map(" to ".join, times)]


def _by_name(
    found: Results, key: str, title: str, shown: Callable[[float, float], str]
) -> pages.Table:
    yield _header(found, title)
    for name in next(iter(found.values()))["plain"][key]:
        yield [
            name,
            *(shown(*(cell[side][key][name] for side in _SIDES)) for cell in found.values()),
        ]


def _left_out(cell: dict[str, Any]) -> pages.Table:
    yield ["Kind of edit", "As shipped", "With that kind left out"]
    for name, shares in cell["left_out"].items():
        yield [f"`{name}`", f"{shares['shipped']:.1%}", f"{shares['left_out']:.1%}"]


def _slow(cell: dict[str, Any]) -> pages.Table:
    yield ["Characters", "Seconds for the slowest message"]
    yield from ([f"{int(size):,}", f"{seconds:.2f}"] for size, seconds in cell["seconds"].items())


if __name__ == "__main__":
    cyclopts.run(run)
