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
    upright = flips.inverse().image(grid.transpose(1, 2, 0)).transpose(2, 0, 1)
    _unpack(values, places, bounds, window.top, window.left, upright)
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
def _unpack(values: Array, places: Array, bounds: Array, top: int, left: int, grid: Array) -> None:
    channels, height, width = grid.shape
    cells = np.empty(TILE * TILE, np.float32)
    for channel in range(channels):
        for row in range(top // TILE, (top + height - 1) // TILE + 1):
            for column in range(left // TILE, (left + width - 1) // TILE + 1):
                cells[:] = 0
                for k in range(bounds[row, column, channel], bounds[row, column, channel + 1]):
                    cells[places[np.uint64(k)]] = values[np.uint64(k)]
                v, u = row * TILE - top, column * TILE - left
                for y in range(max(-v, 0), min(height - v, TILE)):
                    for x in range(max(-u, 0), min(width - u, TILE)):
                        cell = cells[np.uint64(y * TILE + x)]
                        grid[np.uint64(channel), np.uint64(v + y), np.uint64(u + x)] = cell
