"""Of the fits that explain a recording about equally well, the one that changes least.

In steady motion a delay looks much like a shift, and a homography can absorb a little of any
error. So a correction is made only where the evidence clearly asks for it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from evdeblur.data.corrections import applied_to
from evdeblur.data.io.images import Array
from evdeblur.data.recording import period_of
from evdeblur.data.sampling.geometry import shift

from . import views
from .clocks import Clock
from .estimator import Found, Search, clock_of, free_times
from .evidence import Evidence, Fit
from .paths import Paths
from .refining import AFFINE, HOMOGRAPHY, SHIFT, Entries, refine

LEAST_DELAY = 0.02  # of an exposure; estimates scatter by about half of this
LEAST_SHIFT = 0.4  # sensor pixels, likewise
LEAST_GAIN = 5.0  # in the score summed over all blocks; less may be chance
# A correction must raise the score by more than it does on aligned recordings.
SLACK = 0.004
FAR_SLACK = 0.1  # to a single frame, much the same motion at another time looks as good
WHOLE_SLACK = 0.015
VIEW_SLACK = {SHIFT: 0.02, AFFINE: 0.03, HOMOGRAPHY: 0.03}


@dataclass(frozen=True)
class Choice:
    clock: Clock
    fit: Fit
    score: float


class Chooser:
    def __init__(self, search: Search, found: Found) -> None:
        now, timed = applied_to(search.recording).calibration, found.evidence.recording
        then, pace = applied_to(timed).calibration, found.evidence.pace
        self.search, self.given = search, Clock(now.time_scale, now.time_offset, "")
        # Delays count from the given clock if that is within reach, and else from the found one.
        lead = (now.time_offset - then.time_offset) / then.time_scale / pace
        near = abs(lead) * pace < 2 * period_of(timed) and not (found.evidence.cut and lead)
        self.near = near and now.time_scale == then.time_scale
        lead = lead if self.near else 0
        self.best = replace(found.fit, delay=found.fit.delay + lead)
        self.reach = max(abs(self.best.delay), 1)
        indices = sorted({sample.index for sample in found.evidence.samples})
        self.evidence: Evidence = found.evidence.on(self.given if self.near else None).read(
            indices, self.reach + 0.3
        )
        if not any(sample.between for sample in self.evidence.samples):
            self.evidence = Paths.like(self.evidence, self.reach + 0.3)
            self.best = refine(self.evidence, self.best, HOMOGRAPHY, free_times(self.evidence))
        self.comparison = self.evidence.comparison(self.best)
        self.known: dict[tuple[Entries | None, bool], Choice] = {}

    def simplest(self, keep: Collection[str] = ()) -> Choice:
        """`keep` may hold "view" and "clock", which then stay as they are given."""
        options = list(self._options(keep))
        (taken, was_timed), choice = options[0], self._fitted(*options[0])
        for entries, timed in options[1:]:
            # A view that is exact by design gets the benefit of the doubt; a fitted one hardly.
            doubt = 1 if not taken else 0.25
            slack = VIEW_SLACK[entries] * doubt if entries and entries != taken else SLACK
            if entries and not taken and timed and not was_timed:  # they can offset each other
                slack *= 2
            stuck = entries == SHIFT and choice.score > self._top  # so `best` is no upper bound
            if not stuck and self._adequate(choice, self._top, slack):
                continue
            rival = self._fitted(entries, timed)
            if self.evidence.coupled and abs(rival.fit.delay - choice.fit.delay) > 0.5:
                slack = max(slack, FAR_SLACK)
            if (
                not self._adequate(choice, rival.score, slack)
                and self._apart(choice, rival) > doubt
            ):
                taken, was_timed, choice = entries, timed, rival
        return choice

    def retimed(self, choice: Choice, delay: float, share: float) -> Choice:
        """The choice at this delay; at that share of it if nothing else needs mending."""
        if self.near and np.array_equal(choice.fit.matrix, self.search.view):
            delay *= share
            if abs(delay) < 0.001:
                return self._fitted(None, False)
        clock = clock_of(self.evidence.recording, delay)
        return replace(choice, clock=clock, fit=replace(choice.fit, delay=delay))

    def measured(self, choice: Choice) -> dict[str, Any]:
        """The "delay" and (x, y) "shift" of the events as given, where those make sense."""
        size, view, fit = self.search.recording.size, self.search.view, choice.fit
        late = refine(self.evidence, fit, (), free_times(self.evidence) - {"length"})
        aside = views.displacement(view, refine(self.evidence, fit, SHIFT, ()).matrix, size)
        return {
            "delay": late.delay if self.near else None,
            "shift": tuple((-aside.mean(0)).tolist()) if aside.std(0).max() < 2 else None,
        }

    def _options(self, keep: Collection[str]) -> Iterator[tuple[Entries | None, bool]]:
        """What may change of the view (None: nothing), and whether the delay may."""
        timings = [False] * self.near + [True] * (
            not self.near or ("clock" not in keep and not self.evidence.cut)
        )
        for entries in [None] if "view" in keep else [None, (), SHIFT, AFFINE, HOMOGRAPHY]:
            yield from ((entries, timed) for timed in timings)

    @cached_property
    def _top(self) -> float:
        return self.comparison.score(self.best)

    @cached_property
    def _plain(self) -> Array:
        size = self.search.recording.size
        plain = [self.search.view, *views.plain_views(self.evidence.sensor, size)]
        return min(
            plain, key=lambda view: views.displacement(view, self.best.matrix, size).std(0).sum()
        )

    def _adequate(self, choice: Choice, rival: float, slack: float) -> bool:
        blocks = len(self.evidence.samples) * np.prod(self.comparison.grid)
        slack *= 1.5 if self.evidence.coupled else 1  # fewer frames, so more is down to chance
        return rival - choice.score <= max(slack * rival, LEAST_GAIN / blocks)

    def _apart(self, a: Choice, b: Choice) -> float:
        size = self.search.recording.size
        apart = views.distance(a.fit.matrix, b.fit.matrix, size) / views.pixel_size(b.fit.matrix)
        return max(apart / LEAST_SHIFT, abs(a.fit.delay - b.fit.delay) / LEAST_DELAY)

    def _fitted(self, entries: Entries | None, timed: bool) -> Choice:
        if (entries, timed) not in self.known:
            fit = self._refined(entries, timed)
            clock = clock_of(self.evidence.recording, fit.delay)
            self.known[entries, timed] = Choice(clock, fit, self.comparison.score(fit))
        return self.known[entries, timed]

    def _refined(self, entries: Entries | None, timed: bool) -> Fit:
        evidence, size = self.evidence, self.search.recording.size
        times = free_times(evidence) - (set() if timed else {"delay"})
        fit = replace(self.best, delay=self.best.delay if timed else 0)
        if entries == AFFINE:
            fit = replace(fit, matrix=views.nearest_affine(fit.matrix, size))
        elif entries != HOMOGRAPHY:
            view = self.search.view if entries is None else self._plain
            if entries:
                view = shift(*views.displacement(view, fit.matrix, size).mean(0)) @ view
            fit = replace(fit, matrix=view)
        if self.comparison.score(fit) < 0.8 * self._top and (entries or times):
            coarse = evidence.comparison(fit, 2)
            delays: Any = (
                np.arange(-self.reach, self.reach, 0.15) if "delay" in times and not entries else []
            )
            fit = max([fit, *(replace(fit, delay=float(d)) for d in delays)], key=coarse.score)
            fit = refine(evidence, fit, entries or (), times, 2)
            if self.comparison.score(fit) < 0.7 * self._top:
                return fit
        fit = refine(evidence, fit, entries or (), times)
        return self._whole(refine(evidence, fit, SHIFT, ()), times) if entries == SHIFT else fit

    def _whole(self, fit: Fit, times: set[str]) -> Fit:
        """A shift by whole pixels, if one fits as well: it needs no resampling, which softens."""
        if not np.allclose(fit.matrix[:, :2], fit.matrix[:, :2].round()):
            return fit
        options, place = [], fit.matrix[:2, 2]
        for corner in product(*({np.floor(v), np.ceil(v)} for v in place)):
            if np.abs(corner - place).max() < 0.7:
                matrix = (shift(*(corner - place)) @ fit.matrix).round() + 0
                options.append(refine(self.evidence, replace(fit, matrix=matrix), (), times))
        best = max(options, key=self.comparison.score)
        good = self.comparison.score(best) >= (1 - WHOLE_SLACK) * self.comparison.score(fit)
        return best if good else fit
