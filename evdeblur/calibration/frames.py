"""The few frames that a calibration looks at."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from evdeblur.data.events.views import Window
from evdeblur.data.io.images import Array, to_grey
from evdeblur.data.recording import Recording

DARK = 0.02  # added before the logarithm, so that noise in the dark does not pass for change
STILL = 0.03  # the `motion` below which two frames count as the same
MOSAIC = 0.012  # of the brightness: a 2x2 pattern this strong is no part of a scene
CANDIDATES = 16  # places at which frames are read, however long the recording


class Frames:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.count = recording, len(recording)
        self.log = cache(lambda k: _smooth_log(recording.frame(k)))
        log = self.log
        self.change = cache(lambda k: log(k + 1) - log(k))
        self.gradients = cache(lambda k: [_gradient(log(k), axis) for axis in (1, 0)])

    def motion(self, index: int) -> float:
        """How much a frame differs from the next, beyond noise and a change of gain."""
        return motion_between(self.log(index), self.log(index + 1))

    def motion_in(self, index: int, tiles: Sequence[Window]) -> list[float]:
        """Likewise in parts of it. Of a lone frame, only the events can tell."""
        if self.count > 1:
            a, b = (self.log(min(index, self.count - 2) + k) for k in (0, 1))
            return [motion_between(tile.cut(a), tile.cut(b)) for tile in tiles]
        source, (height, width) = self.recording.events, self.recording.size
        if source is None or not len(events := source.between(*self.recording.exposures[0])):
            return [1] * len(tiles)
        x, y = (
            events.x * (width / (events.x.max() + 1.0)),
            events.y * (height / (events.y.max() + 1.0)),
        )
        counts = np.histogram2d(y, x, (height, width), ((0, height), (0, width)))[0]
        return [tile.cut(counts).sum() ** 0.5 for tile in tiles]

    def choose(self, usable: range, count: int) -> list[int]:
        """`count` frames spread over `usable`, each the liveliest of its stretch."""
        places = np.unique(np.linspace(usable[0], usable[-1], CANDIDATES).round().astype(int))
        if len(places) <= count:
            return places.tolist()
        stretches = np.array_split(places, count)
        return [
            max(s.tolist(), key=lambda k: self.motion(min(k, self.count - 2))) for s in stretches
        ]


def motion_between(a: Array, b: Array) -> float:
    """The standard deviation of the change in log brightness, over cells of several pixels."""
    cell = max(max(a.shape) // 100, 3)
    size = [max(side // cell, 1) for side in a.shape[::-1]]
    return float(cv2.resize(b - a, size, interpolation=cv2.INTER_AREA).std())


def _smooth_log(frame: Array) -> Array:
    return cv2.GaussianBlur(np.log(to_grey(frame).clip(0) + np.float32(DARK)), (5, 5), 0.7)


def _gradient(image: Array, axis: int) -> Array:
    return cv2.Sobel(image, -1, axis, 1 - axis, ksize=1, scale=0.5)


def is_still(recording: Recording) -> bool:
    """Whether there are several frames, and all stay the same when averaged over small blocks."""
    blocks = [max(side // 4, 1) for side in recording.size[::-1]]
    small = (
        cv2.resize(to_grey(recording.frame(k)), blocks, interpolation=cv2.INTER_AREA)
        for k in range(len(recording))
    )
    first = next(small)
    return len(recording) > 1 and all(np.abs(view - first).max() <= 0.02 for view in small)


def is_mosaic(frame: Array) -> bool:
    """Whether a grey frame is a colour filter's raw 2x2 pattern: in most blocks, the four pixels
    of a cell differ in a way that no slope or bend of the brightness explains."""
    if min(frame.shape[:2]) < 32 or (frame != frame[..., :1]).any():
        return False
    grey, wave, smooth = to_grey(frame), np.array([1, -4, 6, -4, 1]) / 16, np.array([1, 2, 1]) / 4
    rows, columns = (1 - 2 * (np.arange(side, dtype="f4") % 2) for side in grey.shape)
    blocks = [side // 16 for side in grey.shape[::-1]]
    waves = (
        (wave, smooth, columns),
        (smooth, wave, rows[:, None]),
        (wave, wave, rows[:, None] * columns),
    )
    planes = [grey, *(cv2.sepFilter2D(grey, -1, x, y) * sign for x, y, sign in waves)]
    mean, *found = (cv2.resize(plane, blocks, interpolation=cv2.INTER_AREA) for plane in planes)
    return bool(np.median(np.linalg.norm(found, axis=0) / (mean + 0.05)) > MOSAIC)
