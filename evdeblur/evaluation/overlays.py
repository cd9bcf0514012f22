"""Events drawn over their frame, to judge a fit by eye."""

from dataclasses import replace

import numpy as np

from evdeblur.calibration.frames import Frames
from evdeblur.data.corrections import applied_to, correct
from evdeblur.data.io.drawing import captioned, draw_events, grid_of
from evdeblur.data.io.images import Image, quantise, to_rgb
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.inputs import polarity_sum


def overlay(recording: Recording, index: int, caption: str) -> Image:
    if recording.events is not None and recording.rectify is None:  # leaves out what lies outside
        view = np.eye(3) if recording.homography is None else recording.homography
        recording = replace(recording, homography=view, sensor=None)
    frame = quantise(to_rgb(recording.frame(index)))
    return captioned(draw_events(polarity_sum(recording, index), frame), caption)


def beside_its_frame(recording: Recording, index: int) -> Image:
    frame = captioned(quantise(to_rgb(recording.frame(index))), recording.names[index])
    return grid_of([frame, overlay(recording, index, "red: brighter, blue: darker")], 2)


def before_and_after(before: Recording, after: Recording) -> Image:
    (index,) = Frames(after).choose(range(len(after)), 1)
    if not before.has_exposure_lengths:
        length = applied_to(after).calibration.exposure
        before = correct(before, applied_to(before).calibration.but(exposure=length))
    panels = {"before": before, "after (red: brighter, blue: darker)": after}
    return grid_of([overlay(recording, index, caption) for caption, recording in panels.items()], 2)
