"""What a recording's own data says of the corrections that it is under."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evdeblur.camera.adapted import Adaptation, with_adaptation
from evdeblur.data.corrections import applied_to, correct, uncorrected
from evdeblur.data.optics.distortion import corner_shift
from evdeblur.data.recording import Recording, nominal_exposure_of, period_of

from . import views
from .clocks import spans
from .fitting import FitMeter
from .gains import GOOD, HARM, USEFUL, GainEstimator
from .search import EXACT, FITS, Search
from .selection import select
from .signs import SMALLEST, is_starved, shows_motion
from .survey import survey

LARGEST = 2**23  # pixels of a sensor
PARALLAX = (
    "Near and far things lie differently in the events and in the frames, as they do for two "
    "cameras that stand apart. That cannot be mended from the recording alone: give the rig's "
    "Kalibr or OpenCV calibration as --cameras FILE"
)


@dataclass(frozen=True)
class Estimate:
    state: Literal["fits", "no evidence", "no fit"]
    recording: Recording  # under the best calibration, event weight and flicker
    reason: str = ""  # why there is no fit, or no evidence
    agreement: float = 0  # of the search's best fit, from 0 to 1
    given_gain: float = 0  # that the critic expects of the recording as it came
    gain: float = 0  # ... and of `recording`
    parallax: bool = False  # is left in `recording`, and only a camera file can mend it


def why_blind(recording: Recording) -> str:
    """Why its fit cannot be looked at; or nothing."""
    if recording.events is None:
        return "stored grids do not show it"
    if min(recording.size) < SMALLEST:
        return f"frames under {SMALLEST} px a side are too small"
    return ""


def estimate_calibration(
    recording: Recording, gains: GainEstimator, keep: Collection[str] = ()
) -> Estimate:
    """`keep` names the keys that must stay as they are."""
    if reason := why_blind(recording):
        return Estimate("no evidence", recording, reason)
    source = recording.raw_events()
    if source.span() is None:
        return Estimate("no fit", recording, "there are no events at all")
    seen, hot = survey(source)
    if math.prod(seen) > LARGEST:
        return Estimate("no fit", recording, f"they span {seen[1]}x{seen[0]} px, as no sensor does")

    given_gain = gains.gain(recording) if recording.has_exposure_lengths else 0
    search = Search(_surveyed(recording, seen, hot), seen=seen, read=gains.read)
    selection = select(search.recording, search, gains, keep)
    best = selection.recording
    agreement = selection.agreement
    gain = gains.gain(best)
    parallax = agreement < EXACT and _has_parallax_left(best, search, gains)
    estimate = Estimate("fits", best, "", agreement, given_gain, gain, parallax)
    if gain >= GOOD or (agreement >= FITS and gain > HARM):
        return estimate
    if agreement < FITS and _is_contradicted(best, gains, selection.clocks_meet):
        reason = _what_was_tried(search, selection.clocks_meet)
        if parallax:
            reason = f"{reason}. {PARALLAX}"
        return replace(estimate, state="no fit", reason=reason)
    if gain >= USEFUL:
        return estimate
    reason = "deblurring would gain little" if gains.moves else "nothing moves"
    return replace(estimate, state="no evidence", reason=reason)


def _surveyed(recording: Recording, seen: tuple[int, int], hot: list[tuple[int, int]]) -> Recording:
    """Without its hot pixels. A sensor of another size gets a view, for the search to improve."""
    now = applied_to(recording).calibration
    now = now.but(hot_pixels=[*now.hot_pixels, *hot])
    other = recording.sensor not in (None, recording.size)
    outside = other or np.greater(seen, recording.size).any()
    placed = recording.homography, recording.rectify, recording.rig
    if outside and all(way is None for way in placed):
        now = now.but(homography=np.eye(3).tolist())
    return correct(recording, now)


def _has_parallax_left(recording: Recording, search: Search, gains: GainEstimator) -> bool:
    """Events that do well where they lie are not looked at again."""
    fix = applied_to(recording).calibration
    if recording.stereo or gains.stereo or fix.cameras is not None or recording.rectify is not None:
        return False
    if recording.homography is None and gains.gain(recording) >= GOOD:
        return False
    return FitMeter(gains.read, gains.indices, search.sensor, False).shows_parallax(recording)


def _is_contradicted(recording: Recording, gains: GainEstimator, clocks_meet: bool) -> bool:
    """A poor fit alone is no evidence, since faint or flickering scenes give one too.

    One side must show motion that the other lacks.
    """
    if gains.moves and (not clocks_meet or is_starved(recording, gains)):
        return True
    plain = with_adaptation(recording, Adaptation())
    gain = gains.gain(plain)
    if gain == -math.inf:
        return True
    if gain >= HARM:
        return False
    changes = gains.grids(plain).sum(1) * gains.unclipped
    moving = [shows_motion(change.numpy()) for change in changes]
    return 2 * sum(moving) >= len(moving)


def faults(given: Recording, found: Recording) -> dict[str, str]:
    """What is wrong with `given` if `found` is right, in words, by the key that mends it."""
    now = applied_to(given).calibration
    new = applied_to(found).calibration
    words = {}
    if new.flip_polarity != now.flip_polarity:
        words["flip_polarity"] = "the polarity is flipped"
    if new.time_scale != now.time_scale:
        words["time_scale"] = f"the events' times are in another unit (x {new.time_scale:g})"
    exposure = new.time_scale * (nominal_exposure_of(found) or 1)  # on the frames' clock
    late = (now.time_offset - new.time_offset) / exposure
    if late and (new.time_scale == now.time_scale or abs(late) > 3):
        side = "late" if late > 0 else "early"
        change = _rounded(abs(now.time_offset - new.time_offset), exposure)
        words["time_offset"] = f"the events are {side} by {change:.10g}"
        if abs(late) < 3 and nominal_exposure_of(found) > period_of(found) / 4:
            words["time_offset"] += f" ({abs(late):.0%} of an exposure)"
    if new.exposure_scale != now.exposure_scale:
        share = new.exposure_scale / now.exposure_scale
        words["exposure_scale"] = f"the exposures last {share:.3g} times as long as stated"
    if new.exposure != now.exposure:
        words["exposure"] = f"exposures last {new.exposure:g}"
    if new.homography != now.homography:
        before = np.array(now.homography or np.eye(3))
        after = np.array(new.homography or np.eye(3))
        relative = after @ np.linalg.inv(before)
        words["homography"] = f"the events' view is {views.describe_view(relative, given.size)}"
    if new.readout != now.readout:
        words["readout"] = _describe_readout(new.readout)
    if new.distortion != now.distortion:
        words["distortion"] = _describe_lens(new.distortion, given.size)
    if new.stereo and not given.stereo:
        words["stereo"] = "the cameras are a stereo pair"
    return words


def _rounded(time: float, exposure: float) -> float:
    """To the decimal place of the exposure's fifth digit."""
    return round(time, 4 - math.floor(math.log10(exposure)))


def _describe_readout(readout: float) -> str:
    if not readout:
        return "the shutter does not roll"
    way = "downwards" if readout > 0 else "upwards"
    return f"the shutter rolls {way}, with a readout of {readout:.10g}"


def _describe_lens(distortion: float, size: tuple[int, int]) -> str:
    kind = "barrel" if distortion < 0 else "pincushion"
    pixels = abs(corner_shift(distortion, size))
    return f"the events show a lens's {kind} distortion, of {pixels:.1f} px in the corners"


def _what_was_tried(search: Search, clocks_meet: bool) -> str:
    (first, last), (start, end) = spans(uncorrected(search.recording))
    times = f"The frames run from {start} to {end}, the events from {first} to {last}"
    if not clocks_meet:
        return f"the two clocks do not meet. {times}"
    return (
        f"no way was found in which they sharpen them. Tried: {', '.join(search.tried)}; either "
        "polarity; mirrored, turned and swapped axes; shifts, other sizes, a lens, a rolling "
        f"shutter, and a rectified stereo pair. {times}"
    )
