"""An encoding that does some of the double integral's work (Pan et al., CVPR 2019)."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from ..io.images import Array
from ..settings import Settings
from .arrays import Events
from .voxel import Voxel

TYPICAL = 0.25  # a threshold that turns sums of polarities into log brightness, roughly


class Cumulative(Settings):
    """The polarity sum from the exposure's middle to `bins` instants, from its start to its end.

    Each of `thresholds` adds a last channel: EDI's log(sharp / blurry) at that threshold.
    """

    additive: ClassVar[bool] = True
    pixelwise: ClassVar[bool] = True

    bins: int = Field(16, ge=2, le=32)
    thresholds: tuple[float, ...] = ()

    @property
    def channels(self) -> int:
        return self.bins + len(self.thresholds)

    def __call__(self, events: Events, size: tuple[int, int]) -> Array:
        halves = Voxel(intervals=2 * (self.bins - 1), bins=1)(events, size)
        sums = np.concatenate([np.zeros((1, *size), np.float32), halves.cumsum(0)])
        return sums[::2] - sums[self.bins - 1]

    def finish(self, grid: Array) -> Array:
        ratios = [np.exp((c * grid).clip(-8, 8)) for c in self.thresholds]
        edi = [-np.log((r[1:] + r[:-1]).mean(0, keepdims=True) / 2) for r in ratios]
        return np.concatenate([TYPICAL * grid, *edi])
