"""A grid's non-zero cells by tile, so that a crop reads only its own."""

import numpy as np

from ..compiled import compiled
from ..events.views import Flips, Window
from ..io.images import Array

TILE = 16  # pixels a side, so that one byte holds a cell's place in its tile


def pack(grid: Array) -> dict[str, Array]:
    """(C, H, W) float32 -> the cells' "values" and "places", and where each tile's begin and end.

    "bounds" is (tile rows, tile columns, C + 1): a tile's channels follow one another.
    """
    count, (rows, columns) = np.count_nonzero(grid), (-(-side // TILE) for side in grid.shape[1:])
    values, places = np.empty(count + 1, np.float32), np.empty(count + 1, np.uint8)
    bounds = np.empty((rows, columns, len(grid) + 1), np.int64)
    _pack(grid, values, places, bounds)
    return {"values": values[:count], "places": places[:count], "bounds": bounds}


def unpack(values: Array, places: Array, bounds: Array, window: Window, flips: Flips) -> Array:
    """(C, h, w): that window of the grid, mirrored in space."""
    grid = np.empty((bounds.shape[2] - 1, *flips.size(window.size)), np.float32)
    x, y = flips.points(np.array([0, 0, 1]), np.array([0, 1, 0]), window.size)
    corner, below, beside = (y * grid.shape[2] + x).tolist()
    steps = corner, below - corner, beside - corner
    _unpack(values, places, bounds, *window, *steps, grid.reshape(len(grid), -1))
    return grid


@compiled()
def _pack(grid: Array, values: Array, places: Array, bounds: Array) -> None:
    k = 0
    for row, column in np.ndindex(bounds.shape[:2]):
        for channel in range(len(grid)):
            bounds[row, column, channel] = k
            tile = grid[channel, row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
            for y in range(tile.shape[0]):
                for x in range(tile.shape[1]):
                    values[k], places[k] = tile[y, x], y * TILE + x
                    k += tile[y, x] != 0  # without a branch, which would be mispredicted
        bounds[row, column, -1] = k


@compiled()
def _unpack(
    values: Array, places: Array, bounds: Array, top: int, left: int, height: int, width: int,
    corner: int, down: int, right: int, planes: Array,
) -> None:  # fmt: skip
    """The window's pixel (y, x) goes to `corner + y * down + x * right` in each flat plane."""
    for channel, plane in enumerate(planes):
        plane[:] = 0
        for row in range(top // TILE, (top + height - 1) // TILE + 1):
            for column in range(left // TILE, (left + width - 1) // TILE + 1):
                first, last = bounds[row, column, channel], bounds[row, column, channel + 1]
                for k in range(np.uint64(first), np.uint64(last)):
                    y = row * TILE - top + places[k] // TILE
                    x = column * TILE - left + places[k] % TILE
                    if (np.uint64(y) < np.uint64(height)) & (np.uint64(x) < np.uint64(width)):
                        plane[np.uint64(corner + y * down + x * right)] = values[k]
