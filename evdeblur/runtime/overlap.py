"""Reading ahead of a model, and scoring or writing behind it, in a thread."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def overlapped(work: Callable[[T], R], items: Iterable[T], ahead: int = 1) -> Iterator[R]:
    """`map(work, items)`, with `work` in one other thread, at most `ahead` items in advance.

    `items` is drawn in the caller's thread. So `overlapped(read, indices)` reads while the caller
    runs a model, and `overlapped(write, predictions)` writes while the next one is computed.
    An error in `work` is raised in its turn, and no later item is worked on. If `items` fails or
    is interrupted, the work that was handed over is finished first.
    """
    pending: deque[Future[R]] = deque()

    def after(previous: Future[R] | None, item: T) -> R:
        if previous is not None:
            previous.result()  # raises its error again
        return work(item)

    with ThreadPoolExecutor(1) as thread:
        for item in items:
            pending.append(thread.submit(after, pending[-1] if pending else None, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
