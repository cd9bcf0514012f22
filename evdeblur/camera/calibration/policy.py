"""What follows from an estimate: `deblur` corrects, and `train` and `test` refuse what harms."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from evdeblur.camera.adapted import Adaptation, with_adaptation
from evdeblur.camera.critic.expectation import Critic
from evdeblur.data.calibration import Corrections
from evdeblur.data.corrections import applied_to, correct, give
from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.data.recording import Recording
from evdeblur.data.rectifying import rectified, unrectified
from evdeblur.runtime.devices import choose_device

from . import views
from .adaptation import adapted_like
from .estimation import PARALLAX, Estimate, estimate_calibration, faults, why_blind
from .gains import GOOD, HARM, USEFUL, GainEstimator
from .sides import OTHER_SIDE, is_on_the_other_side
from .signs import is_starved

Say = Callable[[str], None]

MOST_SCREENED = 32  # recordings of a split, evenly spread
SHARP = 38.0  # dB
COSTLY = 2.0  # dB that a fault must cost to be worth a notice where nothing is corrected


def calibrated(recording: Recording, gains: GainEstimator, on_misfit: Say, say: Say) -> Estimate:
    """The recording under what both witnesses prefer. What the user gave stays as given.

    `on_misfit` is told if no such correction makes the events fit. It may raise.
    """
    applied = applied_to(recording)
    estimate = estimate_calibration(recording, gains)
    kept = _touched(recording, estimate)
    if kept:
        free = estimate
        estimate = estimate_calibration(recording, gains, applied.given)
        poor = estimate.gain < min(free.gain - COSTLY, COSTLY)
        if poor or ("swap_xy" in kept and free.gain > GOOD):
            flags = " and ".join(f"--{key.replace('_', '-')}" for key in kept)
            message = _misfit(recording, _listed(kept))
            on_misfit(f"{message} What you gave is kept as given: leave out {flags}.")
        else:
            say(f"Kept as given, though {_listed(kept)}.")
    elif estimate.state == "no fit":
        on_misfit(_misfit(recording, estimate.reason))
    elif estimate.state == "no evidence":
        say(f"Whether the events fit the frames cannot be told, since {estimate.reason}.")
    require_exposures(estimate.recording)

    if applied.file:
        say(f"Applied {applied.file}.")
    found = faults(recording, estimate.recording)
    now = applied_to(estimate.recording).calibration
    if hot := len(now.hot_pixels) - len(applied.calibration.hot_pixels):
        found["hot_pixels"] = f"{hot} hot pixel(s) dropped"
    if found:
        say(f"Calibrated: {_listed(found)}.")
    if estimate.parallax and estimate.state != "no fit":  # whose reason has said it
        say(f"{PARALLAX}.")
    return estimate


def for_the_rig(recording: Recording, say: Say) -> Estimate:
    """Corrections that serve any method: with the threshold, and without an event weight.

    The threshold is measured by the blur that the events remove, so sharp frames do not show it.
    """

    def refuse(message: str) -> None:
        raise UserError(message)

    recording = rectified(recording)
    gains = GainEstimator(recording, Critic(choose_device("auto")))
    estimate = calibrated(recording, gains, refuse, say)
    best = estimate.recording
    now = applied_to(best).calibration
    if estimate.state == "fits" and estimate.gain >= USEFUL:
        best = correct(best, now.but(threshold=gains.threshold(best)))
    return replace(estimate, recording=with_adaptation(unrectified(best), Adaptation()))


def require_sharp(recording: Recording) -> None:
    """For frames that are to serve as truth."""
    recording = rectified(recording)
    gains = GainEstimator(recording, Critic(choose_device("auto")))
    estimate = estimate_calibration(recording, gains)
    if estimate.gain >= COSTLY and (psnr := gains.psnr(estimate.recording)) < SHARP:
        raise UserError(
            f"The frames of {recording.name} are blurry themselves: the critic puts them at "
            f"{psnr:.0f} dB, and expects {estimate.gain:.1f} dB more from deblurring. As truth, "
            "they would teach a model to leave blur in. Record slower motion, or expose less."
        )


def _touched(recording: Recording, estimate: Estimate) -> dict[str, str]:
    """The faults that lie in what the user gave. A view that only undoes `swap_xy` is one."""
    found = faults(recording, estimate.recording)
    given = applied_to(recording).given
    matrix = estimate.recording.homography
    if "homography" in found and matrix is not None and views.orientation(matrix).transpose:
        found["swap_xy"] = found["homography"]
    return {key: words for key, words in found.items() if key in given}


def require_exposures(recording: Recording) -> None:
    if not recording.has_exposure_lengths:
        raise UserError(
            f"{recording.name} has a timestamp for each frame, but no exposure times. Give their "
            "length in the timestamps' unit, as --exposure LENGTH or data.exposure=LENGTH."
        )


def check_fit(
    found: list[Recording], settings: DataSettings, stereo_model: bool, say: Say = tqdm.write
) -> None:
    """Refuse a user's recordings whose events would harm their frames, and change nothing.

    A published dataset is the benchmark as it stands, so it gets a notice at most. So does a
    misfit that the config asks for.
    """
    for recording in found:
        require_exposures(recording)
    if settings.allow_misfit or settings.name == "simulated":
        return
    published = settings.name in PUBLISHED_COUNTS
    critic = Critic(torch.device("cpu"))
    corrected = settings.corrections().keys() - {"exposure", "timestamp"}
    unasked = Corrections().model_dump(include=corrected)
    step = len(found) * (8 if published else 1) // MOST_SCREENED + 1
    screened = [rectified(recording) for recording in found[::step]]
    for recording in tqdm(screened, "Checking the fit", leave=False, delay=2, disable=None):
        gains = GainEstimator(recording, critic, stereo_model)
        if published:
            if not why_blind(recording) and (gain := gains.gain(recording)) < HARM:
                gains.errors(recording)  # events that lie outside the frame say so themselves
                say(
                    f"The events of {recording.name} fit poorly ({gain:+.1f} dB expected). "
                    "They are used as they stand, as the benchmark; `evdeblur check` tells more."
                )
                return
            continue
        if is_on_the_other_side(recording, gains):
            say(f"{recording.name}: {OTHER_SIDE}")
        message = misfit_of(recording, gains, say)
        if not message:
            continue
        if unasked and not misfit_of(give(recording, **unasked), gains, say):
            return
        raise UserError(
            f"{message} Nothing is corrected unasked, so that scores stay comparable: run "
            "`evdeblur calibrate` on the recording, or allow this with data.allow_misfit=true."
        )


def misfit_of(recording: Recording, gains: GainEstimator, say: Say) -> str:
    """Why the events, as they are, would harm the frames; or nothing. Lesser faults are said."""
    if why_blind(recording):
        return ""
    gain = gains.gain(recording)
    if gain >= GOOD:
        return ""
    estimate = estimate_calibration(recording, gains)
    if estimate.state == "no fit":
        return _misfit(recording, estimate.reason)
    found = faults(recording, estimate.recording)
    uncorrected = adapted_like(estimate.recording, recording)
    if not found or estimate.gain < max(gains.gain(uncorrected), 0) + COSTLY:
        return ""
    if np.array_equal(applied_to(estimate.recording).calibration.homography or [], np.eye(3)):
        gains.errors(recording)  # events that lie outside the frame say so themselves
    message = _misfit(recording, _listed(found)) + advice(recording, estimate.recording)
    if gain < 0 or "time_scale" in found or is_starved(recording, gains):
        return message
    say(f"{message} The critic expects {gain:+.1f} dB as they are, {estimate.gain:+.1f} if mended.")
    return ""


def advice(recording: Recording, mended: Recording) -> str:
    """The settings that mend the faults, where settings can."""
    now = applied_to(recording).calibration
    wanted = applied_to(mended).calibration
    keys: dict[str, object] = {key: getattr(wanted, key) for key in faults(recording, mended)}
    swap = [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    if not now.homography and np.array_equal(wanted.homography or [], swap):
        keys["swap_xy"] = not now.swap_xy
        del keys["homography"]
    if not keys or keys.keys() - Corrections.model_fields.keys():
        return ""
    settings = " ".join(f"data.{key}={str(value).lower()}" for key, value in keys.items())
    flags = []
    for key, value in keys.items():
        flag = f"--{key.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif value is not False:
            flags.append(f"{flag}={value}")
    if not flags:
        return f" Set {settings} in a config."
    return f" Set {settings} in a config, or give {' '.join(flags)}."


def _misfit(recording: Recording, cause: str) -> str:
    return f"The events of {recording.name} do not fit its frames: {cause}."


def _listed(found: Mapping[str, str]) -> str:
    return "; ".join(dict.fromkeys(found.values()))
