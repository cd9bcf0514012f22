"""Running one module, with shared weights, on several time steps, and on each only once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from .blocks import Pyramid

Arguments = tuple[Any, ...]
"""Tensors or pyramids."""

Key = tuple[Any, ...]
"""The numbers of the frames that a result depends on: one for ℱ, two for ε, three for ℱ̂."""


class Steps:
    """Keeps each result under its key. A short clip repeats frames, and a video's clips overlap.

    With `batch`, the steps of one call run as one batch: faster, but it takes more memory.
    """

    def __init__(self, batch: bool) -> None:
        self.batch = batch
        self.known: dict[Key, Any] = {}

    def forget_before(self, frame: int) -> None:
        self.known = {key: result for key, result in self.known.items() if key[0] >= frame}

    def each(
        self, step: Callable[..., Pyramid], keys: Sequence[Key], jobs: Iterable[Arguments]
    ) -> list[Pyramid]:
        """`[step(*job) for job in jobs]`, given a key for each job."""
        new = {key: job for key, job in zip(keys, jobs, strict=True) if key not in self.known}
        if self.batch and len(new) > 1:
            scales = [scale.chunk(len(new)) for scale in step(*_batched(list(new.values())))]
            self.known |= {key: [scale[k] for scale in scales] for k, key in enumerate(new)}
        else:
            self.known |= {key: step(*job) for key, job in new.items()}
        return [self.known[key] for key in keys]


def _batched(alike: Sequence[Any]) -> Any:
    """Tensors, or equally nested lists of them, joined along the batch axis."""
    if isinstance(alike[0], torch.Tensor):
        return torch.cat(list(alike))
    return [_batched(parts) for parts in zip(*alike, strict=True)]
