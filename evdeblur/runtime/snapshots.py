"""What calling a model can change, kept so that a trial leaves no trace."""

import random
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def has_hooks(model: nn.Module) -> bool:
    """Whether any hook would run in a call of the model, or in its backward pass."""
    if torch.nn.modules.module._has_any_global_hook():
        return True
    for module in model.modules():
        if module._forward_hooks or module._forward_pre_hooks:
            return True
        if module._backward_hooks or module._backward_pre_hooks:
            return True
    return any(p._backward_hooks or p._post_accumulate_grad_hooks for p in model.parameters())


def _containers(model: nn.Module) -> Iterator[Any]:
    """Each module's attributes, and those of them that are lists, dicts or sets."""
    for module in model.modules():
        yield vars(module)
        yield from (x for x in vars(module).values() if isinstance(x, list | dict | set))


def _members(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _same(then: Any, now: Any) -> bool:
    return then is now or (isinstance(then, int | float | str) and repr(then) == repr(now))


class Snapshot:
    """Of a model's attributes and tensors, and of the random generators."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self.device = device
        self.containers = [(container, copy(container)) for container in _containers(model)]
        members = [x for container, _ in self.containers for x in _members(container)]
        dense = [x for x in members if isinstance(x, Tensor) and x.layout == torch.strided]
        self.tensors = {x: x.detach().clone() for x in dense}
        self.python_random = random.getstate()
        self.numpy_random: Any = np.random.get_state()  # noqa: NPY002  (a model may draw from it)
        self.cpu_random = torch.get_rng_state()
        self.gpu_random = torch.cuda.get_rng_state(device) if device.type == "cuda" else None

    def restore(self) -> None:
        for container, before in self._changed_containers():
            container.clear()
            if isinstance(container, list):
                container.extend(before)
            else:
                container.update(before)
        for tensor, values in self.tensors.items():
            if not torch.equal(tensor, values):  # a broadcast constant could not be written
                tensor.detach().copy_(values)
        random.setstate(self.python_random)
        np.random.set_state(self.numpy_random)  # noqa: NPY002
        torch.set_rng_state(self.cpu_random)
        if self.gpu_random is not None:
            torch.cuda.set_rng_state(self.gpu_random, self.device)

    def attributes_changed(self) -> bool:
        """Changing a tensor in place does not count."""
        return bool(self._changed_containers())

    def host_drew_numbers(self) -> bool:
        numpy_now: Any = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate() != self.python_random
            or not all(map(np.array_equal, numpy_now, self.numpy_random))
            or not torch.equal(torch.get_rng_state(), self.cpu_random)
        )

    def _changed_containers(self) -> list[tuple[Any, Any]]:
        return [
            (container, before)
            for container, before in self.containers
            if len(container) != len(before)
            or not all(map(_same, _members(before), _members(container)))
        ]
