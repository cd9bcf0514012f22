"""Working in threads beside the caller, as to read ahead of a model or to write behind it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def overlapped[T, R](work: Callable[[T], R], items: Iterable[T], threads: int = 1) -> Iterator[R]:
    """`map(work, items)`, with `work` in other threads, each one item in advance.

    `items` is drawn in the caller's thread. So `overlapped(read, indices)` reads while the caller
    runs a model, and `overlapped(write, predictions)` writes while the next one is computed.
    An error in `work` is raised in its turn, and no more items are handed on. If `items` fails or
    is interrupted, the work that was handed over is finished first.
    """
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            if len(running) < threads:
                running.append(pool.submit(work, item))
                continue
            done = running.popleft().result()
            running.append(pool.submit(work, item))  # before the caller goes on with `done`
            yield done
        yield from (future.result() for future in running)
