"""Training steps as CUDA graphs.

A step launches thousands of short kernels, and a GPU often runs them faster than Python sends them.
A graph records them once, and sends them all in one call.
"""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from evdeblur.data.errors import UserError
from evdeblur.losses.outputs import Batch
from evdeblur.runtime.devices import is_out_of_memory

Scalars = dict[str, Tensor]
WARM_UP = 2  # ordinary steps for each shape, in which cuDNN tunes and the optimiser makes its state


class Graphs:
    """Calls `step(parts, *rates)`, with one graph for each shape of batch."""

    def __init__(self, step: Callable[..., Scalars], device: torch.device) -> None:
        self.step, self.device, self.stream = step, device, torch.cuda.Stream(device)
        self.seen: Counter[object] = Counter()
        self.inputs: dict[object, tuple[list[Batch], Tensor]] = {}
        self.recorded: dict[object, tuple[torch.cuda.CUDAGraph, Scalars]] = {}

    def __call__(self, parts: list[Batch], *rates: float) -> Scalars:
        key = tuple(tensor.shape for part in parts for tensor in part.values())
        if key not in self.inputs:  # a graph reads the same memory each time
            places = [{name: x.to(self.device, copy=True) for name, x in p.items()} for p in parts]
            self.inputs[key] = places, torch.zeros(len(rates), device=self.device)
        places, numbers = self.inputs[key]
        for place, part in zip(places, parts, strict=True):
            for name, tensor in part.items():
                place[name].copy_(tensor, non_blocking=True)
        for number, rate in zip(numbers, rates, strict=True):
            number.fill_(rate)

        self.seen[key] += 1
        if self.seen[key] <= WARM_UP:
            torch.cuda.synchronize(self.device)
            with torch.cuda.stream(self.stream):  # the one that will record
                scalars = self.step(places, *numbers)
            torch.cuda.synchronize(self.device)
            return scalars
        if key not in self.recorded:
            self.recorded[key] = self._record(places, numbers)
        graph, scalars = self.recorded[key]
        graph.replay()
        return dict(zip(scalars, torch.stack(list(scalars.values())), strict=True))  # copies

    def _record(self, places: list[Batch], numbers: Tensor) -> tuple[torch.cuda.CUDAGraph, Scalars]:
        graph = torch.cuda.CUDAGraph()
        try:  # the loader's thread goes on pinning memory meanwhile
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                return graph, self.step(places, *numbers)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            raise UserError(
                "The step cannot be recorded as a CUDA graph, most likely because the model or a "
                f"loss term reads a tensor's value. Set train.compile=auto or false. ({error})"
            ) from error
