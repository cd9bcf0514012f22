"""Events in HDF5 files."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..errors import UserError
from ..events.arrays import Events, Time, find_fields, two_values
from ..events.columns import tell_columns
from ..events.intake import Columns, take_in
from ..events.stores import BLOCK, BlockEvents
from ..io.hdf5 import arrays_of, member, open_hdf5
from ..io.images import Array
from ..io.lazy import Lazy
from ..io.limits import check_event_count, check_total
from .containers import Arrays, find_events

_STRIDE = 1 << 15


@dataclass(frozen=True)
class Hdf5Events:
    """Events stored in time order, or nearly. Bisection finds a window, so opening reads none."""

    path: Path
    datasets: tuple[str, ...]  # those of t, x, y, p; or one table
    columns: tuple[int | str, ...] = ()  # where t, x, y, p are in that table
    offset: Time = 0  # added to the stored times
    # The times of every _STRIDE-th row that a search has passed; each one costs a chunk to read.
    _landmarks: dict[int, Time] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def find(cls, path: Path, topic: str | None = None) -> "Hdf5Events":
        with open_hdf5(path) as file:
            arrays = arrays_of(file)
            return cls.of(arrays, find_events(arrays, path, topic), path)

    @classmethod
    def of(cls, arrays: Arrays, names: list[str], path: Path) -> "Hdf5Events":
        """From the names of four datasets, or of one with records or rows of four."""
        first = arrays[names[0]]
        columns: list[int | str] = []
        if len(set(lengths := [arrays[name].size for name in names])) > 1:
            raise UserError(f"{path}: t, x, y, p differ in length: {lengths}.")
        _check_stored(first, path)
        if first.dtype.names:
            columns = [*find_fields(first.dtype.names, path)]
        elif len(names) == 1 and first.shape[1:] != (4,):
            raise UserError(f"{path}: {names[0]} has the shape {first.shape}. Save it as (N, 4).")
        elif len(names) == 1:
            columns = [*tell_columns(first[:BLOCK], path)]
        homes = (home / "t_offset" for home in PurePosixPath(names[0]).parents)  # DSEC's
        offset = next((arrays[str(n)][()].item() for n in homes if str(n) in arrays), 0)
        return cls(path, tuple(names), tuple(columns), offset)

    def __len__(self) -> int:
        with open_hdf5(self.path) as file:
            return len(member(file, self.datasets[0]))

    def read(self, rows: slice) -> Events:
        with open_hdf5(self.path) as file:
            return self._read(file, rows)

    def pieces(self) -> Iterator[Columns]:
        with open_hdf5(self.path) as file:
            for start in range(0, len(self), BLOCK):
                yield self._columns(file, slice(start, start + BLOCK))

    def checked(self) -> BlockEvents:
        """For a file that may be in any order and coding. A regular one is read where it lies."""
        rows = [slice(start, start + BLOCK) for start in range(0, len(self), BLOCK)]
        with open_hdf5(self.path) as file:
            polarities: set[float] = set()
            for block in rows:
                polarities = two_values(self._columns(file, block, [3])[0], self.path, polarities)
            narrow = rows and self._columns(file, slice(1), [0])[0].dtype in (
                np.float32,
                np.float16,
            )
        if not narrow and polarities <= {-1, 0, 1} and polarities != {-1, 0}:
            store = BlockEvents(Lazy(self.read, rows), self.path)
            if store.in_order:
                return store
        return take_in(self.pieces(), self.path)

    def between(self, start: Time, end: Time) -> Events:
        with open_hdf5(self.path) as file:
            count, time = self._clock(file)
            first = bisect_left(range(count), start, *self._bracket(file, start, count), key=time)
            last = bisect_right(range(count), end, *self._bracket(file, end, count), key=time)
            check_event_count(last - first, self.path)
            events = self._read(file, slice(first, max(first, last)))
        if events.in_order():
            return events
        if not _is_nearly_sorted(events.t, end - start):
            raise UserError(f"{self.path}: the events from {start} to {end} are out of time order.")
        return events.sorted().between(start, end)

    def span(self) -> tuple[Time, Time] | None:
        with open_hdf5(self.path) as file:
            count, time = self._clock(file)
            return (time(0), time(count - 1)) if count else None

    def _clock(self, file: Any) -> tuple[int, Callable[[int], Time]]:
        times = member(file, self.datasets[0])
        if self.columns:
            return len(times), lambda row: times[row][self.columns[0]].item() + self.offset
        return len(times), lambda row: times[row].item() + self.offset

    def _bracket(self, file: Any, time: Time, count: int) -> tuple[int, int]:
        """Rows between which `time` must fall."""
        _, read = self._clock(file)

        def landmark(row: int) -> Time:
            if row not in self._landmarks:
                self._landmarks[row] = read(row)
            return self._landmarks[row]

        rows = range(0, count, _STRIDE)
        low, high = (find(rows, time, key=landmark) for find in (bisect_left, bisect_right))
        return max(low - 1, 0) * _STRIDE, min(high * _STRIDE, count)

    def _columns(self, file: Any, rows: slice, wanted: Sequence[int] = range(4)) -> list[Array]:
        if self.columns:
            table, places = member(file, self.datasets[0])[rows], [self.columns[k] for k in wanted]
            arrays = [table[c] if isinstance(c, str) else table[:, c] for c in places]
        else:
            arrays = [member(file, self.datasets[k])[rows].reshape(-1) for k in wanted]
        if self.offset and wanted[0] == 0:
            wide = np.float64 if arrays[0].dtype.kind == "f" else np.int64
            arrays[0] = arrays[0].astype(wide) + self.offset
        return arrays

    def _read(self, file: Any, rows: slice) -> Events:
        t, x, y, p = self._columns(file, rows)
        return Events.of(t, x, y, p, self.path)


def _is_nearly_sorted(t: Array, length: Time) -> bool:
    """Whether a window found by bisection can be trusted: under 1% are a tenth of it astray."""
    late, early = np.maximum.accumulate(t) - t, t - np.minimum.accumulate(t[::-1])[::-1]
    return bool(min((astray > length / 10).mean() for astray in (late, early)) < 0.01)


def _check_stored(dataset: Any, path: Path) -> None:
    """HDF5 gives zeros for what was never written, so a tiny file can declare any length."""
    declared = stored = len(dataset)
    if dataset.chunks:
        stored = dataset.id.get_num_chunks() * dataset.chunks[0]
    elif not dataset.is_virtual and not dataset.external and dataset.nbytes:
        stored = declared * dataset.id.get_storage_size() // dataset.nbytes
    check_total(declared, stored, path)
