import pytest

from gadfly.errors import InputError
from gadfly.runs.files import JsonLines, read_json, replacing, require_format
from gadfly.runs.seeds import keyed_seed


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("new")
        raise OSError("disk full")
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("kept", "old")]


def test_a_half_written_last_line_is_dropped(tmp_path):
    path = tmp_path / "log"
    path.write_text('{"a": 1}\n{"a": ')
    log = JsonLines(path)
    assert list(log) == [{"a": 1}]
    log.append({"a": "\ud800\n\u2028"})
    assert list(log) == [{"a": 1}, {"a": "\ud800\n\u2028"}]


def test_damage_is_named(tmp_path):
    path = tmp_path / "log"
    path.write_text("1\n{\n3\n")
    with pytest.raises(InputError, match="Line 2"):
        list(JsonLines(path))
    with pytest.raises(InputError, match="not JSON"):
        read_json(path)
    with pytest.raises(InputError, match="has format 2"):
        require_format({"format": 2}, 1, path)


def test_keys_give_different_seeds():
    keys = [(0, "a", 1), (0, "a1"), (1, "a", 1), (0, "a", 2)]
    assert len({keyed_seed(*key) for key in keys}) == len(keys)
