"""The arrays of a MATLAB file. Structs and cells are groups."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from ..errors import reading
from ..io.hdf5 import open_hdf5
from ..io.images import Array


def matlab_arrays(path: Path) -> dict[str, Array]:
    with reading(path, "a MATLAB file"):
        if not h5py.is_hdf5(path):
            return dict(_flat("", scipy.io.loadmat(path, simplify_cells=True)))
    with open_hdf5(path) as file:  # saved with -v7.3
        return dict(_flat("", file))


def _flat(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, h5py.Dataset):  # its axes are reversed, and a cell holds references
        is_cell = h5py.check_dtype(ref=value.dtype)
        value = [value.file[ref] for ref in value[()].flat] if is_cell else value[()].T
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        cells = value if isinstance(value, list) else value.flat
        value = {str(number): cell for number, cell in enumerate(cells, 1)}
    if isinstance(value, Mapping):
        for key in (key for key in value if not key.startswith(("#", "__"))):
            yield from _flat(f"{name}/{key}".lstrip("/"), value[key])
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        yield name, array
