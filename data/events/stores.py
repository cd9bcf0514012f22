"""Ways to read a window of events without holding a whole recording in memory."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..io.lazy import Lazy
from ..io.limits import check_event_count
from ..io.scratch import Scratch
from .arrays import Events, Time

BLOCK = 1 << 17  # events


class BlockEvents:
    """Events in blocks, of which only the first and last times are kept. Any order works."""

    def __init__(
        self, blocks: Sequence[Events], source: object, passing: Iterable[Events] | None = None
    ) -> None:
        """`passing` gives the blocks while they are being written, which spares reading them."""
        self.blocks = blocks
        self.source = source
        self.count = 0
        self.in_order = True
        self.low, self.high = [math.inf] * 2, [-math.inf] * 2  # of x and y
        self.between_pixels = False
        self.tick = math.inf  # the least step from one time to the next
        self.coarsest = 0.0  # the largest step between neighbouring values of the times' type
        self.index: list[tuple[int, int, Time, Time]] = []  # block, events, earliest, latest
        scan = passing or tqdm(
            blocks, f"Indexing {source}", unit="block", delay=2, leave=False, disable=None
        )
        for number, block in enumerate(scan):
            if span := block.span():
                follows = not self.index or self.index[-1][3] <= span[0]
                self.in_order = self.in_order and follows and block.in_order()
                self.index.append((number, len(block), *span))
                self.count += len(block)
                self._measure(block)
        self._firsts, self._lasts = (np.array([row[k] for row in self.index]) for k in (2, 3))

    def _measure(self, block: Events) -> None:
        for axis, values in enumerate((block.x, block.y)):
            self.low[axis] = min(self.low[axis], values.min().item())
            self.high[axis] = max(self.high[axis], values.max().item())
        self.between_pixels |= block.x.dtype.kind == "f"
        if len(steps := np.abs(np.diff(block.t))) and steps.any():
            self.tick = min(self.tick, steps[steps > 0].min().item())

    def overlaps_itself(self) -> bool:
        """Whether the blocks are so mixed up that reading a window would touch many in vain."""
        first, last = self.span() or (0, 0)
        return len(self.index) > 3 and (self._lasts - self._firsts).sum(dtype=float) > 3 * (
            last - first
        )

    def between(self, start: Time, end: Time) -> Events:
        rows = [
            self.index[k] for k in np.flatnonzero((self._firsts <= end) & (self._lasts >= start))
        ]
        check_event_count(sum(n for _, n, a, b in rows if start <= a and b <= end), self.source)
        parts, count = [], 0
        for number, _, first, last in rows:
            block = self.blocks[number]
            inside = start <= first and last <= end
            parts.append(block if inside else block[(block.t >= start) & (block.t <= end)])
            count += len(parts[-1])
            check_event_count(count, self.source)
        return Events.join(parts).sorted()

    def span(self) -> tuple[Time, Time] | None:
        return (self._firsts.min().item(), self._lasts.max().item()) if self.index else None


class Spool:
    """Blocks of events in a temporary file, for files that cannot be read by window."""

    def __init__(self) -> None:
        self.scratch = Scratch()
        self.places: list[Any] = []

    def append(self, block: Events) -> None:
        self.places.append(self.scratch.append(block.t, block.x, block.y, block.p))

    def clear(self) -> None:
        self.scratch.path.write_bytes(b"")
        self.places = []

    def read(self, number: int, rows: slice = slice(None)) -> Events:
        places = []
        for start, dtype, (count,) in self.places[number]:
            first, stop, _ = rows.indices(count)
            places.append((start + first * np.dtype(dtype).itemsize, dtype, (stop - first,)))
        return Events(*self.scratch.read(places))

    def blocks(self) -> Sequence[Events]:
        return Lazy(self.read, range(len(self.places)))


@dataclass(frozen=True)
class IntervalFiles:
    """One file of events for each interval between sharp frames, whose times are not stored.

    The clock counts intervals: file k spans k to k + 1, from its first event to its last.
    Where there are gaps between files, `starts` has each one's start in place of k.
    """

    paths: Sequence[Path | None]  # None for an interval that no exposure needs
    read: Callable[[Path], Events]
    starts: Sequence[float] = ()

    def between(self, start: Time, end: Time) -> Events:
        parts, count = [], 0
        starts = self.starts or range(len(self.paths))
        for k in range(bisect_right(starts, start - 1), bisect_left(starts, end)):
            path = self.paths[k]
            if path is not None and len(events := self.read(path).sorted()):
                count += len(events)
                check_event_count(count, path.parent)
                elapsed = events.t - events.t[0]
                share = elapsed / elapsed[-1] if elapsed[-1] else elapsed + 0.5
                parts.append(replace(events, t=starts[k] + share * (1 - 1e-9)))
        return Events.join(parts).between(start, end)

    def span(self) -> tuple[Time, Time]:
        return 0, self.starts[-1] + 1 if self.starts else len(self.paths)
