import gzip

import pytest

from gadfly.errors import InputError
from gadfly.text.language.encoder import default_encoder
from gadfly.text.language.lexicon import Lexicon, load_vectors

LINES = "film 1 0\npicture 0.9 0.1\nquickly 0.8 0.3\n. . . 1 0\nturnip -1 0\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES.encode()),
        ("windows.txt", LINES.replace("\n", "\r\n").encode("utf-8-sig")),
        ("word2vec.vec", f"5 2\n{LINES}".encode()),
        ("glove.txt.gz", gzip.compress(LINES.encode(), mtime=0)),
    ],
)
def test_usual_layouts(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert load_vectors(tmp_path / name).neighbours("film", 5) == ["picture", "quickly"]


@pytest.mark.parametrize("content", ["", "film\n", "a 1 2\nb 1\n", "a 1 x\n", "a nan 1\n"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "bad.txt").write_text(content)
    with pytest.raises(InputError, match="not a word-vector file"):
        load_vectors(tmp_path / "bad.txt")


def test_vectors_feed_the_operations(tmp_path):
    (tmp_path / "v.txt").write_text(LINES.replace("picture", "tractor"))
    vectors = load_vectors(tmp_path / "v.txt")
    added = set(Lexicon(counter_fitted=vectors).synonyms("film")) - set(Lexicon().synonyms("film"))
    assert added == {"tractor"}  # "quickly" is another part of speech
    assert Lexicon(glove=vectors).phrases("film")[:2] == ["tractor film", "film tractor"]


def test_real_glove(real_data):
    assert "movie" in load_vectors(real_data / "lexicon/glove100_30k.npz").neighbours("film", 3)


def test_the_bundled_vectors_give_wordllamas_own_similarities():
    """The figures are those of `WordLlama.similarity` in wordllama 0.4.0.post1."""
    others = ["The movie was excellent.", "Send the parcel by Friday.", "Grüße <s> 你好"]
    first, *rest = default_encoder().embed(["The film was superb.", *others])
    assert rest @ first == pytest.approx([0.6030245, 0.0182136, 0.1109621], abs=1e-6)
