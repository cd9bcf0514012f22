"""Calls as CUDA graphs.

A network launches thousands of short kernels, and a GPU often runs them faster than Python sends
them. A graph records them once, and sends them all in one call. No Python runs in a replay.
"""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    result: Any  # each replay overwrites its tensors


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Freeing some earlier graph would spoil the one that is being recorded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Graphs:
    """One graph for each function and shape of its arguments. All share one pool of memory."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        self.inputs: dict[Hashable, Tensor] = {}  # a graph reads the same memory each time
        self.warm: set[Hashable] = set()
        self.recorded: dict[Hashable, _Graph] = {}

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """The first call of a kind is an ordinary one, the second records, and the rest replay.

        The tensors among the arguments may be on the host. Those of the result are the caller's.
        """
        arguments, keywords = self._placed((arguments, keywords))
        leaves, structure = tree_flatten((arguments, keywords))
        kinds = tuple(id(leaf) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        key = function, repr(structure), kinds

        def work() -> Any:
            return function(*arguments, **keywords)

        if key not in self.warm:
            result = self._warm_up(work)
            self.warm.add(key)
        else:
            if key not in self.recorded:
                self.recorded[key] = self._record(work)
            graph, result = self.recorded[key]
            graph.replay()
        return tree_map_only(Tensor, Tensor.clone, result)

    def release(self) -> None:
        """Give the graphs' memory back. They are recorded anew when they are next called."""
        self.recorded.clear()

    def forget(self) -> None:
        """Give back the memory of their inputs, too."""
        self.release()
        self.inputs.clear()
        self.warm.clear()

    def _placed(self, arguments: Any) -> Any:
        """With each tensor copied to its fixed place. One that is given twice stays one tensor."""
        places: dict[int, Tensor] = {}

        def place(tensor: Tensor) -> Tensor:
            if id(tensor) not in places:
                kind = len(places), tensor.shape, tensor.stride(), tensor.dtype
                if kind not in self.inputs:
                    self.inputs[kind] = torch.empty_like(tensor, device=self.device)
                places[id(tensor)] = self.inputs[kind].copy_(tensor, non_blocking=True)
            return places[id(tensor)]

        return tree_map_only(Tensor, place, arguments)

    def _warm_up(self, work: Callable[[], Any]) -> Any:
        """Libraries tune themselves and make their lasting state, on the stream that records."""
        torch.cuda.synchronize(self.device)
        try:
            with torch.cuda.stream(self.stream):
                return work()
        finally:
            torch.cuda.synchronize(self.device)

    def _record(self, work: Callable[[], Any]) -> _Graph:
        earlier = next(iter(self.recorded.values()), None)
        torch.clear_autocast_cache()  # a cast from outside the graph would not last
        try:
            return self._capture(work, earlier.graph.pool() if earlier else None)
        except RuntimeError:
            # torch's random generator refuses to work until a recording has come to its end.
            self._capture(lambda: torch.ones((), device=self.device), None)
            raise
        finally:
            torch.clear_autocast_cache()

    def _capture(self, work: Callable[[], Any], pool: Any) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        # A failed recording leaves its stream current. The loader's thread goes on meanwhile.
        with (
            _without_garbage_collection(),
            torch.cuda.stream(self.stream),
            torch.cuda.graph(graph, pool, self.stream, capture_error_mode="thread_local"),
        ):
            return _Graph(graph, work())
