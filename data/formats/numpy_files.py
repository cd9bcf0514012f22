"""The arrays of .npy and .npz files. Events are read in blocks, so their size does not matter."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import UserError, reading
from ..events.columns import columns_of, tell_columns
from ..events.intake import Columns
from ..events.stores import BLOCK
from ..io.images import Array
from ..io.limits import check_total
from .containers import ONLY


class Stored:
    """An array in numpy's format. numpy itself would read it whole."""

    def __init__(self, stream: IO[bytes], size: int, path: Path) -> None:
        npy, self.stream, self.stored, self.path = np.lib.format, stream, size, path
        old = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0(stream) if old else npy.read_array_header_2_0(stream)
        self.shape, self.by_column, self.dtype = header
        self.size, self.start = math.prod(self.shape), stream.tell()

    def blocks(self, length: int) -> Iterator[Array]:
        if self.dtype.hasobject:
            raise _objects(self.path)
        width = 4 if self.shape[1:] == (4,) else 1
        check_total(self.size // width, self.stored // self.dtype.itemsize // width, self.path)
        self.stream.seek(self.start)
        for done in range(0, self.size, length):
            size = min(length, self.size - done)
            yield np.frombuffer(self.stream.read(size * self.dtype.itemsize), self.dtype, size)

    @cached_property
    def whole(self) -> Array:
        values = next(self.blocks(self.size or 1), np.empty(0, self.dtype))
        return values.reshape(self.shape, order="F" if self.by_column else "C")

    def __getitem__(self, index: Any) -> Array:
        return self.whole[index]


@contextmanager
def numpy_arrays(path: Path) -> Iterator[dict[str, Stored]]:
    with reading(path, "a numpy file"), ExitStack() as stack:
        if path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(path))
            found = {
                info.filename[:-4]: Stored(
                    stack.enter_context(archive.open(info)), info.file_size, path
                )
                for info in archive.infolist()
                if info.filename.endswith(".npy")
            }
        else:
            found = {ONLY: Stored(stack.enter_context(path.open("rb")), path.stat().st_size, path)}
        if found and all(array.dtype.hasobject for array in found.values()):
            raise _objects(path)
        yield found


def _objects(path: Path) -> UserError:
    return UserError(
        f"{path} holds Python objects, which are not opened since that could run code. Save "
        "numeric arrays: numpy.savez(file, t=t, x=x, y=y, p=p)."
    )


def stored_pieces(columns: list[Stored]) -> Iterator[Columns]:
    """Of four columns, or of one table."""
    table, path = columns[0], columns[0].path
    if len(columns) > 1:
        if len(set(counts := [column.size for column in columns])) > 1:
            raise UserError(f"{path}: t, x, y, p differ in length: {counts}.")
        yield from zip(*(column.blocks(BLOCK) for column in columns), strict=True)
    elif table.dtype.names:
        yield from (columns_of(block, path) for block in table.blocks(BLOCK))
    elif table.shape[0 if table.by_column else 1] == 4:
        order = None
        for block in table.blocks(4 * BLOCK):
            order = order or tell_columns(block.reshape(-1, 4), path)
            yield [block[k::4] for k in order]
    else:  # one column after another, so it cannot be read in blocks
        yield columns_of(table.whole, path)
