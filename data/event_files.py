"""A plain recording's events, from .npz, .h5, .txt or .csv."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from .errors import UserError, reading
from .event_store import BLOCK, BlockEvents, spool
from .events import Events, find_fields
from .hdf5 import Hdf5Events
from .images import Array
from .lazy import Lazy
from .tables import read_event_table

EVENT_SUFFIXES = (".npz", ".h5", ".hdf5", ".txt", ".csv", ".tsv")


def open_events(path: Path) -> BlockEvents:
    """Passes over the file once, a block at a time, so its times may be in any order."""
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        stored = Hdf5Events.find(path)
        blocks = [slice(k, k + BLOCK) for k in range(0, len(stored), BLOCK)]
        return BlockEvents(Lazy(stored.read, blocks), path)
    return spool(_read_npz(path) if suffix == ".npz" else read_event_table(path), path)


def _read_npz(path: Path) -> Iterator[Events]:
    """numpy would decompress each array whole."""
    with reading(path, "an npz archive"), zipfile.ZipFile(path) as archive, ExitStack() as stack:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        fields = names if len(names) == 1 else find_fields(names, path)
        streams = [stack.enter_context(archive.open(f"{name}.npy")) for name in fields]
        headers = [_npy_header(stream, path) for stream in streams]
        counts = [count for count, _ in headers]
        if len(set(counts)) > 1:
            raise UserError(f"{path}: t, x, y, p differ in length: {counts}.")
        for done in range(0, counts[0], BLOCK):
            size = min(BLOCK, counts[0] - done)
            arrays: list[Array] = [
                np.frombuffer(stream.read(size * dtype.itemsize), dtype, size)
                for stream, (_, dtype) in zip(streams, headers, strict=True)
            ]
            if len(arrays) == 1:  # one array of records
                arrays = [arrays[0][f] for f in find_fields(arrays[0].dtype.names or names, path)]
            t, x, y, p = arrays
            yield Events.of(t, x, y, p, path)


def _npy_header(stream: IO[bytes], path: Path) -> tuple[int, np.dtype]:
    npy = np.lib.format
    read = (
        npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(stream)
    if dtype.hasobject or sum(side > 1 for side in shape) > 1:
        raise UserError(
            f"{path} holds an array of {dtype} with shape {shape}. Save four numeric arrays of "
            "one dimension: numpy.savez(file, t=t, x=x, y=y, p=p)."
        )
    return int(np.prod(shape)), dtype
