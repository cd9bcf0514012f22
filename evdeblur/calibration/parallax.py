"""Recognising a stereo pair: each block then fits at a shift of its own, along one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from evdeblur.data.io.images import Array
from evdeblur.data.sampling.geometry import shift

from .evidence import Comparison, Evidence, Fit, dot, information

STEPS = 48  # shifts to the right that are tried; a third as many go to the left
# The best of many shifts explains much by chance, which leaves a true pair less to stand out by.
LENIENCE = 0.7


@dataclass(frozen=True)
class Parallax:
    fit: Fit  # with its disparities
    score: float
    agreement: float
    low: float  # the range in which most of the disparities lie
    high: float
    usual: float  # the one disparity that fits best


class Volume:
    """The frames' side of a comparison at each of many shifts."""

    def __init__(self, comparison: Comparison, fit: Fit, shifts: Array, axis: int = 0) -> None:
        self.comparison, self.shifts = comparison, shifts
        views = [shift(*((0, d) if axis else (d, 0))) @ fit.matrix for d in shifts]
        bases = [comparison.of_frames(replace(fit, matrix=view)) for view in views]
        self.bases: Array = np.array(bases).transpose(2, 0, 1, 3)  # (blocks, shifts, 2, pixels)

    def explained(self, y: Array) -> Array:
        """(blocks, shifts)."""
        flat = self.bases.reshape(len(y), -1, y.shape[1])
        return ((flat @ y[:, :, None]).reshape(len(y), -1, 2) ** 2).sum(2)

    def score(self, y: Array) -> float:
        return information(self.explained(y).max(1))


def disparities_to_try(evidence: Evidence) -> Array:
    step = max(1, min(evidence.recording.size[1] / 3, 96) / STEPS)
    return np.arange(-STEPS // 3, STEPS + 1) * step


def find_parallax(evidence: Evidence, fit: Fit, delays: Sequence[float]) -> Parallax:
    """The fit of a rectified pair, at the first of `delays` unless another is clearly better."""
    comparison, shifts = evidence.comparison(fit), disparities_to_try(evidence)
    volume = Volume(comparison, fit, shifts)

    def score(delay: float) -> float:
        return volume.score(comparison.of_events(replace(fit, delay=delay)))

    best = max(delays, key=score)
    if len(delays) > 1:
        best = max(best + np.linspace(-0.15, 0.15, 11), key=score)
    fit = replace(fit, delay=float(best) if score(best) > 1.03 * score(delays[0]) else delays[0])
    y = comparison.of_events(fit)
    r2 = volume.explained(y)
    chance = Volume(comparison, comparison.scrambled(fit), shifts).explained(y)
    agreement = (
        comparison.agreement(fit, *(x.max(1, keepdims=True) for x in (r2, chance))) ** LENIENCE
    )

    # Along a straight edge every shift fits, so a block also heeds the others of its frame.
    by_sample = r2.reshape(len(evidence.samples), *comparison.grid, -1)
    maps, sure = {}, []
    for index in {sample.index for sample in evidence.samples}:
        own = sum(r for r, s in zip(by_sample, evidence.samples, strict=True) if s.index == index)
        own = np.asarray(own) + 0.3 * np.mean(own, axis=(0, 1))
        found = shifts[own.argmax(2)].astype(np.float32)
        maps[index] = cv2.resize(found, evidence.size[::-1], interpolation=cv2.INTER_NEAREST)
        clearness = own.max(2) - np.median(own, 2)
        sure += found[clearness >= np.percentile(clearness, 60)].tolist()
    low, high = np.percentile(sure, [15, 85])
    return Parallax(
        replace(fit, disparities=maps),
        information(r2.max(1)),
        agreement,
        low,
        high,
        shifts[r2.sum(0).argmax()],
    )


def along_columns(evidence: Evidence, fit: Fit) -> float:
    """The score if each block could move up or down instead, which gains only by chance."""
    comparison = evidence.comparison(fit)
    return Volume(comparison, fit, disparities_to_try(evidence), 1).score(comparison.of_events(fit))


def local_scores(evidence: Evidence, fit: Fit) -> tuple[float, float, float]:
    """The score if each block could move along x, and along y; and how far they would, in px."""
    comparison, shifts = evidence.comparison(fit), np.arange(-8, 9) * evidence.stride
    y = comparison.of_events(fit)
    r2 = [Volume(comparison, fit, shifts, axis).explained(y) for axis in (0, 1)]
    scores = [information(found.max(1)) for found in r2]
    better = r2[int(np.argmax(scores))]
    helped = better.max(1) > 1.3 * better[:, len(shifts) // 2] + 0.1
    weight = dot(y, y)[:, 0] * better.max(1)
    far = (weight * helped * abs(shifts[better.argmax(1)]).clip(max=4 * evidence.stride)).sum()
    return scores[0], scores[1], float(far / (weight.sum() + 1e-9))
