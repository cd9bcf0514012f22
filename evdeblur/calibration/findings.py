"""What a recording's own data says of the corrections that it is under."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from evdeblur.data.corrections import Calibration, applied_to, correct, uncorrected
from evdeblur.data.io.images import Array, to_grey
from evdeblur.data.recording import Recording, pace_of, period_of
from evdeblur.data.sampling.inputs import plain_grid

from . import views
from .choosing import Choice, Chooser
from .clocks import Clock
from .contrast import clear_level, find_contrast, sharpening_agreement
from .estimator import FITS, GOOD, SAMPLES, SURE, Found, Search, clock_of, free_times
from .evidence import Evidence, Fit, after, agreement, dot
from .frames import DARK, Frames
from .parallax import find_parallax, local_scores
from .refining import AFFINE, refine
from .survey import survey
from .timing import time_closely

SMALLEST = 32  # pixels a side; smaller frames match almost anything by chance
LEAST_PIXELS = 64 * 64  # in all frames; fewer can fail to show a fit that is there
STILL = 0.03  # the change in log brightness below which two frames count as the same
CLEAR_DELAY = 0.08  # of an exposure; twice as much if only single frames show it
LEAST_EVIDENCE = 25.0  # the score, summed over all blocks, that a fit needs


@dataclass(frozen=True)
class Fault:
    key: str  # of `Calibration`; it stands for both clock keys if it is "time_offset"
    words: str
    size: float  # 1 is where results suffer badly: `CLEAR_DELAY`, or one pixel


@dataclass(frozen=True)
class Finding:
    state: Literal["fits", "no evidence", "no fit"]
    calibration: Calibration  # the best supported one that leaves what the user gave
    faults: list[Fault] = field(default_factory=list)  # of the recording as it came
    reason: str = ""  # why there is no fit, or no evidence
    agreement: float = 0
    delay: float | None = None  # measured as it came, in exposures
    shift: tuple[float, float] | None = None  # likewise, in pixels
    disparity: tuple[float, float] | None = None  # the range, for a stereo pair


def examine(recording: Recording, keep: frozenset[str] | None = None) -> Finding:
    """`keep` names the keys that must stay; by default those that the user gave."""
    finding = _examine(recording, keep)
    reason = _too_brief(recording, finding)
    return (
        Finding("no fit", applied_to(recording).calibration, reason=reason) if reason else finding
    )


def _examine(recording: Recording, keep: frozenset[str] | None = None) -> Finding:
    applied = applied_to(recording)
    now, keep = applied.calibration, applied.given if keep is None else keep
    if recording.events is None:
        return _of_stored_grids(recording)
    if recording.events.span() is None:
        return Finding("no fit", now, reason="there are no events at all")
    sensor, hot = survey(recording.events)
    cleaned = correct(recording, now.but(hot_pixels=[*now.hot_pixels, *hot]))
    known = recording.sensor if recording.rectify is None else recording.sensor_size()
    search = Search(cleaned, known or sensor, Frames(recording))
    now = applied_to(cleaned).calibration
    if min(recording.size) < SMALLEST:
        return Finding(
            "no evidence", now, reason=f"frames under {SMALLEST} px a side are too small to tell"
        )
    found = search.run()
    if found is None or found.agreement < FITS or _total(found) < LEAST_EVIDENCE:
        if np.prod(recording.size) * len(recording) < LEAST_PIXELS and found is not None:
            return Finding("no evidence", now, reason="there are too few pixels to tell")
        if idle := _why_idle(search):
            return Finding("no evidence", now, reason=idle)
        return Finding("no fit", now, reason=_what_was_tried(search, found))
    if reason := _unsteady(found):
        return Finding("no fit", now, reason=reason, agreement=found.agreement)

    contrast = find_contrast(found.evidence, found.fit, exact=True)
    if not (recording.has_exposure_lengths or found.evidence.recording.has_exposure_lengths) and (
        length := _shorter(found.evidence, contrast.onto(found.fit))
    ):
        scale = applied_to(found.evidence.recording).calibration.time_scale
        exposure = float(f"{length * found.evidence.pace * scale:.2g}")
        return _examine(correct(recording, applied.calibration.but(exposure=exposure)), keep)
    held = {"view"} if keep & {"homography"} else set()
    held |= {"clock"} if "time_offset" in keep else set()
    if found.parallax is None:
        chooser = Chooser(search, replace(found, fit=contrast.onto(found.fit)))
        wanted, allowed = chooser.simplest(), chooser.simplest(held)
        measured: dict[str, Any] = chooser.measured(wanted)
        if timing := time_closely(search, wanted):
            measured["delay"] = timing.delay if chooser.near else None
            free = allowed is wanted and "clock" not in held
            wanted = chooser.retimed(wanted, timing.delay, timing.share)
            allowed = wanted if free else allowed
    else:
        wanted = allowed = Choice(clock_of(found.evidence.recording, found.fit.delay), found.fit, 0)
        measured = {"disparity": (float(found.parallax.low), float(found.parallax.high))}
    changes = _changes(search, found.evidence, allowed)
    changes |= {"flip_polarity": not now.flip_polarity} if contrast.flipped else {}
    if contrast.threshold:  # it is good to about a quarter, so the usual value may well be right
        changes["threshold"] = 0.2 if 0.15 <= contrast.threshold <= 0.24 else contrast.threshold
    changes |= {"stereo": True} if found.parallax and not recording.stereo else {}
    lone = not found.evidence.cut and not any(sample.between for sample in found.evidence.samples)
    faults = _faults(search, wanted, bool(contrast.flipped), CLEAR_DELAY * (2 if lone else 1))
    calibration = now.but(**{key: value for key, value in changes.items() if key not in keep})
    return Finding("fits", calibration, faults, agreement=found.agreement, **measured)


def fits_at_a_glance(recording: Recording) -> bool:
    """A quick test that only an aligned recording passes. Failing it proves nothing."""
    if recording.events is None or not recording.events.span() or min(recording.size) < SMALLEST:
        return False
    now, sensor = applied_to(recording).calibration, recording.sensor_size()
    search = Search(recording, sensor or survey(recording.events).sensor, Frames(recording))
    evidence = search.on_clock(Clock(now.time_scale, now.time_offset, ""), 2)
    if evidence is None or applied_to(evidence.recording).calibration != now:
        return False
    fit = search.start(evidence)
    if recording.stereo:
        pair = find_parallax(evidence, fit, [0])
        return pair.agreement >= FITS and find_contrast(evidence, pair.fit).flipped is False
    if agreement(evidence, fit) < SURE or find_contrast(evidence, fit).flipped is not False:
        return False
    late, aside = refine(evidence, fit, (), free_times(evidence)), refine(evidence, fit, AFFINE, ())
    apart = views.distance(fit.matrix, aside.matrix, recording.size) / views.pixel_size(fit.matrix)
    return abs(late.delay) < CLEAR_DELAY * 0.75 and apart < 0.75


def _shorter(evidence: Evidence, fit: Fit) -> float | None:
    """A shorter exposure than the fit's, if the changes between frames speak for one.

    Within one frame, a window must span a few pixels of motion before its events show anything.
    So nearly sharp frames pass for blurred ones, and deblurring them would add halos.
    """
    pairs = evidence.only(lambda sample: sample.between)
    if evidence.cut or not pairs.samples:
        return None
    comparison, scores = pairs.comparison(fit), {}
    for share in (1, 0.5, 0.25, 0.1):
        trial = refine(pairs, replace(fit, length=fit.length * share), (), {"delay"})
        scores[share] = comparison.score(trial) * (1.01 if share == 1 else 1)
    best = max(scores, key=lambda share: scores[share])
    return fit.length * best if best < 1 else None


def _changes(search: Search, evidence: Evidence, choice: Choice) -> dict[str, Any]:
    recording, (scale, offset, _) = search.recording, choice.clock
    changes: dict[str, Any] = {"time_scale": scale, "time_offset": offset}
    outside = recording.rectify is None and (np.array(search.sensor) > recording.size).any()
    if not np.array_equal(matrix := choice.fit.matrix, search.view) or outside:
        changes["homography"] = [
            [float(f"{v:.8g}") + 0 for v in row] for row in matrix / matrix[2, 2]
        ]
    if not recording.has_exposure_lengths:
        from_bursts = applied_to(evidence.recording).calibration.exposure
        changes["exposure"] = float(
            f"{from_bursts or choice.fit.length * evidence.pace * scale:.4g}"
        )
    return changes


def _faults(search: Search, choice: Choice, flipped: bool, clear: float) -> list[Fault]:
    recording, (scale, offset, _) = search.recording, choice.clock
    now = applied_to(recording).calibration
    faults = [Fault("flip_polarity", "the polarity is flipped", np.inf)] * flipped
    late = (now.time_offset - offset) / pace_of(correct(recording, now.but(time_scale=1)))
    if scale != now.time_scale:
        faults.append(
            Fault("time_scale", f"the events' times are in another unit (x {scale:g})", np.inf)
        )
    side = "late" if late > 0 else "early"
    if late and (scale == now.time_scale or abs(late) > 3):
        words = f"the events are {side} by {abs(now.time_offset - offset):.10g}"
        unit = "an exposure" if recording.has_exposure_lengths else "a frame period"
        short = recording.has_exposure_lengths and pace_of(recording) <= period_of(recording) / 4
        share = f" ({abs(late):.0%} of {unit})" if abs(late) < 3 and not short else ""
        faults.append(Fault("time_offset", words + share, abs(late) / clear))
    matrix = choice.fit.matrix
    if not np.array_equal(matrix, search.view):
        relative = matrix @ np.linalg.inv(search.view)
        size = views.distance(search.view, matrix, recording.size) / views.pixel_size(matrix)
        words = views.describe_view(relative, recording.size)
        faults.append(Fault("homography", f"the events' view is {words}", size))
    return faults


def _total(found: Found) -> float:
    comparison = found.evidence.comparison(found.fit)
    return comparison.score(found.fit) * len(found.evidence.samples) * np.prod(comparison.grid)


def _too_brief(recording: Recording, found: Finding) -> str:
    """Why the stated exposures cannot be right, if much longer ones fit much better."""
    stated = recording.exposures[0][1] - recording.exposures[0][0]
    doubtful = found.state == "fits" and found.agreement < GOOD and not found.disparity
    if not doubtful or not 0 < stated < 0.7 * period_of(recording):
        return ""
    raw, now = uncorrected(recording), applied_to(recording).calibration
    stamps = replace(raw, exposures=[(after(a, (b - a) / 2),) * 2 for a, b in raw.exposures])
    free, stated = _examine(correct(stamps, now.but(exposure=None))), stated * now.time_scale
    length = free.calibration.exposure or 0
    if free.state != "fits" or free.agreement < found.agreement + 0.1 or length < 1.5 * stated:
        return ""
    return f"the exposures are given as {stated:g} long, but the blur shows about {length:g}"


def _unsteady(found: Found) -> str:
    """Why one calibration will not do for all of the recording, if it will not."""
    evidence, fit = found.evidence, found.fit
    if found.parallax is not None:
        low = found.parallax.low < -2 and not evidence.recording.stereo
        return "it is a stereo pair with the event camera on the left; mirror both" if low else ""
    along_x, along_y, far = local_scores(evidence, fit)
    if far > evidence.stride and abs(along_x - along_y) > 0.1 * along_x:
        return (
            "near and far things lie differently apart, as in a stereo pair that is not rectified"
        )
    indices = sorted({sample.index for sample in evidence.samples})
    for index in indices if len(indices) > 1 else ():
        here = evidence.only(lambda sample: sample.index == index)  # noqa: B023
        if _lively(here, fit) < 0.2:
            continue
        own, score = (
            refine(here, fit, (), free_times(here) - {"length"}, 2),
            here.comparison(fit).score,
        )
        drifts = abs(own.delay - fit.delay) > 0.15 and score(own) > 1.15 * score(fit)
        if drifts or agreement(here, fit) < found.agreement / 3:
            return (
                f"they fit in some places but not at frame {evidence.recording.names[index]}, as "
                "when a clock drifts, a frame was dropped or a camera moved"
            )
    return ""


def _lively(evidence: Evidence, fit: Fit) -> float:
    """The share of blocks in which an exposure's events show more than noise."""
    singles = evidence.only(lambda sample: not sample.between)
    comparison = replace(singles.comparison(fit, 2), mask=np.ones(evidence.size, np.float32))
    y = comparison.blocks(singles.of_events(fit))
    return float((dot(y, y) / y.shape[1] > 0.3**2).mean())


