import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.errors import InputError
from gadfly.text.corpus.corpus import sorted_labels
from gadfly.text.corpus.reading import read_corpus
from gadfly.text.settings import Columns

RECORDS = [('Win £5, "now"; café', "spam"), ("two\nlines", "ham"), ("NA", "ham"), ("007", "ham")]


def as_csv(records, header=("text", "label"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *records])
    return buffer.getvalue()


def read(folder, content, **columns):
    path = folder / "texts.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row.text, row.label) for row in read_corpus(path, Columns(**columns)).rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_files_as_people_save_them(tmp_path, encoding, delimiter):
    assert read(tmp_path, as_csv(RECORDS, delimiter=delimiter).encode(encoding)) == RECORDS


def test_gzip_title_rows_and_blank_lines(tmp_path):
    content = "Export of messages\n\n" + as_csv(RECORDS, ("Message", "Category")) + "\n\n"
    assert read(tmp_path, gzip.compress(content.encode())) == RECORDS


def test_columns_can_be_named(tmp_path):
    content = "a,b,c\n1,spam,hello\n"
    assert read(tmp_path, content, text_column="c", label_column="b") == [("hello", "spam")]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_any_text_comes_back_as_written(tmp_path_factory, texts):
    records = [(text, "x") for text in texts]
    assert read(tmp_path_factory.mktemp("any"), as_csv(records)) == records


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "no texts"),
        ("text,label\n", "no texts"),
        ("a,b\nx,y\n", "--text-column"),
        ("text,b\nx,y\n", "--label-column"),
        ("text,label\nx,\n", "row 1 .* no label"),
        ("text,label\nx,a\nwell, then,b\n", "row 2 .* 3 cells"),
        ('text,label\n"open,a\nx,b\n', "quotation mark"),
        ("text,label,split\nx,a,later\n", "split 'later'"),
        (gzip.compress(b"text,label\nx,a\n")[:-6], "damaged gzip"),
        (bytes(range(256)) * 4 + bytes(99), "not a text file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, named):
    with pytest.raises(InputError, match=named):
        read(tmp_path, content)


def test_numbered_labels_sort_by_value():
    assert sorted_labels(["10", "2", "1"]) == ("1", "2", "10")
