"""What follows from a finding. `deblur` corrects; `train` and `test` only refuse a clear misfit."""

from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

from evdeblur.data.corrections import Calibration, Corrections, applied_to, correct, give
from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.data.recording import Recording, period_of

from . import views
from .findings import Fault, Finding, examine, fits_at_a_glance

Say = Callable[[str], None]

MOST_SCREENED = 64  # recordings of a split, evenly spread
GROSS = 6  # times a clear fault; a published dataset is refused only for one this large
_CLOCK = {"time_scale", "time_offset"}
_RIG = {"flip_polarity", "swap_xy", "first_pixel", "homography", "stereo"}


def calibrated(
    recording: Recording, on_misfit: Say, say: Say, stereo_model: bool = False
) -> tuple[Recording, Finding]:
    """The recording under what its data clearly supports. What the user gave stays as given.

    `on_misfit` is told if no such correction makes the events fit. It may raise.
    """
    applied = applied_to(recording)
    now = applied.calibration
    keep = applied.given | (_RIG | now.changes().keys() - _CLOCK if applied.file else set())
    finding = _examine_for(stereo_model and "stereo" not in keep, recording, frozenset(keep))
    if applied.file and not any(f.key in _CLOCK and f.size >= 1 for f in finding.faults):
        keep |= _CLOCK  # only another session's clock is a reason to depart from the file
    wanted = finding.calibration.but(**now.model_dump(include=set(keep)))
    kept = [fault for fault in finding.faults if _key_of(fault, finding, now) in keep]
    conflicts = [fault for fault in kept if fault.size >= 1]

    if finding.state == "no fit" or conflicts:
        message = _misfit(recording, finding, conflicts)
        if conflicts:
            keys = {_key_of(fault, finding, now) for fault in conflicts}
            flags = sorted(f"--{key.replace('_', '-')}" for key in keys & applied.given)
            message += (
                f" What you gave is kept as given: leave out {' and '.join(flags)}."
                if flags
                else f" That is under {applied.file}: remove it, or calibrate again."
            )
        on_misfit(message)
    elif finding.state == "no evidence":
        say(f"Whether the events fit the frames cannot be told, since {finding.reason}.")
    elif kept:
        say(f"Kept as given, though {_listed(kept)}.")
    if not recording.has_exposure_lengths and wanted.exposure is None:
        if finding.reason != "nothing moves":
            require_exposures(recording)
        wanted = wanted.but(exposure=period_of(recording) * now.time_scale / 2)

    if applied.file:
        say(f"Applied {applied.file}.")
    mended = [fault.words for fault in finding.faults if fault not in kept]
    if found := mended + additions(now, wanted):
        say(f"Calibrated: {'; '.join(found)}.")
    return correct(recording, wanted), finding


def _examine_for(
    stereo_model: bool, recording: Recording, keep: frozenset[str] | None = None
) -> Finding:
    """A nearly flat scene passes for a shift, which a stereo model's disparity would then lack."""
    finding = examine(recording, keep)
    if stereo_model and _moves_view(finding) and not (recording.stereo or finding.disparity):
        pair = examine(correct(recording, applied_to(recording).calibration.but(stereo=True)), keep)
        rectified = pair.disparity and pair.disparity[0] >= 0 and not _moves_view(pair)
        if rectified and pair.agreement > finding.agreement - 0.1:
            return pair
    return finding


def _moves_view(finding: Finding) -> bool:
    return any(fault.key == "homography" for fault in finding.faults)


def additions(before: Calibration, after: Calibration) -> list[str]:
    """What was learned besides faults, in words."""
    hot = len(after.hot_pixels) - len(before.hot_pixels)
    return [
        *[f"exposures last {after.exposure or 0:g}"] * (after.exposure != before.exposure),
        *["the cameras are a stereo pair"] * (after.stereo and not before.stereo),
        *[f"{hot} hot pixel(s) dropped"] * (hot > 0),
    ]


