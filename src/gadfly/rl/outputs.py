"""Checks on an output path, made before the work that fills it."""

from contextlib import suppress
from pathlib import Path

from gadfly.errors import InputError
from gadfly.io.outputs import require_apart, require_free_file
from gadfly.rl.data.formats.catalogue import KNOWN_SUFFIXES, writer_named_by
from gadfly.rl.data.source import Source, read_stamp


def require_room_for_copy(source: Source, out: Path, stamp: str) -> None:
    """An earlier copy with this stamp can be made again. Anything else may be all there is."""
    if source.path:
        require_apart(out, source.path)
    _require_suffix(source, out)
    with suppress(InputError):
        if out.exists() and read_stamp(out, stamp):
            return
    if source.path and source.path.is_dir() and out.is_dir():
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty. Delete it, or choose another --out.")
    else:
        require_free_file(out)


def _require_suffix(source: Source, out: Path) -> None:
    if not source.format:
        writer_named_by(out)
        return
    suffix, own = out.suffix.lower(), source.format.suffixes
    if suffix in KNOWN_SUFFIXES and suffix not in own:
        wanted = f"end --out with {own[0]}" if own else "give --out a folder"
        raise InputError(f"The copy has the format of its input, so {wanted}, not {out.suffix}.")
