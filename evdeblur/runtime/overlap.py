"""Reading ahead of a model, and scoring or writing behind it, in a thread."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def overlapped(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, with `work` in one other thread, one item in advance.

    `items` is drawn in the caller's thread. So `overlapped(read, indices)` reads while the caller
    runs a model, and `overlapped(write, predictions)` writes while the next one is computed.
    An error in `work` is raised in its turn, and no later item is worked on. If `items` fails or
    is interrupted, the work that was handed over is finished first.
    """
    running: list[Future[R]] = []  # at most one
    with ThreadPoolExecutor(1) as thread:
        for item in items:
            done = [future.result() for future in running]
            running = [thread.submit(work, item)]
            yield from done
        yield from (future.result() for future in running)
