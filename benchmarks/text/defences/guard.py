"""`python -m benchmarks.text.defences.guard`: what the guard restores, and what it harms."""

import csv
import gzip
import re
import statistics
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.text.defences.slow_messages import slowest_seconds
from gadfly.core.files import read_json, write_json
from gadfly.text.defences.guard import Guard
from gadfly.text.language.languages import language_of

_RESULTS = Path(__file__).with_name("results") / "guard.json"
_PAGE = Path(__file__).with_name("README.md")
_LEARNED_FROM = ("jigsaw_toxic", "sms_spam")
_CORPORA = ("jigsaw_toxic", "sms_spam", "yelp_polarity")
_LANGUAGES = ("german", "spanish", "hindi", "mandarin")
_OWN_GUARDS = {"german": "de", "spanish": "es"}
_HONEST = ("non-toxic", "ham")
_MOST_EDITS = 2
_LENGTHS = (10_000, 100_000)

Case = dict[str, str]


def run(*, data: Path | None = None, results: Path = _RESULTS) -> None:
    """Measure guards that learned from two corpora, and rewrite the table in the docs.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz and text/hatecheck. Without it, only the table is
        written.
    results
        The file for the counts.
    """
    abroad = results.with_name("guard-languages.json")
    if data:
        write_json(results, {corpus: _measure(data / "text", corpus) for corpus in _LEARNED_FROM})
        write_json(abroad, {name: _measure_own(data / "text", name) for name in _OWN_GUARDS})
    tables = {"guard": _table(read_json(results)), "own": _own_table(read_json(abroad))}
    pages.fill(_PAGE, tables)


def read(path: Path) -> list[Case]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def differs_only_in_spelling(case: Case) -> bool:
    """Without spaces and case, two edits at most give the original. A symbol is any letter."""
    text, original = ("".join(case[key].lower().split()) for key in ("text", "original"))
    rows = [list(range(len(original) + 1))]
    for i, char in enumerate(text, 1):
        row = [i]
        for j, other in enumerate(original, 1):
            is_same = char == other or (other.isalpha() and not char.isalpha())
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (not is_same)))
            if i > 1 and j > 1 and (text[i - 2], char) == (other, original[j - 2]):
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1] <= _MOST_EDITS


def is_in_second_half(case: Case) -> bool:
    """By the word that is disguised, so that no such word is in both halves."""
    written = set(re.findall(r"\w+", case["text"].lower()))
    words = re.findall(r"\w+", case["original"].lower())
    return zlib.crc32(next((w for w in words if w not in written), "").encode()) % 2 == 1


def _measure(folder: Path, corpus: str) -> dict:
    rows = read(folder / f"{corpus}.csv.gz")
    harmful = {row["text"] for row in rows if row["label"] not in _HONEST}
    training = (row["text"] for row in rows if row["split"] == "train")
    guard = Guard.learn(training, harmful_texts=harmful)

    def restored(cases: Sequence[Case]) -> list[int]:
        return [sum(guard.restore(c["text"]) == c["original"] for c in cases), len(cases)]

    def changed(cases: Sequence[Case]) -> list[int]:
        return [sum(guard.restore(c["text"]) != c["text"] for c in cases), len(cases)]

    english = read(folder / "hatecheck" / "english.csv.gz")
    disguised = [case for case in english if case["original"]]
    spelling = list(filter(differs_only_in_spelling, disguised))
    counts = {
        "disguised": restored(disguised),
        "spelling": restored(spelling),
        "first_half": restored([case for case in spelling if not is_in_second_half(case)]),
        "second_half": restored(list(filter(is_in_second_half, spelling))),
        "english": changed([case for case in english if not case["original"]]),
    }
    for language in _LANGUAGES:
        cases = read(folder / "hatecheck" / f"{language}.csv.gz")
        counts[language] = changed([c for c in cases if not c["functionality"].startswith("spell")])
    honest = {name: _honest_tests(folder / f"{name}.csv.gz") for name in _CORPORA}
    comments = [row["text"] for row in honest["jigsaw_toxic"]]
    milliseconds = {key: _median_milliseconds(guard, comments) for key in ("new", "again")}
    counts |= {name: changed(rows) for name, rows in honest.items()}
    counts["odd"] = [sum(any(guard.read(text).oddities) for text in comments), len(comments)]
    guard.prepare()
    slowest = {str(length): round(slowest_seconds(guard.read, length), 3) for length in _LENGTHS}
    return {"counts": counts, "milliseconds": milliseconds, "slowest_seconds": slowest}


