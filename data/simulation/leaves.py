"""Dead leaves: shapes of all sizes that cover one another, as the things in a photograph do."""

from functools import cache

import cv2
import numpy as np

from ..io.images import Array
from .photos import PHOTOS, draw_photograph

TEXTURES = 160  # for each split
SIDE = 256
_FINE = 2 * SIDE  # they are painted at twice the size, for smooth edges


@cache
def dead_leaves(split: str, number: int) -> Array:
    """(SIDE, SIDE, 3) float32 in [0, 1]. Each leaf has its own colour, shading and grain."""
    rng = np.random.default_rng([list(PHOTOS).index(split), number])
    leaf, centres, radii = _scatter(rng)
    count = len(radii)
    grey = rng.beta(1.3, rng.uniform(1.3, 2.5), (count, 1))
    colours = grey * np.exp(rng.normal(0, rng.uniform(0.05, 0.35), (count, 3)))
    slopes = rng.normal(0, rng.uniform(0, 0.3), (count, 2)) / radii[:, None]
    y, x = np.indices(leaf.shape)
    shade = slopes[leaf, 0] * (x - centres[leaf, 0]) + slopes[leaf, 1] * (y - centres[leaf, 1])
    grain = cv2.resize(draw_photograph(split, rng).mean(2), (_FINE, _FINE))
    shade += rng.uniform(-1, 1.5, count).clip(min=0)[leaf] * (grain - grain.mean())
    picture = (colours[leaf] * np.exp(shade.clip(-1, 1))[..., None]).clip(0, 1).astype(np.float32)
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _scatter(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The number of the leaf on top at each pixel, and each leaf's centre and radius."""
    smallest = 5 * 10 ** rng.random()
    count = int(0.5 * (_FINE / smallest) ** 2)
    # A density of 1 / radius³ makes the picture look alike at every scale.
    radii = (smallest / np.sqrt(1 - rng.random(count))).clip(max=_FINE / 3)
    centres = rng.uniform(0, _FINE, (count, 2))
    widths = radii * rng.uniform(0.2, 1, count) ** 2
    # Things that people make are square, and most of them stand upright.
    square = rng.random(count) < rng.random()
    upright = square & (rng.random(count) < rng.random())
    angles = np.where(upright, 90 * rng.integers(2, size=count), rng.uniform(0, 180, count))
    leaf = np.zeros((_FINE, _FINE), np.uint16)
    for k in range(1, count):
        box = (centres[k].tolist(), (2 * radii[k], 2 * widths[k]), float(angles[k]))
        if square[k]:
            cv2.fillConvexPoly(leaf, cv2.boxPoints(box).astype(np.int32), (k,))
        else:
            cv2.ellipse(leaf, box, (k,), cv2.FILLED)
    return leaf, centres, radii
