"""Sorting more events than fit in memory."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from ..io.images import Array
from .arrays import Events
from .stores import BLOCK, BlockEvents, Spool

GROUP = 8  # blocks that are dealt at a time
STRETCH = 4  # blocks that are sorted at a time
CELLS = 1 << 16
THREADS = 2  # beside the one that writes

T = TypeVar("T")


def sort_once(mixed: BlockEvents) -> BlockEvents:
    """Deal spooled events into stretches of time of a few blocks each, then sort each stretch.

    The `mixed` events are used up.
    """
    (first, last), numbers = mixed.span() or (0, 0), range(len(mixed.blocks))
    sample = np.concatenate([mixed.blocks[k].t[::1009] for k in numbers[:: len(numbers) // 64 + 1]])
    # Time is cut into fine cells, and neighbouring cells make up a stretch.
    count, rate = mixed.count // (STRETCH * BLOCK) + 1, (CELLS - 1) / (last - first)
    filled = np.bincount(((sample - first) * rate).astype(int), minlength=CELLS)
    filled = (filled + len(sample) / CELLS / 4).cumsum()
    stretch_of = (filled / filled[-1] * count).clip(max=count - 1).astype(np.min_scalar_type(count))

    def deal(start: int) -> tuple[Events, Array]:
        """A group of blocks stretch by stretch, and where each stretch starts."""
        events = Events.join([mixed.blocks[k] for k in numbers[start : start + GROUP]])
        stretches = stretch_of[((events.t - first) * rate).astype(int)]
        order = np.argsort(stretches, kind="stable")  # a radix sort, for so short a type
        starts = np.arange(count + 1, dtype=stretches.dtype)
        return events[order], np.searchsorted(stretches, starts, sorter=order)

    def gather(k: int) -> Events:
        parts = (dealt.load(group, range(*ends[k : k + 2])) for group, ends in enumerate(bounds))
        return Events.join([Events(*part) for part in parts]).sorted()

    dealt, bounds, store = Spool(), [], BlockEvents(Spool(), mixed.source)
    for events, ends in _ahead(deal, numbers[::GROUP], f"Dealing {mixed.source}"):
        dealt.append(events)
        bounds.append(ends)
    mixed.blocks = ()  # which removes their file
    for events in _ahead(gather, range(count), f"Sorting {mixed.source}"):
        store.append(events)
    store.in_order, store.coarsest = False, mixed.coarsest  # as the file has them
    return store


def _ahead(work: Callable[[int], T], items: range, label: str) -> Iterator[T]:
    """`map`, with a few results made ahead in other threads."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting = deque(pool.submit(work, item) for item in items[:THREADS])
        for k in tqdm(range(len(items)), label, delay=2, leave=False):
            waiting.extend(pool.submit(work, item) for item in items[k + THREADS :][:1])
            yield waiting.popleft().result()
