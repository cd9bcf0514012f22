"""The polarity and the contrast threshold, once events and frames are aligned."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from evdeblur.data.io.images import Array

from .evidence import Evidence, Fit, dot
from .paths import Paths, best_contrast

PATH_BIAS = 0.85  # in simulation, thresholds from within a frame come out this much lower


class Contrast(NamedTuple):
    flipped: bool | None  # None where the data does not show the polarity
    threshold: float | None

    def onto(self, fit: Fit) -> Fit:
        return replace(fit, contrast=(self.threshold or 0.15) * (-1 if self.flipped else 1))


def find_contrast(evidence: Evidence, fit: Fit, exact: bool = False) -> Contrast:
    pairs = evidence.only(lambda sample: sample.between)
    if pairs.samples and (rough := _slope(pairs, fit)):
        slope = _slope(pairs, replace(fit, contrast=rough)) or rough
        return Contrast(slope < 0, round(abs(slope), 3))
    if not pairs.samples and not fit.disparities and exact:
        contrast, clear = best_contrast(Paths.like(evidence, abs(fit.delay)), fit)
        if clear:
            return Contrast(contrast < 0, round(abs(contrast) / PATH_BIAS, 3))
    sharpens = _sharpening(evidence.only(lambda sample: not sample.between), fit)
    return Contrast(
        sharpens < 0 if abs(sharpens) > clear_level(evidence.recording.size) else None, None
    )


def _slope(pairs: Evidence, fit: Fit) -> float | None:
    """By how much the frames change for each event, where the two agree well."""
    comparison = pairs.comparison(fit, 2 if min(pairs.size) >= 48 else 1)
    y = comparison.blocks(pairs.of_events(fit))
    x = comparison.blocks([planes[0] for planes in pairs.of_frames(fit)])
    xy, xx, yy = dot(x, y), dot(x, x), dot(y, y)
    good = xy**2 > 0.5 * xx * yy
    if good.sum() < 2 or abs(xy[good].sum()) < 0.6 * abs(xy[good]).sum():
        return None
    return float(np.sign(xy[good].sum()) * np.clip(abs(xy[good].sum()) / yy[good].sum(), 0.02, 2))


def _sharpening(singles: Evidence, fit: Fit) -> float:
    mask, levels = singles.mask(fit.matrix), singles.levels(replace(fit, contrast=0.01))
    logs = singles.logs(fit)
    each = [
        sharpening_agreement(now.middle - now.shown, log, singles.stride, mask)
        for (now,), log in zip(levels, logs, strict=True)
    ]
    return float(np.mean(each))


def sharpening_agreement(added: Array, log: Array, stride: int = 1, mask: Array | int = 1) -> float:
    """What deblurring adds to a frame's logarithm strengthens the frame's own detail.

    So the two correlate, and with flipped polarity they correlate negatively. Only fairly coarse
    detail counts: blur inverts the contrast of what is finer than its own length.
    """
    fine = max(3 / stride, 1)
    a, b = (
        mask * (cv2.GaussianBlur(x, (0, 0), fine) - cv2.GaussianBlur(x, (0, 0), 4 * fine))
        for x in (added, log)
    )
    return float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))


def clear_level(size: tuple[int, int]) -> float:
    """A correlation below this says nothing. Small frames correlate more by chance."""
    return max(0.1, 16 / np.sqrt(size[0] * size[1]))
