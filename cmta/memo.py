"""Computes each of a clip's features once, and keeps those that a video's next clip needs."""

from collections.abc import Callable, Mapping

import torch

from .blocks import Pyramid

Frames = tuple[int, ...]
"""The frame numbers that a feature depends on, in time order."""


class Memo:
    """Pyramids, filed under the name of the step that made them and the frames they depend on."""

    def __init__(self, batched: bool) -> None:
        """If `batched`, a step's jobs run as one batch: faster, but it takes more memory."""
        self.batched = batched
        self.known: dict[tuple[str, Frames], Pyramid] = {}

    def __getitem__(self, key: tuple[str, Frames]) -> Pyramid:
        return self.known[key]

    def compute(
        self, name: str, step: Callable[..., Pyramid], jobs: Mapping[Frames, list[Pyramid]]
    ) -> None:
        """File `step(*arguments)` for each job whose result is not known yet."""
        new = [frames for frames in jobs if (name, frames) not in self.known]
        if not self.batched or len(new) < 2:
            for frames in new:
                self.known[name, frames] = step(*jobs[frames])
            return
        arguments = [
            [torch.cat(tensors) for tensors in zip(*argument, strict=True)]
            for argument in zip(*(jobs[frames] for frames in new), strict=True)
        ]
        scales = [scale.chunk(len(new)) for scale in step(*arguments)]
        for job, frames in enumerate(new):
            self.known[name, frames] = [scale[job] for scale in scales]

    def forget_before(self, frame: int) -> None:
        self.known = {key: value for key, value in self.known.items() if key[1][0] >= frame}
