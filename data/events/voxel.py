"""Voxel grids: each event's ±1, split linearly between two time bins (Zhu et al., CVPR 2019)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ..compiled import compiled
from ..io.images import Array
from ..settings import Settings
from .arrays import Events


class Voxel(Settings):
    """Equal intervals of the exposure, earliest first, of `bins` channels each.

    An interval's first and last bins sit at its two ends.
    """

    additive: ClassVar[bool] = True
    pixelwise: ClassVar[bool] = True

    intervals: int = Field(1, ge=1, le=64)
    bins: int = Field(16, ge=1, le=256)
    normalize: Literal["none", "max", "standard"] = "none"
    limit: float | None = Field(None, gt=0)  # a pixel whose magnitudes add up to more fades out

    @property
    def channels(self) -> int:
        return self.intervals * self.bins

    def __call__(self, events: Events, size: tuple[int, int]) -> Array:
        grid = np.zeros((self.channels, *size), np.float32)
        add = _add_between_pixels if events.x.dtype.kind == "f" else _add_on_pixels
        add(grid, events.t, events.x, events.y, events.p, self.intervals, self.bins)
        return self._limited(grid)

    def finish(self, grid: Array) -> Array:
        """`max` divides by the largest magnitude; `standard` standardises the non-zero cells."""
        if self.normalize == "none" or not grid.any():
            return grid
        if self.normalize == "max":
            return grid / np.abs(grid).max()
        cells = grid[grid != 0]
        return np.where(grid != 0, (grid - cells.mean()) / max(cells.std(), 1e-6), 0)

    def from_stored(self, grid: Array, reverse: bool) -> Array:
        """What `__call__` would give, from a dataset's stored grid of one interval."""
        if self.intervals != 1 or len(grid) != self.bins:
            raise ValueError(
                f"events.intervals={self.intervals} events.bins={self.bins} need {self.channels} "
                "channels in one interval"
            )
        return self._limited(np.array(-grid[::-1] if reverse else grid, np.float32))

    def _limited(self, grid: Array) -> Array:
        if self.limit is not None:
            total = np.asarray(sum(np.abs(plane) for plane in grid))
            rows, columns = np.nonzero(total > self.limit)
            grid[:, rows, columns] *= (self.limit / total[rows, columns]) ** 2
        return grid


@compiled(inline="always")
def _time_bins(t: float, intervals: int, bins: int) -> tuple[int, int, float]:
    """A time's two channels, and the later one's share."""
    place = t * intervals
    interval = min(int(place + 1e-12), intervals - 1)  # rounding must not undercut a boundary
    position = max(place - interval, 0) * (bins - 1)
    lower = min(int(position), bins - 1)
    first = interval * bins
    return first + lower, first + min(lower + 1, bins - 1), position - lower


@compiled()
def _add_on_pixels(
    grid: Array, t: Array, x: Array, y: Array, p: Array, intervals: int, bins: int
) -> None:
    _, height, width = grid.shape
    for i in range(len(t)):
        row, column = np.uint64(y[i]), np.uint64(x[i])  # negatives become huge
        if (row < np.uint64(height)) & (column < np.uint64(width)) and 0 <= t[i] <= 1:
            early, late, share = _time_bins(t[i], intervals, bins)
            grid[np.uint64(early), row, column] += p[i] * (1 - share)
            grid[np.uint64(late), row, column] += p[i] * share


@compiled(inline="always")
def splat(plane: Array, u: float, v: float, value: float) -> None:
    """Split a value over the four pixels around (u, v)."""
    height, width = plane.shape
    if -1 < u < width and -1 < v < height:  # NaN fails too
        left, top = int(u + 1) - 1, int(v + 1) - 1
        for row, row_weight in ((top, top + 1 - v), (top + 1, v - top)):
            for column, column_weight in ((left, left + 1 - u), (left + 1, u - left)):
                if 0 <= row < height and 0 <= column < width:
                    plane[np.uint64(row), np.uint64(column)] += value * row_weight * column_weight


@compiled()
def _add_between_pixels(
    grid: Array, t: Array, x: Array, y: Array, p: Array, intervals: int, bins: int
) -> None:
    for i in range(len(t)):
        if 0 <= t[i] <= 1:
            early, late, share = _time_bins(t[i], intervals, bins)
            splat(grid[early], x[i], y[i], p[i] * (1 - share))
            splat(grid[late], x[i], y[i], p[i] * share)
