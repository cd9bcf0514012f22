import numpy as np
from torch import nn

import evdeblur


class Counts:
    """For each part of the exposure, the darker events and the brighter ones."""

    def __init__(self, parts):
        self.parts = parts
        self.channels = 2 * parts

    def __call__(self, events, size):
        grid = np.zeros((self.channels, *size), np.float32)
        part = np.minimum((events.t * self.parts).astype(int), self.parts - 1)
        np.add.at(grid, (2 * part + (events.p > 0), events.y, events.x), 1)
        return grid


class Edges(nn.Module):
    def forward(self, out, batch):
        error = out["frames"] - batch["sharp"]
        return error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()


def worst(result, truth):
    return (result - truth).abs().max()


worst.higher_is_better = False


def load(root, split, pattern):
    return [evdeblur.open_recording(path) for path in sorted((root / split).glob(pattern))]
