"""From a file's columns, in whatever coding and order, to events that can be read by window."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from ..errors import UserError
from ..io.images import Array
from ..overlap import overlapped
from .arrays import Events, brighter_of, check_lengths, two_values
from .columns import Columns, columns_of
from .stores import BLOCK, BlockEvents, Spool

COUNTER = 2**32
LEAP = COUNTER // 4

GROUP = 8  # blocks that are dealt at a time
STRETCH = 4  # blocks that are sorted at a time
CELLS = 1 << 16
THREADS = 2  # beside the one that writes


@dataclass
class Unwrapping:
    """Undoes the wrapping of a 32-bit counter, one piece of a file after another."""

    last: int | None = None
    turns: int = 0
    is_counter: bool = True

    def __call__(self, t: Array) -> Array:
        if not self.is_counter or not len(t) or t.dtype.kind != "i":
            return t
        low, high = int(t.min()), int(t.max())
        before = t[0] if self.last is None else self.last
        self.last = int(t[-1])
        self.is_counter = low >= -COUNTER // 2 and high < COUNTER
        if self.is_counter and max(high, before) - min(low, before) > LEAP:
            steps = np.diff(t, prepend=before)
            # Times that leap back by less than a whole turn are merely out of order.
            self.is_counter = not ((steps < -LEAP) & (steps > -3 * LEAP)).any()
            if self.is_counter and steps.min() < -LEAP:
                turns = self.turns - np.trunc(steps / (3 * LEAP)).astype(np.int64).cumsum()
                self.turns = int(turns[-1])
                return t + COUNTER * turns
        return t + COUNTER * self.turns if self.turns else t


def take_in(pieces: Iterable[Columns], source: object) -> BlockEvents:
    """One pass copies the events to a temporary file."""
    store = BlockEvents(Spool(), source)
    unwrap = Unwrapping()
    waiting = []
    held = 0  # events in `waiting`
    values: set[float] = set()
    first = None
    bar = tqdm(desc=f"Reading {source}", unit=" events", unit_scale=True, delay=2, leave=False)
    with bar:
        for t, x, y, p in _blockwise(pieces, source):
            # Which value is brighter is known only at the end. Until then the first stands in.
            values = two_values(p, source, values)
            if first is None:
                first = p[0]
            events = Events.of(t, x, y, p == first, source)
            store.coarsest = max(store.coarsest, _spacing(t))
            waiting.append(replace(events, t=unwrap(events.t)))
            bar.update(len(t))
            held += len(t)
            if held >= BLOCK // 2:
                store.append(Events.join(waiting))
                waiting = []
                held = 0
    store.append(Events.join(waiting))
    store.blocks.flipped = first is not None and first != brighter_of(values)
    return _sorted(store) if store.overlaps_itself() else store


def _sorted(mixed: BlockEvents) -> BlockEvents:
    """Sorts more events than fit in memory, and uses the `mixed` ones up.

    They are dealt into stretches of time of a few blocks each, and then each stretch is sorted.
    """
    first, last = mixed.span() or (0, 0)
    numbers = range(len(mixed.blocks))
    sample = np.concatenate([mixed.blocks[k].t[::1009] for k in numbers[:: len(numbers) // 64 + 1]])
    # Time is cut into fine cells, and neighbouring cells make up a stretch.
    count = mixed.count // (STRETCH * BLOCK) + 1
    rate = (CELLS - 1) / (last - first)
    sampled = np.bincount(((sample - first) * rate).astype(int), minlength=CELLS)
    filled = (sampled + len(sample) / CELLS / 4).cumsum()
    stretch_of = (filled / filled[-1] * count).clip(max=count - 1).astype(np.min_scalar_type(count))

    def deal(start: int) -> tuple[Events, Array]:
        """A group of blocks stretch by stretch, and where each stretch starts."""
        events = Events.join([mixed.blocks[k] for k in numbers[start : start + GROUP]])
        stretches = stretch_of[((events.t - first) * rate).astype(int)]
        order = np.argsort(stretches, kind="stable")  # a radix sort, for so short a type
        starts = np.arange(count + 1, dtype=stretches.dtype)
        return events[order], np.searchsorted(stretches, starts, sorter=order)

    def gather(k: int) -> Events:
        parts = (
            dealt.load(group, range(ends[k], ends[k + 1])) for group, ends in enumerate(bounds)
        )
        return Events.join([Events(*part) for part in parts]).sorted()

    dealt = Spool()
    bounds = []
    store = BlockEvents(Spool(), mixed.source)
    bar = partial(tqdm, desc=f"Sorting {mixed.source}", delay=2, leave=False)
    for events, ends in overlapped(deal, bar(numbers[::GROUP]), THREADS):
        dealt.append(events)
        bounds.append(ends)
    mixed.blocks = ()  # which removes their file
    for events in overlapped(gather, bar(range(count)), THREADS):
        store.append(events)
    # As the file has them
    store.in_order = False
    store.coarsest = mixed.coarsest
    return store


def _blockwise(pieces: Iterable[Columns], source: object) -> Iterator[list[Array]]:
    for piece in pieces:
        columns = [np.asarray(column).reshape(-1) for column in piece]
        check_lengths(columns, source)
        if any(column.dtype.kind not in "biuf" for column in columns):
            raise UserError(f"{source}: t, x, y, p must be numeric arrays.")
        for start in range(0, len(columns[0]), BLOCK):
            yield [column[start : start + BLOCK] for column in columns]


def _spacing(t: Array) -> float:
    """Of the times' type, or of float32 if fractions show that they passed through one."""
    if t.dtype.kind != "f" or not t.size:
        return 0
    with np.errstate(over="ignore"):
        single = t.astype(np.float32)
    rounded = np.allclose(single, t, rtol=0, atol=1e-6) and (single % 1).any()
    return float(np.spacing(np.abs(single if rounded else t).max()))


def in_memory(given: Any, source: object = "events") -> BlockEvents:
    """For arrays that are held anyway, in any form that `columns_of` takes."""
    t, x, y, p = columns_of(given, source)
    events = Events.of(t, x, y, p, source)
    events = replace(events, t=Unwrapping()(events.t)).sorted()
    store = BlockEvents([], source)
    store.append(events)
    store.coarsest = _spacing(np.asarray(t))
    return store
