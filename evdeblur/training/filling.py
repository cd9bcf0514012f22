"""Filling a sample cache, in threads and with the job's other ranks, while its disk has room."""

import errno
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from evdeblur.data.sampling.cache import Cache, Place
from evdeblur.runtime.devices import cpu_count, ranks_here

MOST_THREADS = 8  # each holds a whole frame's grid

Stopped = Callable[[], object]


def in_units(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.1f} MB"


def bytes_each(cache: Cache, places: Sequence[Place]) -> float:
    """Of an exposure's file, as the first and the middle one suggest."""
    entries = (cache.make(*places[k]) for k in {0, len(places) // 2})
    return fmean(sum(array.nbytes for array in entry.values()) for entry in entries)


def require_room(folder: Path, needed: float, share: float = 1) -> int:
    """The free bytes, of which a cache may take that `share`."""
    free = shutil.disk_usage(folder).free
    if needed > share * free:
        cause = f"it needs {in_units(needed)}, and {in_units(free)} is free"
        if share < 1:
            cause += f", of which it may take {share:.0%}"
        raise OSError(errno.ENOSPC, cause)
    return free


def fill(cache: Cache, places: Sequence[Place], stopped: Stopped, reserve: float = 0) -> None:
    """It fails once fewer than `reserve` bytes are free, as when other jobs fill the same disk."""

    def add(place: Place) -> None:
        if stopped() or cache.path(*place).exists():
            return
        if shutil.disk_usage(cache.folder).free < reserve:
            raise OSError(errno.ENOSPC, "the disk is filling up")
        cache.write(*place, cache.make(*place))

    for share in shares(places):
        in_threads(add, share, f"Caching samples in {cache.folder}")


def shares[T](items: Sequence[T]) -> list[Sequence[T]]:
    """A rank does its own share of the work, and then whatever it does not see of the others'.

    On a node's own disk, that is the other nodes' work, which the ranks here divide again.
    """
    rank = int(os.environ.get("RANK", 0))
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    if ranks == 1:
        return [items]
    others = [item for k, item in enumerate(items) if k % ranks != rank]
    return [items[rank::ranks], items[local_rank() :: ranks_here()], others]


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    count = min(max(cpu_count() // ranks_here(), 1), MOST_THREADS)
    quiet = True if local_rank() else None
    with (
        ThreadPoolExecutor(count) as threads,
        closing(threads.map(work, items)) as done,  # type: ignore[type-var]
    ):
        return list(
            tqdm(done, label, len(items), leave=False, unit="frame", delay=2, disable=quiet)
        )
