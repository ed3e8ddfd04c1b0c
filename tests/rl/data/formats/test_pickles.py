import pickle

import numpy as np
import pytest

from gadfly.errors import InputError
from gadfly.rl.data.formats.pickles import unpickled

VALUES = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.asfortranarray(np.arange(6, dtype=">i8").reshape(2, 3)),
    np.array(["left", "up"]),
    np.float32(1.5),
    {"parts": (np.array([True, False]), [1, None]), "rows": np.array([{"a": np.int64(3)}, {}])},
]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_and_plain_values_come_back(protocol):
    for value in VALUES:
        np.testing.assert_equal(unpickled(pickle.dumps(value, protocol), "obs"), value)


def test_a_few_bytes_cannot_ask_for_much_memory():
    doubled = [0]
    for _ in range(40):
        doubled = [doubled, doubled]
    with pytest.raises(InputError, match="without end"):
        unpickled(pickle.dumps(doubled), "obs")
    with pytest.raises(InputError, match="damaged pickle"):
        unpickled(b"\x80\x02Nr\x00\x00\x00\x01.", "obs")
