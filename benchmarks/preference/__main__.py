"""`python -m benchmarks.preference`: measure what is missing, and rewrite the page's tables."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import cyclopts

from benchmarks.preference import peer, recovery, scans, speed, tables
from benchmarks.preference.planting import Planted, honest
from benchmarks.preference.sets import CORPORA, FILES, pairs_of_labels, path_of
from gadfly import VoteAuditSettings, audit_votes
from gadfly.core.codec import plain
from gadfly.core.files import read_json, write_json
from gadfly.jobs.seeds import keyed_rng

HERE = Path(__file__).parent
_CORPUS_DRAWS, _REPAIRS, _SIZES = 34, 20, (25_000, 50_000, 100_000)


def keep(part: str, key: str, measure: Callable[[], Any]) -> None:
    """Measure one result and store it, unless it is stored already."""
    path = HERE / "results" / f"{part}.json"
    if key not in (results := read_json(path) if path.exists() else {}):
        results[key] = measure()
        write_json(path, results)
        print(key, results[key], flush=True)


def tally(draw_of: Callable[[int], Planted], draws: int) -> dict[str, int]:
    counts = Counter({"draws": draws})
    for draw in range(draws):
        found = scans.scanned(draw_of(draw), draw)
        counts.update([found.pop("verdict"), *filter(found.get, found)])
    return dict(counts)


def of_labels(corpus: str, draw: int) -> Planted:
    return honest(pairs_of_labels(corpus, keyed_rng(draw, corpus)))


def repaired(name: str) -> dict[str, float]:
    draws = [recovery.recovered(name, draw) for draw in range(_REPAIRS)]
    return {key: fmean(each[key] for each in draws) for key in draws[0]}


def audited(name: str, out: Path, **settings: Any) -> dict[str, Any]:
    audit = plain(audit_votes(path_of(name), out, VoteAuditSettings(**settings)))
    for condition in audit["conditions"].values():
        del condition["smaller"]
    return {key: audit[key] for key in ("finding", "clean", "clean_interval", "conditions")}


def run(*, crowd_kit: str | None = None, work: Path = Path("out/benchmarks/preference")) -> None:
    """Measure the scan, the repair and the audit on the votes in the folder $GADFLY_DATA.

    Parameters
    ----------
    crowd_kit
        The Python of an environment that has crowd-kit. Without it, that comparison is skipped.
    work
        The folder for the audits' runs.
    """
    for name in FILES:
        for title, case in scans.CASES.items():
            if scans.applies(name, title):
                draw_of = partial(scans.drawn, name, title)
                keep("scans", f"{name}: {title}", partial(tally, draw_of, case.draws))
        if crowd_kit and scans.applies(name, scans.ANNOTATOR):
            keep("peer", name, partial(peer.named_by_each, name, crowd_kit))
        keep("repair", name, partial(repaired, name))
        keep("audits", name, partial(audited, name, work / name))
    for name in CORPORA:
        keep("scans", name, partial(tally, partial(of_labels, name), _CORPUS_DRAWS))
    few = partial(audited, "arguments", halvings=0, seeds=3)
    keep("audits", "arguments, three seeds", partial(few, work / "three-seeds"))
    learner = f"{HERE / 'transformer.py'}:train"
    keep("audits", "transformer", partial(few, work / "transformer", learner=learner))
    for pairs in _SIZES:
        keep("speed", str(pairs), partial(speed.timed, pairs))
    tables.fill_page(HERE)


cyclopts.run(run)
