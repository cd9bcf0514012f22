"""The few frames that a calibration looks at."""

from functools import cache

import cv2
import numpy as np

from evdeblur.data.io.images import Array, to_grey
from evdeblur.data.recording import Recording

DARK = 0.02  # added before the logarithm, so that noise in the dark does not pass for change
CANDIDATES = 16  # places at which frames are read, however long the recording


class Frames:
    def __init__(self, recording: Recording) -> None:
        self.count = len(recording)
        self.log = cache(lambda k: _smooth_log(recording.frame(k)))
        log = self.log
        self.change = cache(lambda k: log(k + 1) - log(k))
        self.gradients = cache(lambda k: [_gradient(log(k), axis) for axis in (1, 0)])

    def motion(self, index: int) -> float:
        """How much a frame differs from the next, beyond noise and a change of gain."""
        return motion_between(self.log(index), self.log(index + 1))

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
