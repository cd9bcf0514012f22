"""Batches from loader workers, and the signals that ask a run to stop."""

import multiprocessing
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

import cv2
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from evdeblur.data.errors import UserError
from evdeblur.data.sampling.clips import ClipKey, Clips
from evdeblur.losses.outputs import Batch
from evdeblur.runtime.devices import cpu_count, ranks_here

STOP_SIGNALS = [getattr(signal, n) for n in ("SIGTERM", "SIGINT", "SIGUSR1") if hasattr(signal, n)]


class StopRequest:
    """While entered, it notes a stop signal, so that the loop can save at the end of its step."""

    signal = 0

    def _note(self, number: int, _frame: FrameType | None) -> None:
        self.signal = number

    def __enter__(self) -> Self:
        self._before = {}
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in STOP_SIGNALS:
                self._before[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)


class _Batches(Dataset[Batch | str]):
    """A bad file comes back as its message; raised in a worker, it would gain a traceback."""

    def __init__(self, clips: Clips) -> None:
        self.clips = clips

    def __getitem__(self, keys: list[ClipKey]) -> Batch | str:
        try:
            return default_collate([self.clips[key] for key in keys])
        except UserError as error:
            return str(error)


def _start_worker(_number: int) -> None:
    # Terminals and Slurm signal every process of a job. Workers must last until the save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def default_workers(device: torch.device) -> int:
    """None when the model itself needs the cores."""
    if device.type == "cpu":
        return 0
    spare_cores = cpu_count() // ranks_here() - 1
    return max(min(spare_cores, 12), 1)


def _start_method() -> str:
    """Linux's default, a fork server, would send each worker its own copy of the dataset."""
    method = multiprocessing.get_start_method()
    if method == "forkserver":
        return "fork"
    return method


@contextmanager
def load_batches(
    clips: Clips, keys: Iterable[list[ClipKey]], workers: int, device: torch.device
) -> Iterator[Iterator[Batch | str]]:
    """One batch, or the message of what was wrong with it, for each list of keys."""
    threads = cv2.getNumThreads()
    if workers:
        cv2.setNumThreads(0)  # its thread pool does not survive a fork
    loader: Any = DataLoader(
        _Batches(clips),
        batch_size=None,
        sampler=keys,
        num_workers=workers,
        worker_init_fn=_start_worker,
        multiprocessing_context=_start_method() if workers else None,
        pin_memory=device.type == "cuda",
    )
    batches = iter(loader)
    try:
        yield batches
    finally:
        cv2.setNumThreads(threads)
        if workers:
            # They ignore SIGTERM, so one that is still busy would make Python hang at exit.
            processes = list(batches._workers)
            batches._shutdown_workers()
            for process in processes:
                process.kill()
