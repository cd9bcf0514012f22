"""What the benchmark's cases share."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import torch

from evdeblur.runtime.devices import peak_memory, synchronise


class Measure(NamedTuple):
    seconds: float
    gigabytes: float  # the peak: of the GPU's tensors, or of the whole process
    note: str = ""


def peak_gigabytes(device: torch.device) -> float:
    return (peak_memory(device) or 0) / 1e9


def wait_for_turn() -> None:
    """Between warming up and timing. `gpu-report` puts its own wait here."""


def timed(work: Callable[[], object], repeats: int, device: torch.device) -> Measure:
    """The median after warming up, which on a GPU includes compiling and tuning."""
    began = time.perf_counter()
    for _ in range(1 if device.type == "cpu" else 4):
        work()
    synchronise(device)
    note = f"ready after {time.perf_counter() - began:.0f} s"
    wait_for_turn()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        synchronise(device)
        times.append(time.perf_counter() - began)
    return Measure(median(times), peak_gigabytes(device), note)
