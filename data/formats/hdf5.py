"""HDF5 files: events, perhaps with frames and their times, or with Prophesee's trigger edges."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from tqdm import tqdm

from ..errors import UserError
from ..events.arrays import Events, Exposure, Time, check_lengths, find_fields, two_values
from ..events.columns import tell_columns
from ..events.intake import take_in
from ..events.stores import BLOCK, BlockEvents
from ..io.hdf5 import arrays_of, member, open_hdf5, read_array
from ..io.images import Array, Image, from_bgr
from ..io.lazy import Lazy
from ..io.limits import check_event_count, check_total
from .containers import Arrays, Key, find_events, find_frames
from .contents import TOPICS, CameraOptions, Contents
from .prophesee import CONVERT, through_evlib
from .triggers import edges_of, with_edges

ECF = 0x8ECF  # the filter of Prophesee's compression
STRIDE = 1 << 15  # rows between two landmarks of a search
Piece = tuple[Array, Array, Array, Array]


def read_hdf5(path: Path, options: CameraOptions) -> Contents:
    with open_hdf5(path) as file:
        arrays = arrays_of(file)
        wanted = options.events in (None, path)
        names = find_events(arrays, path, options.event_topic) if wanted else []
        frames, sharp, exposures = find_frames(arrays, path, options, names)
        attached = [exposure_of(arrays[name]) for name, index in frames if index == ()]
        exposures = [exposure for exposure in attached if exposure] or exposures
        size = file.attrs.get("sensor_resolution")
        read = partial(_read_image, path)
        sensor = None if size is None else (int(size[0]), int(size[1]))
        events = _events(arrays, names, path) if wanted else None
        found = Contents(events, sensor, Lazy(read, frames), Lazy(read, sharp), exposures)
        records = arrays.get("EXT_TRIGGER/events")
        if records is not None:
            found = with_edges(replace(found, seconds=1e-6), edges_of(records[()]), path, options)
    return replace(found, options=found.options | TOPICS)


def _events(arrays: Arrays, names: list[str], path: Path) -> BlockEvents:
    first = arrays[names[0]]
    if not first.id.get_create_plist().get_filter_by_id(ECF):
        return Hdf5Events.of(arrays, names, path).checked(len(first))
    events = through_evlib(path)
    if events.count != len(first):
        raise UserError(f"evlib read {events.count:,} of {path}'s {len(first):,} events. {CONVERT}")
    return events


def exposure_of(image: Any) -> Exposure | None:
    attributes = image.attrs
    if "exposure_start" in attributes and "exposure_end" in attributes:
        return attributes["exposure_start"].item(), attributes["exposure_end"].item()
    if "timestamp" in attributes:
        time = attributes["timestamp"].item()
        return time, time
    return None


def _read_image(path: Path, key: Key) -> Image:
    """Single images are BGR, as event_utils stores them. A stack is taken as RGB."""
    name, index = key
    image = read_array(path, name, index)
    return from_bgr(image) if index == () else np.atleast_3d(image)[..., :3]


@dataclass(frozen=True)
class Hdf5Events:
    """Events stored in time order, or nearly. Bisection finds a window, so opening reads none."""

    path: Path
    datasets: tuple[str, ...]  # those of t, x, y, p; or one table
    columns: tuple[int | str, ...] = ()  # where t, x, y, p are in that table
    offset: Time = 0  # added to the stored times
    # The times of every STRIDE-th row that a search has passed; each one costs a chunk to read.
    _landmarks: dict[int, Time] = field(default_factory=dict, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the landmarks, so that reading a recording does not change how it pickles."""
        return Hdf5Events, (self.path, self.datasets, self.columns, self.offset)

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
        check_lengths([arrays[name] for name in names], path)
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

    def read(self, rows: slice) -> Events:
        with open_hdf5(self.path) as file:
            return Events.of(*self._columns(file, rows), self.path)

    def pieces(self) -> Iterator[Piece]:
        with open_hdf5(self.path) as file:
            for start in range(0, len(member(file, self.datasets[0])), BLOCK):
                yield self._columns(file, slice(start, start + BLOCK))

    def checked(self, count: int) -> BlockEvents:
        """For `count` rows in any order and coding. Regular ones are read where they lie."""
        rows = [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]
        store = BlockEvents(Lazy(self.read, rows), self.path)
        label = f"Indexing {self.path}"
        values: set[float] = set()
        for t, x, y, p in tqdm(self.pieces(), label, len(rows), delay=2, leave=False, disable=None):
            store.note(Events.of(t, x, y, p, self.path))
            values = two_values(p, self.path, values)
            signed = values <= {-1, 0, 1} and values != {-1, 0}
            if not (signed and store.in_order) or t.dtype in (np.float32, np.float16):
                return take_in(self.pieces(), self.path)
        return store

    def between(self, start: Time, end: Time) -> Events:
        with open_hdf5(self.path) as file:
            times = member(file, self.datasets[0])
            first = self._row(times, start, bisect_left)
            last = self._row(times, end, bisect_right)
            check_event_count(last - first, self.path)
            events = Events.of(*self._columns(file, slice(first, max(first, last))), self.path)
        if events.in_order():
            return events
        if not _is_nearly_sorted(events.t, end - start):
            raise UserError(f"{self.path}: the events from {start} to {end} are out of time order.")
        return events.sorted().between(start, end)

    def span(self) -> tuple[Time, Time] | None:
        with open_hdf5(self.path) as file:
            times = member(file, self.datasets[0])
            return (self._time(times, 0), self._time(times, -1)) if len(times) else None

    def _time(self, times: Any, row: int) -> Time:
        stored = times[row]
        if self.columns:
            stored = stored[self.columns[0]]
        return stored.item() + self.offset

    def _row(self, times: Any, time: Time, bisect: Callable[..., int]) -> int:
        """Where `time` falls: first between landmarks, and then among the rows there."""

        def landmark(row: int) -> Time:
            if row not in self._landmarks:
                self._landmarks[row] = self._time(times, row)
            return self._landmarks[row]

        rows = range(len(times))
        low = bisect_left(rows[::STRIDE], time, key=landmark)
        high = bisect_right(rows[::STRIDE], time, key=landmark)
        start = max(low - 1, 0) * STRIDE
        stop = min(high * STRIDE, len(rows))
        return bisect(rows, time, start, stop, key=partial(self._time, times))

    def _columns(self, file: Any, rows: slice) -> Piece:
        stored = [member(file, name)[rows] for name in self.datasets]
        if self.columns:
            table = stored[0]
            stored = [table[c] if isinstance(c, str) else table[:, c] for c in self.columns]
        t, x, y, p = (column.reshape(-1) for column in stored)
        if self.offset:
            t = t.astype(np.float64 if t.dtype.kind == "f" else np.int64) + self.offset
        return t, x, y, p


def _is_nearly_sorted(t: Array, length: Time) -> bool:
    """Whether a window found by bisection can be trusted: under 1% are a tenth of it astray."""
    late = np.maximum.accumulate(t) - t
    early = t - np.minimum.accumulate(t[::-1])[::-1]
    return bool(min((astray > length / 10).mean() for astray in (late, early)) < 0.01)


def _check_stored(dataset: Any, path: Path) -> None:
    """HDF5 gives zeros for what was never written, so a tiny file can declare any length."""
    declared = len(dataset)
    stored = declared
    if dataset.chunks:
        stored = dataset.id.get_num_chunks() * dataset.chunks[0]
    elif not dataset.is_virtual and not dataset.external and dataset.nbytes:
        stored = declared * dataset.id.get_storage_size() // dataset.nbytes
    check_total(declared, stored, path)
