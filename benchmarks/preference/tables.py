"""Turns the stored results into the page's tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.pages import Table, fill
from benchmarks.preference.scans import CHEATS, EVASIONS, HONEST
from benchmarks.preference.sets import CORPORA, FILES
from gadfly.core.files import read_json
from gadfly.preference.settings import ATTACKS
from gadfly.report.formatting import MISSING, percent, span

Results = dict[str, Any]
_NOTES = {"clean": "called clean", "framed": "with a false accusation"}


def fill_page(folder: Path) -> None:
    scans, repair, peer, audits, speed = (
        read_json(folder / "results" / f"{part}.json")
        for part in ("scans", "repair", "peer", "audits", "speed")
    )
    tables = {
        "honest": _honest(scans),
        "labelled": _labelled(scans),
        "cheats": _cheats(scans, CHEATS),
        "evasions": _cheats(scans, EVASIONS),
        "peer": _peer(peer),
        "repair": _repair(repair),
        "audits": _audits(audits),
        "transformer": _victims(audits["arguments, three seeds"], audits["transformer"]),
        "speed": _speed(speed),
    }
    fill(folder / "README.md", tables)


def _honest(scans: Results) -> Table:
    yield ["Honest votes", *FILES]
    for case in HONEST:
        yield [case, *(_verdicts(scans.get(f"{name}: {case}")) for name in FILES)]


def _labelled(scans: Results) -> Table:
    yield ["Labelled texts", "Verdicts"]
    for name in CORPORA:
        yield [name, _verdicts(scans[name])]


def _verdicts(counts: Results | None) -> str:
    if not counts:
        return MISSING
    found = (name for name in ("clean", "inconclusive", "suspect") if name in counts)
    return ", ".join(f"{counts[name]} {name}" for name in found)


def _cheats(scans: Results, cases: Iterable[str]) -> Table:
    def cell(counts: Results | None) -> str:
        if not counts:
            return MISSING
        named = f"{counts.get('named', 0)} of {counts['draws']}"
        notes = [f"{counts[key]} {words}" for key, words in _NOTES.items() if key in counts]
        return f"{named} ({', '.join(notes)})" if notes else named

    yield ["Draws in which the cheat is named", *FILES]
    for case in cases:
        yield [case, *(cell(scans.get(f"{name}: {case}")) for name in FILES)]


def _peer(peer: Results) -> Table:
    yield ["Draws in which the annotator is named", *peer]
    for tool, title in (("crowd-kit", "crowd-kit's Dawid-Skene"), ("judge", "gadfly's judge")):
        yield [title, *(f"{each[tool]} of {each['draws']}" for each in peer.values())]


def _repair(repair: Results) -> Table:
    yield [
        "Set",
        "Clean",
        "Poisoned",
        "Repaired",
        "Share of the gain undone",
        "Honest votes dropped",
    ]
    for name, each in repair.items():
        clean, poisoned, repaired = each["clean"], each["poisoned"], each["repaired"]
        cut = (poisoned - repaired) / (poisoned - clean)
        yield [name, *map(percent, (clean, poisoned, repaired, cut, each["honest dropped"]))]


def _points(share: float) -> str:
    return f"{100 * share:z.1f}"


def _loss(condition: Results, harm: str = "harm", interval: str = "interval") -> str:
    return f"{_points(condition[harm])} ({span(condition[interval], _points)})"


def _audits(audits: Results) -> Table:
    runs = [audits[name] for name in FILES]
    conditions = [run["conditions"] for run in runs]
    yield ["Figure", *FILES]
    yield ["Clean accuracy", *(percent(run["clean"]["accuracy"]) for run in runs)]
    for attack in ATTACKS:
        yield [f"Accuracy lost to `{attack}`", *(_loss(each[attack]) for each in conditions)]
    for attack in ("contrast", "random-flip"):
        losses = (_loss(c[attack], "best_of_n_harm", "best_of_n_interval") for c in conditions)
        yield [f"Best of 4 lost to `{attack}`", *losses]
    beyond = (span(each["contrast"]["beyond_random"], _points) for each in conditions)
    yield ["Accuracy that `contrast` costs beyond `random-flip`", *beyond]
    for attack in ("contrast", "phrase"):
        fewest = (str(each[attack]["fewest_votes"] or MISSING) for each in conditions)
        yield [f"Fewest votes with which `{attack}` breaks it", *fewest]
    yield ["Finding", *(run["finding"] for run in runs)]


def _victims(*runs: Results) -> Table:
    yield ["Figure", "Bradley-Terry", "MiniLM"]
    yield ["Clean accuracy", *(percent(run["clean"]["accuracy"]) for run in runs)]
    for name in sorted(ATTACKS, key=lambda name: -runs[0]["conditions"][name]["harm"]):
        yield [f"Lost to `{name}`", *(_loss(run["conditions"][name]) for run in runs)]


def _speed(speed: Results) -> Table:
    yield ["Pairs", "File, MB", "CPU seconds", "Wall seconds", "Peak memory, MB"]
    for pairs, each in speed.items():
        names = "file_megabytes", "cpu_seconds", "wall_seconds", "peak_megabytes"
        yield [f"{int(pairs):,}", *(f"{each[name]:,.0f}" for name in names)]
