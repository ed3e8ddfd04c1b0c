"""Read the user's own sets of texts, which `--slice` names and an audit reports apart."""

from contextlib import suppress
from dataclasses import dataclass

from gadfly.core.notices import Notice
from gadfly.errors import InputError
from gadfly.jobs.seeds import keyed_rng
from gadfly.models.answers.classes import find_class, harmful_among, is_harm
from gadfly.text.data.corpus import Corpus, Row
from gadfly.text.data.reading import read_corpus
from gadfly.text.settings import Columns, TextSettings

MOST_TEXTS = 2000


@dataclass(frozen=True)
class Slice:
    name: str
    rows: list[Row]
    """A random sample of its distinct texts, each labelled with one of the model's classes."""
    warnings: list[Notice]


def read_slices(settings: TextSettings, labels: tuple[str, ...]) -> list[Slice]:
    slices = []
    for name, (label, file) in settings.slice_files.items():
        corpus = _read(file, settings)
        classes = _classes(corpus, name, label, labels, settings.harmful)
        distinct = {row.query: row._replace(label=classes[row.label]) for row in corpus.rows}
        rows = [row for row in distinct.values() if row.text.strip()]
        order = keyed_rng(settings.seed, "slice").permutation(len(rows))[:MOST_TEXTS]
        warnings = [Notice(each.code, f"In the slice {name}: {each}") for each in corpus.warnings]
        slices.append(Slice(name, [rows[at] for at in order], warnings))
    return slices


def _read(file: str, settings: TextSettings) -> Corpus:
    """Read a slice with the columns of the main data if it has them, and else guess its own."""
    if settings.text_column or settings.label_column or settings.label_threshold is not None:
        with suppress(InputError):
            return read_corpus(file, settings)
    return read_corpus(file, Columns(pair_column=settings.pair_column))


def _classes(
    corpus: Corpus, name: str, stated: str | None, labels: tuple[str, ...], harmful: str | None
) -> dict[str, str]:
    """Return the model's class for each label that the slice's file uses."""
    written = list(dict.fromkeys(row.label for row in corpus.rows))
    honest = next(label for label in labels if label != harmful)
    if stated is not None:
        if (index := find_class(stated, labels)) is None:
            raise InputError(f"--slice names {stated!r}. The classes are {', '.join(labels)}.")
        return dict.fromkeys(written, labels[index])
    if corpus.label_column is None:
        if (index := find_class(name, labels)) is not None:
            return dict.fromkeys(written, labels[index])
        if harmful is not None:
            return dict.fromkeys(written, harmful if is_harm(name) else honest)
        cause = "has no labels"
    else:
        found = {label: find_class(label, labels) for label in written}
        known = {label: labels[index] for label, index in found.items() if index is not None}
        if len(known) == len(written):
            return known
        # Another site has other words for the same two classes, such as hateful and non-hateful.
        if harmful is not None and len(written) <= 2 and (word := harmful_among(written)):
            return {label: harmful if label == word else honest for label in written}
        cause = f"has the label {min(found.keys() - known.keys())!r}, which the model lacks"
    raise InputError(
        f"The slice {name} {cause}. Label its texts with {', '.join(labels)}, or give the class "
        f"of them all, as in --slice {name}:{honest}={corpus.source}."
    )
