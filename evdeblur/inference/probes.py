"""What a model costs, counted by running it."""

import weakref
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from evdeblur.models.building import Traits

SIDE = 64


class _LiveBytes(TorchDispatchMode):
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


def _run(model: nn.Module, channels: int, device: torch.device) -> None:
    shape = (1, Traits.of(model).clip_length)
    with torch.no_grad():
        model(*(torch.zeros(*shape, c, SIDE, SIDE, device=device) for c in (3, channels)))


def bytes_per_pixel(model: nn.Module, channels: int, device: torch.device) -> float:
    """The peak memory of one float32 forward pass, inputs included."""
    with _LiveBytes([*model.parameters(), *model.buffers()]) as live:
        _run(model, channels, device)
    return live.peak / SIDE**2


def count_flops(
    model: nn.Module, channels: int, size: tuple[int, int], device: torch.device
) -> int:
    """Two for each multiply-add of the convolutions and matrix products of one clip.

    They are counted on a small input and scaled by the number of pixels.
    """
    with FlopCounterMode(display=False) as counter:
        _run(model, channels, device)
    return round(counter.get_total_flops() * size[0] * size[1] / SIDE**2)
