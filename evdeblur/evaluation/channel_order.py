"""Results whose red and blue are swapped, as mixing OpenCV's BGR with others' RGB leaves them."""

import cv2
import numpy as np

from evdeblur.data.io.images import Array, Image, to_float

SIDE = 16  # of a thumbnail, in which most blur and noise are gone
FAINT = 1 / 255  # a smaller difference between red and blue could be rounding
NEAR = 0.5  # of that difference in the truth

SWAPPED = (
    "Red and blue seem to be swapped between the result and the truth, which lowers the scores. "
    "OpenCV reads and writes BGR, and most other libraries RGB."
)


def has_swapped_colours(result: Image, truth: Image) -> bool:
    """Whether the result's red minus blue is close to the truth's blue minus red.

    That of a grey result is 0, and that of a merely poor one is not close to either.
    """
    if result.shape[2] == 1 or truth.shape[2] == 1:
        return False
    ours = _red_minus_blue(result)
    theirs = _red_minus_blue(truth)
    strength = _rms(theirs)
    return strength > FAINT and _rms(ours + theirs) < NEAR * strength


def _red_minus_blue(image: Image) -> Array:
    red = to_float(image[..., 0]).clip(0, 1)
    blue = to_float(image[..., 2]).clip(0, 1)
    return cv2.resize(red - blue, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
