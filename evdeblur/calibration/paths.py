"""Exact evidence from within a frame, for recordings that have none between frames.

Where motion curves or changes speed, comparing an exposure's two ends errs by up to a sixth of the
blur's length. So the exposure is cut into parts, each with a motion of its own: the change across a
part is a mix of the gradients of that part's sharp frame, which the double integral gives.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import ClassVar

import cv2
import numpy as np

from evdeblur.data.corrections import SHARE_BEFORE, applied_to
from evdeblur.data.io.images import Array

from .evidence import Evidence, Fit, Sample

PARTS = 4


@dataclass(frozen=True)
class Paths(Evidence):
    side: ClassVar[int] = 320  # the events' gradients need finer sampling
    coupled: ClassVar[bool] = True

    known: dict[tuple[float, ...], list[tuple[Array, Array]]] = field(
        default_factory=dict, init=False
    )

    @classmethod
    def like(cls, evidence: Evidence, reach: float) -> "Paths":
        indices = sorted({sample.index for sample in evidence.samples})
        chosen = list(dict.fromkeys([indices[0], indices[-1]]))  # each costs several times as much
        return cls(evidence.recording, evidence.frames, evidence.sensor, evidence.cut).read(
            chosen, reach
        )

    def _read(self, index: int, reach: float) -> list[Sample]:
        return super()._read(index, reach)[:1] * PARTS

    def _parts(self, fit: Fit) -> list[tuple[Array, Array]]:
        """Each part's change, and what turns the blurry frame's logarithm into that part's."""
        if (key := (fit.delay, fit.length, fit.contrast)) not in self.known:
            before = fit.length * SHARE_BEFORE[applied_to(self.recording).calibration.timestamp]
            parts = []
            for sample in self.samples[::PARTS]:
                (start, end), over = sample.windows[0], sample.traces.over
                cuts = np.linspace(start, end + fit.length, PARTS + 1) + fit.delay - before
                shown = over(cuts[0], cuts[-1], fit.contrast).shown
                for levels in (over(a, b, fit.contrast) for a, b in pairwise(cuts)):
                    parts.append(
                        (
                            levels.end - levels.start,
                            np.float32(fit.contrast) * (levels.shown - shown),
                        )
                    )
            self.known.clear()
            self.known[key] = parts
        return self.known[key]

    def of_events(self, fit: Fit) -> list[Array]:
        return [change for change, _ in self._parts(fit)]

    def of_frames(self, fit: Fit) -> list[list[Array]]:
        logs = replace(self, samples=self.samples[::PARTS]).logs(fit)
        sharp = (logs[k // PARTS] + added for k, (_, added) in enumerate(self._parts(fit)))
        return [[cv2.Sobel(log, -1, x, 1 - x, ksize=1) for x in (1, 0)] for log in sharp]


def best_contrast(paths: Paths, fit: Fit) -> tuple[float, bool]:
    """The signed threshold under which the parts agree best, and whether its sign is clear."""
    comparison = paths.comparison(fit)

    def score(contrast: float) -> float:
        return comparison.score(replace(fit, contrast=contrast))

    sign = 1 if score(0.15) >= score(-0.15) else -1
    best = float(max(sign * np.geomspace(0.06, 0.8, 12), key=score))
    return best, score(best) > 1.2 * score(-best)
