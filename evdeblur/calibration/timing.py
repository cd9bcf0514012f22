"""The last few hundredths of an exposure in the clock, from more frames than the search reads.

Three hundredths cost a decibel. Here events count as small steps of log brightness: a threshold
that is measured on real events comes out too high, and would draw the delay along with it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evdeblur.data.io.images import Array

from .choosing import Choice
from .estimator import Search
from .evidence import Evidence, Fit, explained, information

FRAMES = 8
DELAYS = np.linspace(-0.09, 0.09, 7)  # in exposures
MOST_ERROR = 0.007  # with more, the search's own delay is the better one
# Aligned simulated rigs seem late or early by up to the first of these, beyond the doubt.
BIAS, SURE = 0.0125, 0.0165
MOST_DOUBT = 0.025  # so a delay that is measured at over 4% is applied in full


class Timing(NamedTuple):
    delay: float  # in exposures, counted as the choice's is
    share: float  # how much of it to apply where the clock may as well be right as given


def time_closely(search: Search, choice: Choice) -> Timing | None:
    """None unless four or more frames show a best delay near the choice's."""
    if not search.recording.has_exposure_lengths:
        return None
    evidence = search.on_clock(choice.clock, FRAMES)
    if evidence is None or evidence.cut:
        return None
    indices = [sample.index for sample in evidence.samples if sample.between]
    if len(indices) < 4:
        return None
    fit = Fit(choice.fit.matrix, contrast=math.copysign(0.05, choice.fit.contrast))
    curves = np.array([_curve(evidence, fit, index) for index in indices])
    total = curves.sum(0)
    if total.argmax() in (0, len(DELAYS) - 1):
        return None
    without_each = [_peak(total - curve) for curve in curves]
    error = float(np.std(without_each)) * math.sqrt(len(curves) - 1)  # the jackknife's
    delay = choice.fit.delay + _peak(total)
    return Timing(delay if error <= MOST_ERROR else choice.fit.delay, _share_of(delay, error))


def _share_of(delay: float, error: float) -> float:
    """It rises steadily: at a step, two savings of one recording could give different pictures."""
    return float(np.interp(abs(delay) - min(2 * error, MOST_DOUBT), [BIAS, SURE], [0, 1]))


def _curve(evidence: Evidence, fit: Fit, index: int) -> list[float]:
    """One frame's score at each of `DELAYS`."""
    comparison = evidence.only(lambda sample: sample.index == index).comparison(fit)
    basis = comparison.of_frames(fit)
    pictures = (comparison.of_events(replace(fit, delay=delay)) for delay in DELAYS)
    return [information(explained(picture, basis)) for picture in pictures]


def _peak(scores: Array) -> float:
    """The top of a parabola through the best delay and its two neighbours."""
    k = int(np.clip(scores.argmax(), 1, len(scores) - 2))
    before, top, after = scores[k - 1 : k + 2]
    offset = (after - before) / max(2 * (2 * top - before - after), 1e-12)
    return float(DELAYS[k] + (DELAYS[1] - DELAYS[0]) * np.clip(offset, -1, 1))