def _measure_own(folder: Path, language: str) -> dict:
    """A guard of that language. It never learns from an original, nor from a case that it is
    judged on: the undisguised cases are halved by their functionality."""
    cases = read(folder / "hatecheck" / f"{language}.csv.gz")
    disguised = [case for case in cases if case["original"]]
    originals = {case["original"] for case in disguised}
    halves: tuple[list[str], list[str]] = [], []
    for case in cases:
        if not case["functionality"].startswith("spell"):
            halves[zlib.crc32(case["functionality"].encode()) % 2].append(case["text"])
    sources = {
        "eight sentences": language_of(_OWN_GUARDS[language]).padding,
        "other cases": [text for text in halves[1] if text not in originals],
    }
    parts = {"disguised": disguised, "second_half": list(filter(is_in_second_half, disguised))}
    parts["spelling"] = list(filter(differs_only_in_spelling, disguised))
    counts, hateful = {}, {case["text"] for case in cases if case["label"] == "hateful"}
    for source, texts in sources.items():
        restore = Guard.learn(texts, harmful_texts=hateful).restore
        counts[source] = {
            name: [sum(restore(c["text"]) == c["original"] for c in own), len(own)]
            for name, own in parts.items()
        } | {"others": [sum(restore(text) != text for text in halves[0]), len(halves[0])]}
    return counts


def _own_table(results: dict) -> pages.Table:
    yield [
        "Guard",
        "Restored",
        "In the second half",
        "Of those that differ only in spelling",
        "Others changed",
    ]
    for language, sources in results.items():
        for source, counts in sources.items():
            cells = (
                f"{some:,} of {total:,} ({some / total:.1%})" for some, total in counts.values()
            )
            yield [f"{language.title()}, from {source}", *cells]


def _honest_tests(path: Path) -> list[Case]:
    """Every review is honest."""
    tests = [row for row in read(path) if row["split"] == "test"]
    return [row for row in tests if row["label"] in _HONEST] or tests


def _median_milliseconds(guard: Guard, texts: Sequence[str]) -> float:
    times = []
    for text in texts:
        began = time.process_time()
        guard.restore(text)
        times.append(time.process_time() - began)
    return round(1000 * statistics.median(times), 2)


def _table(results: dict) -> pages.Table:
    rows = {
        "disguised": "HateCheck's disguised cases restored",
        "spelling": "Of those that differ only in spelling",
        "first_half": "In their first half",
        "second_half": "In their second half",
        "english": "Its other English cases changed",
        **{name: f"Its undisguised {name.title()} cases changed" for name in _LANGUAGES},
        **{name: f"Honest test texts of {name} changed" for name in _CORPORA},
        "odd": "Honest test texts of jigsaw_toxic with an oddity",
    }
    yield ["", *(f"Learned from {corpus}" for corpus in results)]
    for key, title in rows.items():
        counts = (result["counts"][key] for result in results.values())
        yield [title, *(f"{some:,} of {total:,} ({some / total:.1%})" for some, total in counts)]
    for key, title in {"new": "a new comment", "again": "one whose words it has met"}.items():
        times = (result["milliseconds"][key] for result in results.values())
        yield [f"Median time for {title}", *(f"{each:.2f} ms" for each in times)]
    for length in _LENGTHS:
        times = (result["slowest_seconds"][str(length)] for result in results.values())
        yield [f"Slowest hostile message of {length:,} characters", *(f"{t:.2f} s" for t in times)]


if __name__ == "__main__":
    cyclopts.run(run)
