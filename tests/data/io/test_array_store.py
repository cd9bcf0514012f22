"""A stored array is read as it was written, or not at all."""

from pathlib import Path

import numpy as np
import pytest

from evdeblur.data.io.array_store import DamagedError, open_store, write_store

FILE = Path("arrays")
RNG = np.random.default_rng(0)
ARRAYS = {
    "a": RNG.random((300, 3), "f4"),
    "none": np.zeros(0, "i2"),
    "b": RNG.integers(9, size=700),
}


def read_all(path=FILE):
    with open_store(path) as stored:
        return {name: array[:] for name, array in stored.items()}


def test_any_rows_come_back():
    write_store(FILE, ARRAYS)
    np.testing.assert_equal(read_all(), ARRAYS)
    with open_store(FILE) as stored:
        for first, stop in np.sort(np.random.default_rng(1).integers(301, size=(50, 2))):
            np.testing.assert_array_equal(stored["a"][first:stop], ARRAYS["a"][first:stop])


def test_no_flipped_bit_is_served():
    write_store(FILE, ARRAYS)
    sound = FILE.read_bytes()
    for place in [*range(0, len(sound), 13), *range(8), *range(len(sound) - 40, len(sound))]:
        content = bytearray(sound)
        content[place] ^= 1 << place % 8
        FILE.write_bytes(content)
        try:
            found = read_all()
        except DamagedError:
            continue
        np.testing.assert_equal(found, ARRAYS)  # as for a checksum that no read needs


def test_a_file_that_is_renamed_or_shrinks_while_it_is_open_is_damaged():
    write_store(FILE, ARRAYS)
    Path("other").write_bytes(FILE.read_bytes())
    with pytest.raises(DamagedError):
        read_all(Path("other"))
    with open_store(FILE) as stored:
        FILE.write_bytes(b"")
        with pytest.raises(DamagedError):
            stored["b"][:]
    with pytest.raises(DamagedError):
        read_all()