def _why_idle(search: Search) -> str:
    """Why the frames can neither confirm nor refute the events as they are, if that is so."""
    recording, now = search.recording, applied_to(search.recording).calibration
    moves = len(recording) > 1 and any(
        search.frames.motion(k) > STILL
        for k in search.frames.choose(range(len(recording) - 1), SAMPLES)
    )
    evidence = search.on_clock(Clock(now.time_scale, now.time_offset, ""), SAMPLES)
    if evidence is not None and _lively(evidence, search.start(evidence)) > 0.02:
        return ""
    if len(recording) > 1 and not moves:
        return "nothing moves"
    brief = recording.has_exposure_lengths and pace_of(recording) <= period_of(recording) / 4
    return "nothing is blurred" if evidence and (brief or len(recording) == 1) else ""


def _what_was_tried(search: Search, found: Found | None) -> str:
    raw = uncorrected(search.recording)
    assert raw.events is not None
    first, last = raw.events.span() or (0, 0)
    start, end = raw.exposures[0][0], raw.exposures[-1][1]
    spans = f"The frames run from {start} to {end}, the events from {first} to {last}"
    if found is None:
        return f"the two clocks do not meet. {spans}"
    return (
        f"no way was found to make them agree. Tried: {', '.join(search.tried)}; either polarity; "
        "mirrored, turned and swapped axes; shifts, and other sizes. The best agreement was "
        f"{found.agreement:.2f}, where {FITS} on enough events is needed. {spans}"
    )


def _of_stored_grids(recording: Recording) -> Finding:
    """Stored grids can show only their polarity."""
    now, each = applied_to(recording).calibration, []
    for index in (
        {len(recording) * k // 6 for k in (1, 3, 5)} if recording.grid_encoding == "voxel" else ()
    ):
        levels: Array = plain_grid(recording, index, 1).cumsum(0)[:-1]
        if len(levels) > 1:
            middle = (levels[(len(levels) - 1) // 2] + levels[len(levels) // 2]) / 2
            log = np.log(to_grey(recording.frame(index)) + DARK)
            each.append(sharpening_agreement(middle - levels.mean(0), log))
    if not each or abs(score := float(np.mean(each))) < clear_level(recording.size):
        return Finding("no evidence", now, reason="stored grids do not show it")
    flipped = [Fault("flip_polarity", "the polarity is flipped", np.inf)] * (score < 0)
    return Finding("fits", now, flipped, agreement=abs(score))
