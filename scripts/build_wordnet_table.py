"""Build src/gadfly/text/resources/wordnet.json.gz from WordNet 3.0's database files.

Usage: python scripts/build_wordnet_table.py WORDNET_DICT_FOLDER   (Debian: wordnet-base)
"""

import gzip
import json
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

OUT = Path(__file__).parents[1] / "src/gadfly/text/resources/wordnet.json.gz"
FILES = {"NOUN": "noun", "VERB": "verb", "ADJ": "adj", "ADV": "adv"}
POS_OF_POINTER = {"n": "NOUN", "v": "VERB", "a": "ADJ", "s": "ADJ", "r": "ADV"}
POS_OF_SENSE_KEY = {"1": "NOUN", "2": "VERB", "3": "ADJ", "4": "ADV", "5": "ADJ"}
OFFENSIVE_USAGES = {"obscenity", "ethnic_slur", "disparagement", "slang"}
SENSES = 3
# A pair is close when the shared sense is what both words usually mean.
SOURCE_SHARE, SYNONYM_SHARE = 0.6, 0.5
# A name is written with a capital more than this many times as often as without.
# Uses past NAME_USES do not count, or "river" would be one.
NAME_RATIO, NAME_USES = 4, 20

Key = tuple[str, str]


@dataclass
class Synset:
    words: list[str]
    pointers: list[tuple[str, Key]]
    is_satellite: bool


def entries(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.partition(" | ")[0].split() for line in lines if not line.startswith(" ")]


def read_synsets(folder: Path) -> dict[Key, Synset]:
    synsets = {}
    for pos, name in FILES.items():
        for fields in entries(folder / f"data.{name}"):
            end = 4 + 2 * int(fields[3], 16)
            words = [re.sub(r"\(\w+\)$", "", word) for word in fields[4:end:2]]
            pointers = [
                (fields[at], (POS_OF_POINTER[fields[at + 2]], fields[at + 1]))
                for at in range(end + 1, end + 1 + 4 * int(fields[end]), 4)
            ]
            synsets[pos, fields[0]] = Synset(words, pointers, fields[2] == "s")
    return synsets


def read_sense_uses(folder: Path) -> dict[Key, dict[Key, float]]:
    """For each (part of speech, lemma): its senses in order, with smoothed tag counts."""
    tagged = {}
    for sense_key, number, count in entries(folder / "cntlist.rev"):
        lemma, _, rest = sense_key.partition("%")
        tagged[POS_OF_SENSE_KEY[rest[0]], lemma, int(number)] = int(count)
    return {
        (pos, fields[0]): {
            (pos, offset): tagged.get((pos, fields[0], number), 0) + 0.5
            for number, offset in enumerate(fields[-int(fields[2]) :], start=1)
        }
        for pos, name in FILES.items()
        for fields in entries(folder / f"index.{name}")
    }


def is_plain(word: str) -> bool:
    return word.isalpha() and word.islower() and len(word) > 2


def synonym_table(synsets: dict[Key, Synset], uses: dict[Key, dict[Key, float]]) -> dict:
    offensive = {
        key
        for key, synset in synsets.items()
        for symbol, target in synset.pointers
        if symbol == ";u" and OFFENSIVE_USAGES & set(synsets[target].words)
    }
    table: dict = {pos: {} for pos in FILES}
    for (pos, lemma), senses in uses.items():
        if not is_plain(lemma):
            continue
        close, loose = [], []
        for sense in list(senses)[:SENSES]:
            if sense in offensive or lemma not in synsets[sense].words:
                continue
            for word in filter(is_plain, synsets[sense].words):
                theirs = uses[pos, word]
                if word == lemma or sense not in list(theirs)[:SENSES] or offensive & set(theirs):
                    continue
                shared = senses.keys() & theirs.keys()
                usual = all(
                    sum(side[key] for key in shared) / sum(side.values()) >= share
                    for side, share in ((senses, SOURCE_SHARE), (theirs, SYNONYM_SHARE))
                )
                if word not in close + loose:
                    (close if usual else loose).append(word)
        tags = round(sum(senses.values()) - 0.5 * len(senses))
        if close or loose or tags:
            table[pos][lemma] = [tags, " ".join(close), " ".join(loose)]
    return table


def pole_table(synsets: dict[Key, Synset]) -> dict[str, list[int]]:
    """Each pair of opposite senses gets a number: +n for one side's words, -n for the other's."""
    pairs = sorted(
        {
            (key, target)
            for key, synset in synsets.items()
            for symbol, target in synset.pointers
            if symbol == "!" and key < target
        }
    )
    poles = defaultdict(set)
    for number, pair in enumerate(pairs, start=1):
        for sign, key in zip((1, -1), pair, strict=True):
            similar = [target for symbol, target in synsets[key].pointers if symbol == "&"]
            for member in [key, *(other for other in similar if synsets[other].is_satellite)]:
                for word in filter(is_plain, synsets[member].words):
                    poles[word].add(sign * number)
    return {word: sorted(numbers) for word, numbers in sorted(poles.items())}


def main(folder: Path) -> None:
    synsets = read_synsets(folder)
    words = [word for synset in synsets.values() for word in synset.words]
    uses = Counter(part for word in words for part in word.split("_") if part.isalpha())
    proper = {
        part.lower()
        for part in uses
        if part.istitle() and NAME_RATIO * uses[part.lower()] < min(uses[part], NAME_USES)
    }
    table = {
        "synonyms": synonym_table(synsets, read_sense_uses(folder)),
        "poles": pole_table(synsets),
        "proper": " ".join(sorted(proper)),
    }
    OUT.write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
