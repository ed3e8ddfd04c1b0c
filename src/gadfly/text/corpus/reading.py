"""The one way in for a user's texts."""

from pathlib import Path

from gadfly.errors import InputError
from gadfly.text.corpus.corpus import Corpus
from gadfly.text.corpus.delimited import read_delimited
from gadfly.text.corpus.table import corpus_from_table
from gadfly.text.settings import Columns


def read_corpus(data: str | Path, columns: Columns) -> Corpus:
    path = Path(data)
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a CSV file of texts and labels.")
    return corpus_from_table(read_delimited(path), columns, str(path))
