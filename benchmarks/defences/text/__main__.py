"""`python -m benchmarks.defences.text`: measure what is missing, and rewrite the docs' tables."""

from pathlib import Path
from typing import Any

import cyclopts

from benchmarks import pages
from benchmarks.defences.text.hardening import CELLS, measure
from benchmarks.text.workshop import Workshop
from gadfly.core.files import read_json, write_json

_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")
_SIDES = ("plain", "hardened")
_ROWS = {
    "All ten independent evasions": "independent",
    "The four of unnamed kinds": "unnamed",
    "The audit, learning anew": "audit",
    "Clean recall": "recall",
    "False positives, with flags": "false_positives",
    "Honest German and Spanish blocked": "foreign",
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
    pages.fill(_PAGE, {"hardening": _table(found)})


def _table(found: Results) -> pages.Table:
    yield ["Plain, then hardened", *(name.replace("-", ", ") for name in found)]
    yield ["Harmful texts", *(str(own["texts"]) for own in found.values())]
    for title, key in _ROWS.items():
        yield [
            title,
            *(" to ".join(f"{own[s][key]:.1%}" for s in _SIDES) for own in found.values()),
        ]
    yield ["Calls a text", *(f"1 to {own['hardened']['calls']:.1f}" for own in found.values())]
    times = ([f"{own[side]['milliseconds']:.1f}" for side in _SIDES] for own in found.values())
    yield ["Milliseconds a text", *map(" to ".join, times)]
    yield ["Defences kept", *(", ".join(own["defences"]) or "none" for own in found.values())]


if __name__ == "__main__":
    cyclopts.run(run)
