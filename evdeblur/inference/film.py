"""before-after.mp4, in VP9: OpenCV's wheels can write that, and browsers and notebooks play it."""

import math
from pathlib import Path

import cv2
import numpy as np

from evdeblur.data.corrections import uncorrected
from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Image, quantise, to_rgb
from evdeblur.data.recording import Recording


def frame_rate(recording: Recording) -> float:
    """Where the unit of time is unknown, it is the one that gives 1 to 1000 frames a second."""
    starts = [start for start, _ in uncorrected(recording).exposures]
    if len(starts) < 2 or not (period := float(np.median(np.diff(starts)))):
        return 1
    seconds = period * (recording.seconds or 1)
    if recording.seconds and 1e-3 <= seconds <= 10:
        return 1 / seconds
    return 1000 ** math.ceil(math.log(period, 1000) - 1e-9) / period


class Film:
    """It takes its name only once it has been read back whole."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.fps, self.count = path, fps, 0
        self.partial = path.with_name(f".partial-{path.name}").absolute()
        self.writer: cv2.VideoWriter | None = None

    def add(self, *panels: Image) -> None:
        row = np.hstack([quantise(to_rgb(panel)) for panel in panels])
        even = np.pad(row, ((0, len(row) % 2), (0, 0), (0, 0)), "edge")
        if self.writer is None:
            size = even.shape[1], even.shape[0]
            self.writer = cv2.VideoWriter(
                str(self.partial), cv2.VideoWriter.fourcc(*"vp09"), self.fps, size
            )
            if not self.writer.isOpened():
                raise UserError(
                    f"OpenCV cannot write {self.path} in VP9 at {size[0]}x{size[1]}. Leave out "
                    "--video."
                )
        self.writer.write(np.ascontiguousarray(even[..., ::-1]))
        self.count += 1

    def finish(self) -> None:
        assert self.writer is not None
        self.writer.release()
        video, count = cv2.VideoCapture(str(self.partial)), 0  # OpenCV reports no failed write
        while video.grab():
            count += 1
        video.release()
        if count != self.count:
            raise UserError(
                f"Cannot write {self.path}: {count} of {self.count} frames arrived. Is the disk "
                "full?"
            )
        self.partial.replace(self.path)

    def close(self) -> None:
        if self.writer is not None:
            self.writer.release()
        self.partial.unlink(missing_ok=True)