def _key_of(fault: Fault, finding: Finding, now: Calibration) -> str:
    """A homography that only undoes `swap_xy` is a fault of that."""
    matrix = finding.calibration.homography
    undone = now.swap_xy and matrix and views.orientation(np.array(matrix)).transpose
    return "swap_xy" if fault.key == "homography" and undone else fault.key


def require_exposures(recording: Recording) -> None:
    if not recording.has_exposure_lengths:
        raise UserError(
            f"{recording.name} has a timestamp for each frame, but no exposure times. Give their "
            "length in the timestamps' unit, as --exposure LENGTH or data.exposure=LENGTH."
        )


def check_fit(found: list[Recording], settings: DataSettings, stereo_model: bool) -> None:
    """Refuse events that clearly misfit their frames, unless the config makes them so."""
    for recording in found:
        require_exposures(recording)
    if settings.allow_misfit or settings.name == "simulated":
        return
    published, asked = (
        settings.name in PUBLISHED_COUNTS,
        settings.corrections().keys() - {"exposure", "timestamp"},
    )
    try:
        require_fit(found, published, stereo_model)
    except UserError:
        if not asked:
            raise
        unasked = Corrections().model_dump(include=asked)
        if any(misfit_of(give(r, **unasked), published, stereo_model) for r in found[:1]):
            raise


def require_fit(recordings: Sequence[Recording], published: bool, stereo_model: bool) -> None:
    """Refuse a clear misfit, and change nothing.

    A published dataset is refused only if it has no events or a gross fault that can be named.
    """
    step = len(recordings) // MOST_SCREENED + 1
    for recording in tqdm(recordings[::step], "Checking the fit", leave=False, delay=2):
        if message := misfit_of(recording, published, stereo_model):
            raise UserError(
                f"{message} Nothing is corrected unasked, so that scores stay comparable: run "
                "`evdeblur calibrate` on the recording, or allow this with data.allow_misfit=true."
            )


def misfit_of(recording: Recording, published: bool, stereo_model: bool) -> str:
    """What is clearly wrong with a recording as it is, if anything."""
    if fits_at_a_glance(recording):
        return ""
    finding = _examine_for(stereo_model, recording)
    clear = [fault for fault in finding.faults if fault.size >= (GROSS if published else 1)]
    if finding.disparity and not (recording.stereo or stereo_model or published):
        clear.append(Fault("stereo", "the cameras are a stereo pair", 1))
    if clear or (finding.state == "no fit" and not (published and has_events(recording))):
        return _misfit(recording, finding, clear) + advice(recording, finding)
    return ""


def has_events(recording: Recording) -> bool:
    """In any of a few exposures."""
    source, count = recording.events, len(recording)
    places = {count * k // 8 for k in range(8)}
    return source is None or any(len(source.between(*recording.exposures[k])) for k in places)


def advice(recording: Recording, finding: Finding) -> str:
    """The settings that mend the faults, where settings can."""
    now, wanted = applied_to(recording).calibration, finding.calibration
    keys: dict[str, object] = {f.key: getattr(wanted, f.key) for f in finding.faults if f.size >= 1}
    if "homography" in keys:
        swapped = np.array_equal(keys.pop("homography"), [[0, 1, 0], [1, 0, 0], [0, 0, 1]])  # type: ignore[arg-type]
        if not swapped or now.homography:
            return ""
        keys["swap_xy"] = not now.swap_xy
    if not keys or any(value == getattr(now, key) for key, value in keys.items()):
        return ""
    settings = " ".join(f"data.{key}={str(value).lower()}" for key, value in keys.items())
    flags = " ".join(
        f"--{key.replace('_', '-')}" + f"={value}" * (value is not True)
        for key, value in keys.items()
        if value is not False
    )
    return f" Set {settings} in a config" + f", or give {flags}" * bool(flags) + "."


def _misfit(recording: Recording, finding: Finding, faults: list[Fault]) -> str:
    cause = _listed(faults) if faults else finding.reason
    return f"The events of {recording.name} do not fit its frames: {cause}."


def _listed(faults: list[Fault]) -> str:
    return "; ".join(fault.words for fault in faults)
