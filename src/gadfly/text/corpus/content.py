"""A file's bytes and text, unpacked, within the limits on size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from gadfly.errors import InputError

MOST_BYTES = 2**30
_PACKINGS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# On mostly ASCII text a free guess often picks a rare code page, and garbles "£".
_WESTERN_ENCODINGS = ["utf_16", "utf_32", "cp1252", "latin_1"]
_HIGH_BYTES = bytes(range(128, 256))


def require_size(size: int, source: object) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{source} holds more than {MOST_BYTES / 2**30:g} GB, unpacked. Audit a sample of it."
        )


def read_bytes(path: Path) -> bytes:
    """A zip of one file is unpacked; a spreadsheet, which is a zip of several, is not."""
    require_size(path.stat().st_size, path)
    content = path.read_bytes()
    try:
        if content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX")]
                require_size(sum(member.file_size for member in members), path)
                return archive.read(members[0]) if len(members) == 1 else content
        for start, opener in _PACKINGS.items():
            if content.startswith(start):
                with opener(path) as file:
                    pieces, size = [], 0
                    while piece := file.read(2**24):
                        require_size(size := size + len(piece), path)
                        pieces.append(piece)
                return b"".join(pieces)
    except (*_DAMAGE, NotImplementedError, ValueError) as error:
        raise InputError(f"{path} is a damaged archive ({error}). Copy it again.") from error
    return content


def decode(content: bytes, encoding: str | None, source: object) -> tuple[str, list[str]]:
    """The text, and a warning if its encoding had to be guessed."""
    if encoding:
        try:
            return content.decode(encoding).lstrip("\ufeff"), []
        except (LookupError, ValueError) as error:
            raise InputError(f"{source} cannot be read with --encoding {encoding}.") from error
    if content[:1000].count(0) < len(content[:1000]) / 10 or not content:
        with suppress(UnicodeDecodeError):  # Valid UTF-8 is never a coincidence.
            return content.decode("utf-8-sig"), []
    is_western = len(content.translate(None, _HIGH_BYTES)) > 0.85 * len(content)
    guess = (
        from_bytes(content, cp_isolation=_WESTERN_ENCODINGS, threshold=1.0)
        if is_western
        else from_bytes(content)
    ).best()
    if guess is None or str(guess).count("\0") > len(content) / 100:
        raise InputError(f"{source} is not a text file. Save it as CSV, in UTF-8.")
    warning = f"{source} is not UTF-8, and was read as {guess.encoding}. --encoding changes that."
    return str(guess).lstrip("\ufeff"), [] if guess.encoding.startswith("utf") else [warning]
