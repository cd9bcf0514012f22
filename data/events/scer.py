"""EFNet's symmetric cumulative event representation, with its mask (Sun et al., ECCV 2022)."""

from typing import ClassVar

import cv2
import numpy as np

from ..io.images import Array
from ..settings import Settings
from .arrays import Events
from .voxel import Voxel


class Scer(Settings):
    """Channels 0 to 5 sum the polarities from the exposure's middle to 0, 1, 2, 4, 5 and 6 sixths.

    The sums that run backwards are negated. Channel 6 marks the pixels that have events.
    """

    additive: ClassVar[bool] = True
    pixelwise: ClassVar[bool] = True
    whole_frame: ClassVar[bool] = True  # a crop is normalised as its frame is
    channels: ClassVar[int] = 7

    def __call__(self, events: Events, size: tuple[int, int]) -> Array:
        sixths = Voxel(intervals=6, bins=1)(events, size)
        return np.concatenate([-sixths[2::-1].cumsum(0)[::-1], sixths[3:].cumsum(0)])

    def finish(self, grid: Array) -> Array:
        """Divides by the largest magnitude, and adds the mask unless a stored one is there."""
        sums, mask = grid[:6], grid[6:]
        if not len(mask):
            touched = np.array((np.abs(sums) > 1e-4).any(0), np.uint8)
            mask = cv2.morphologyEx(touched, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))[None]
        return np.concatenate([sums / (np.abs(sums).max() or 1), mask], dtype=np.float32)

    def from_stored(self, grid: Array, reverse: bool) -> Array:
        return grid[[5, 4, 3, 2, 1, 0, 6]] if reverse else grid
