"""A column of text cells as numbers, flags, lists of numbers, or names."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gadfly.errors import InputError
from gadfly.rl.data.formats.arrow import to_numpy

_FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
# As Python, NumPy and JSON print them: [1, 2], [1. 2.], (1, 2), array([1, 2], dtype=float32).
_LIST_START = r"^(array|tensor)?[\[(]"
_IN_BRACKETS = r"^\(\d+({point}\d+)?\)$"
_LIST_DRESS = r"dtype=[\w.]+|np\.\w+|array|tensor|[\[\](),;]"


def parse_cells(name: str, cells: pa.ChunkedArray, *, decimal_comma: bool) -> np.ndarray:
    """Text comes back only where most cells are not numbers, as with named actions."""
    with suppress(pa.ArrowInvalid):  # Most columns are plain numbers, and need no more.
        return _as_numbers(cells)
    cells = pc.utf8_trim_whitespace(cells)
    if len(cells) == 0:
        return np.zeros(0)
    if (row := pc.index(cells, "").as_py()) >= 0:
        raise InputError(
            f"{name} is empty at row {row}, counting from 0. Mend or remove that step."
        )
    if pc.match_substring_regex(cells[:1], _LIST_START)[0].as_py():
        accounted = _IN_BRACKETS.format(point="[.,]" if decimal_comma else r"\.")
        if (row := pc.index(pc.match_substring_regex(cells, accounted), True).as_py()) >= 0:
            raise InputError(
                f"{name} is {cells[row].as_py()[:40]} at row {row}, counting from 0, which may be "
                "a list or a negative number. Write square brackets, or a minus sign."
            )
        bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, _LIST_DRESS, " "))
        words = to_numpy(name, pc.utf8_split_whitespace(bare)).reshape(len(cells), -1)
        return np.column_stack([_values(name, pa.array(part), False) for part in words.T])
    return _values(name, cells, decimal_comma)


def _as_numbers(cells: pa.ChunkedArray) -> np.ndarray:
    try:
        return cells.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return cells.cast(pa.float64()).to_numpy()


def _values(name: str, cells: pa.ChunkedArray, decimal_comma: bool) -> np.ndarray:
    written = pc.replace_substring(cells, ",", ".") if decimal_comma else cells
    with suppress(pa.ArrowInvalid):
        return _as_numbers(written)
    written = pc.replace_substring(written, "\N{MINUS SIGN}", "-")
    flags = pc.index_in(pc.utf8_lower(written), pa.array(_FLAGS))
    if not flags.null_count:
        return np.array(list(_FLAGS.values()), bool)[np.asarray(flags)]
    is_number = np.asarray(pc.match_substring_regex(written, _NUMBER))
    if is_number.all():
        return np.asarray(written).astype(float)
    is_value = is_number | np.asarray(flags.is_valid())
    if is_value.mean() < 0.5 or is_value.all():
        return np.asarray(cells)
    row = int(is_value.argmin())
    raise InputError(
        f"{name} is {cells[row].as_py()[:40]!r} at row {row}, counting from 0, among numbers. "
        "Mend or remove that step."
    )
