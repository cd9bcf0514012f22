"""Watching a model run, and the memory that it needs."""

import weakref
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from evdeblur.models.building import Traits

SIDE = 64


class Watcher(TorchDispatchMode):
    """Sees each operator that runs while it is on."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch loads its compiler, which takes a second


class _LiveBytes(Watcher):
    """Follows the total size of the tensors that were made while it was on and are still alive."""

    def __init__(self, known: list[Tensor]) -> None:
        super().__init__()
        self.now = self.peak = 0
        self.seen = weakref.WeakSet(tensor.untyped_storage() for tensor in known)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for storage in (t.untyped_storage() for t in tree_leaves(result) if isinstance(t, Tensor)):
            if storage not in self.seen:
                self.seen.add(storage)
                self._change(storage.nbytes())
                weakref.finalize(storage, self._change, -storage.nbytes())
        return result

    def _change(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


def bytes_per_pixel(model: nn.Module, channels: int, device: torch.device) -> float:
    """The peak memory of one float32 forward pass, inputs included."""
    shape = (1, Traits.of(model).clip_length)
    with _LiveBytes([*model.parameters(), *model.buffers()]) as live, torch.no_grad():
        model(*(torch.zeros(*shape, c, SIDE, SIDE, device=device) for c in (3, channels)))
    return live.peak / SIDE**2
