"""`torch.compile`, tried before a step depends on it."""

import os
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal

import torch
from torch import Tensor, nn

from evdeblur.data.errors import UserError
from evdeblur.runtime.devices import is_out_of_memory
from evdeblur.runtime.ranks import World

Wish = bool | Literal["auto", "graphs"]


def can_compile(device: torch.device) -> bool:
    """Whether it is worth trying: on a GPU, with Triton, Volta or newer and a C compiler."""
    return (
        device.type == "cuda"
        and torch.cuda.get_device_capability(device)[0] >= 7
        and find_spec("triton") is not None
        and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    )


class Compiler:
    """Calls the model, compiled for as long as that works. Only under `auto` may it not."""

    def __init__(self, model: nn.Module, wish: Wish, world: World) -> None:
        self.model, self.wish, self.world = model, wish, world
        self.compiled = torch.compile(model.__call__, dynamic=False) if wish else None
        self.tried: set[tuple[int, ...]] = set()

    def __call__(self, frames: Tensor, events: Tensor) -> Any:
        return (self.compiled or self.model)(frames, events)

    def prepare(self, shape: tuple[int, ...], loss: Callable[[], Tensor]) -> None:
        """Compile both passes for frames of a new `shape`, and leave no trace on the model.

        A failure inside a step would leave the other ranks waiting for this one's gradients.
        """
        if self.compiled is None or shape in self.tried:
            return
        self.tried.add(shape)
        self.world.say(
            f"Compiling for frames of {shape}. That takes minutes; train.compile=false skips it."
        )
        problem = next(filter(None, self.world.gather(self._try(loss))), None)
        if problem is None:
            return
        if "Python.h" in problem or "CalledProcessError" in problem:
            problem += " Triton needs a C compiler and Python's headers (python3-dev)."
        if self.wish != "auto":
            raise UserError(f"Compiling failed: {problem} Set train.compile=auto or false.")
        self.world.say(f"Compiling failed, so training goes on without it: {problem}")
        self.compiled = None

    def _try(self, loss: Callable[[], Tensor]) -> str | None:
        device = self.world.device
        buffers = [buffer.clone() for buffer in self.model.buffers()]
        learning = [p for p in self.model.parameters() if p.requires_grad]
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.autograd.grad(loss(), learning, allow_unused=True)
        except Exception as error:  # a fault of the model's own comes again when it runs eagerly
            if self.wish != "auto" and (isinstance(error, UserError) or is_out_of_memory(error)):
                raise
            said = " ".join(str(error).split("\n\nSet TORCH")[0].split())
            return f"{type(error).__name__}: {said[:400].rstrip('.')}."
        finally:
            with torch.no_grad():
                for buffer, before in zip(self.model.buffers(), buffers, strict=True):
                    buffer.copy_(before)
        return None
