"""Finding how events and frames fit together, from a few places in the recording itself."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evdeblur.data.corrections import applied_to, correct
from evdeblur.data.io.images import Array
from evdeblur.data.recording import Recording, pace_of, period_of
from evdeblur.data.sampling.geometry import shift

from . import views
from .clocks import REACH, Clock, bursts, clocks
from .contrast import find_contrast
from .evidence import Evidence, Fit, after, agreement
from .frames import Frames
from .parallax import Parallax, along_columns, find_parallax
from .refining import AFFINE, HOMOGRAPHY, SHIFT, refine
from .search import rough_fits

FITS = 0.4  # the least agreement that counts as a fit
SURE = 0.6  # ... and that ends the search
GOOD = 0.8  # ... and that leaves no doubt of the frames' pairing or their exposures
LEAST_PARALLAX = 4  # pixels; less is mended as a shift
SAMPLES = 4  # frames, or pairs of them, on which a fit is made exact


@dataclass(frozen=True)
class Found:
    """A fit, with the evidence that its delay is counted from."""

    evidence: Evidence
    fit: Fit
    agreement: float
    parallax: Parallax | None = None


@dataclass
class Search:
    """Tries clocks and views, the likeliest first, until one fits."""

    recording: Recording
    sensor: tuple[int, int]
    frames: Frames
    tried: dict[str, None] = field(default_factory=dict)  # in words

    @property
    def view(self) -> Array:
        """As given."""
        return np.eye(3) if self.recording.homography is None else self.recording.homography

    def run(self) -> Found | None:
        """The best fit, however poor; None if no clock brings events and frames together."""
        best = None
        for found in self._attempts():
            if best is None or found.agreement > best.agreement + 0.02:
                best = found
            if best.agreement >= SURE:
                break
        return self._or_next_burst(best) if best and best.evidence.cut else best

    def _or_next_burst(self, found: Found) -> Found:
        """Bursts give the clock only up to whole frames, and a shift can half mend a wrong one."""
        timed, best = found.evidence.recording, found
        for frames in (-1, 1, -2, 2) if found.parallax is None else ():
            clock = clock_of(timed, frames * period_of(timed) / found.evidence.pace)
            if best.agreement < GOOD and (evidence := self.on_clock(clock, 2)) and evidence.cut:
                rival = self._polished(evidence, [self.start(evidence), found.fit])
                best = rival if rival.agreement > best.agreement + 0.05 else best
        return best

    def _attempts(self) -> Iterator[Found]:
        size, scans = self.recording.size, []
        plain = [self.view, *views.plain_views(self.sensor, size)]
        for clock in clocks(self.recording, self.frames):
            if (evidence := self.on_clock(clock, 2, wide=True)) is None:
                continue
            self.tried[clock.guess] = None
            if self.recording.stereo or self.recording.rectify is not None:
                yield self._as_stereo(evidence, self.view)
                scans.append((0.0, evidence))
                continue
            rough = rough_fits(evidence, self.start(evidence), _delays(evidence), plain)
            scans.append((rough[0][0], evidence))
            if len(scans) == 1 or rough[0][0] > max(0.15, *(score for score, _ in scans[:-1])):
                as_given = [self.start(evidence)] * (len(scans) == 1)
                mono = self._polished(evidence, [*as_given, *(fit for _, fit in rough[:2])])
                yield self._or_stereo(evidence, mono)
        for evidence in [
            e
            for k, (score, e) in enumerate(scans)
            if not k or score == max(s for s, _ in scans) > 0
        ]:
            if self.recording.rectify is not None:
                return
            if self.recording.stereo:
                yield from (self._as_stereo(evidence, view, [0]) for view in plain[2:])
                continue
            wide = views.wide_views(self.sensor, size)
            rough = rough_fits(evidence, self.start(evidence), _delays(evidence, 2), wide)
            yield self._or_stereo(evidence, self._polished(evidence, [fit for _, fit in rough[:3]]))

    def start(self, evidence: Evidence) -> Fit:
        return Fit(self.view, length=0 if evidence.recording.has_exposure_lengths else 0.7)

    def on_clock(self, clock: Clock, count: int, wide: bool = False) -> Evidence | None:
        """Evidence from `count` frames; None if the events reach no frame."""
        now = applied_to(self.recording).calibration
        timed = correct(self.recording, now.but(time_scale=clock.scale, time_offset=clock.offset))
        assert timed.events is not None
        (first, last), period = timed.events.span() or (0, 0), period_of(timed)
        usable = _within(timed, first - period / 2, last + period / 2)
        if not usable or not period:
            return None
        pad = -0.05 * pace_of(timed) if timed.has_exposure_lengths else period / 2
        if not wide and len(whole := _within(timed, first + pad, last - pad)) > 1:
            usable = whole
        margin = int(wide and len(usable) > 8) * 2
        indices = self.frames.choose(usable[margin : len(usable) - margin - 1] or usable, count)
        if burst := bursts(timed, indices):
            changes = (
                {}
                if timed.has_exposure_lengths
                else {"exposure": burst.length * pace_of(timed) * clock.scale}
            )
            offset = clock_of(timed, burst.delay).offset
            timed = correct(timed, now.but(time_scale=clock.scale, time_offset=offset, **changes))
        evidence = Evidence(timed, self.frames, self.sensor, cut=burst is not None)
        return evidence.read(indices, 0.3 + wide * REACH * period / evidence.pace)

    def _polished(self, evidence: Evidence, starts: Sequence[Fit]) -> Found:
        """The best of the rough fits, made exact on more frames."""
        pools = [pool for pool in (4, 2) if min(evidence.size) >= 16 * pool] or [1]
        fits = [refine(evidence, fit, AFFINE, free_times(evidence), pools[0]) for fit in starts]
        fit = max(
            fits,
            key=lambda fit: (
                _coverage(evidence, fit) * evidence.comparison(fit, pools[-1]).score(fit)
            ),
        )
        closer = self.on_clock(clock_of(evidence.recording, fit.delay), SAMPLES)
        if closer and closer.cut >= evidence.cut:  # too few frames may be left to show the bursts
            evidence, fit = closer, replace(fit, delay=0)
        length = self.start(evidence).length
        fit = replace(fit, length=length and (fit.length or length))
        fit = refine(evidence, fit, HOMOGRAPHY, free_times(evidence), pools[-1])
        if agreement(evidence, fit) > FITS / 2:
            fit = refine(
                evidence, find_contrast(evidence, fit).onto(fit), HOMOGRAPHY, free_times(evidence)
            )
        return Found(evidence, fit, agreement(evidence, fit) * _coverage(evidence, fit))

    def _or_stereo(self, scan: Evidence, mono: Found) -> Found:
        """Parallax is not a homography, though one may fit a part of the scene."""
        if (
            mono.agreement >= SURE
            and views.distance(self.view, mono.fit.matrix, self.recording.size) < 1
        ):
            return mono
        self.tried["a stereo pair"] = None
        stereo = self._as_stereo(scan, self.view)
        if stereo.parallax is None or stereo.agreement < FITS or _is_slight(stereo.parallax):
            return mono
        pair = stereo.parallax
        steady = replace(pair.fit, matrix=shift(pair.usual, 0) @ pair.fit.matrix, disparities={})
        by_chance = along_columns(stereo.evidence, refine(stereo.evidence, steady, SHIFT, ()))
        flat = mono.evidence.comparison(mono.fit).score(mono.fit)
        # A shift along the rows alone that leaves much unexplained is parallax too.
        aside = views.displacement(self.view, mono.fit.matrix, self.recording.size).mean(0)
        sideways = aside[0] >= 4 and abs(aside[1]) < 1 and mono.agreement < 0.8
        if pair.score > 1.04 * max(by_chance, flat) or (sideways and pair.score > flat):
            return stereo
        return mono

    def _as_stereo(self, scan: Evidence, view: Array, delays: Sequence[float] = ()) -> Found:
        start = replace(self.start(scan), matrix=view)
        parallax = find_parallax(scan, start, delays or list(dict.fromkeys([0, *_delays(scan)])))
        closer = self.on_clock(clock_of(scan.recording, parallax.fit.delay), SAMPLES) or scan
        if closer is not scan and parallax.agreement > FITS / 2:
            scan, parallax = (
                closer,
                find_parallax(closer, replace(self.start(closer), matrix=view), [0]),
            )
            lower = refine(scan, parallax.fit, ((1, 2),), ())  # rows may be a little apart
            if (
                scan.recording.rectify is None
                and views.distance(view, lower.matrix, self.recording.size) > 0.7
            ):
                parallax = find_parallax(scan, replace(self.start(scan), matrix=lower.matrix), [0])
        return Found(scan, parallax.fit, parallax.agreement, parallax)


def _is_slight(pair: Parallax) -> bool:
    """A disparity for each block always fits a little better than one shift for all."""
    return max(-pair.low, pair.high) < LEAST_PARALLAX


def free_times(evidence: Evidence) -> set[str]:
    """Events that were cut to their exposures leave no freedom in time."""
    lengths = set() if evidence.recording.has_exposure_lengths else {"length"}
    return set() if evidence.cut else {"delay"} | lengths


def clock_of(recording: Recording, delay: float) -> Clock:
    """The recording's clock, corrected for events that are `delay` paces late."""
    now = applied_to(recording).calibration
    change = -delay * pace_of(recording) * now.time_scale
    whole = isinstance(now.time_offset, int) and abs(change) > 100
    return Clock(
        now.time_scale, after(now.time_offset, round(change) if whole else change or 0), ""
    )


def _delays(evidence: Evidence, coarseness: int = 1) -> list[float]:
    if evidence.cut:
        return [0]
    count = round(REACH * period_of(evidence.recording) / evidence.pace / 0.25 / coarseness)
    return (np.arange(-count, count + 1) * 0.25 * coarseness).tolist()


def _within(recording: Recording, first: float, last: float) -> range:
    """The frames whose exposures lie between two times."""
    frames = range(len(recording))
    low = bisect_left(frames, first, key=lambda k: recording.exposures[k][0])
    return frames[low : bisect_right(frames, last, key=lambda k: recording.exposures[k][1])]


def _coverage(evidence: Evidence, fit: Fit) -> float:
    """1, or less if the two cameras would share under a quarter of the smaller view."""
    seen = float(evidence.mask(fit.matrix).mean())
    area = abs(np.linalg.det(fit.matrix[:2, :2] / fit.matrix[2, 2])) * np.prod(evidence.sensor)
    return float(min(4 * seen * max(area / np.prod(evidence.recording.size), 1), 1))
