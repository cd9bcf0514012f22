"""Deblurring and slow motion from Python: no training, config or truth."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

from evdeblur.data.errors import UserError
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.images import Image, to_float

from .job import Job, Request, Weights
from .slow_motion import SlowMotion


def deblur(recording: Any, checkpoint: Weights | None = None, **options: Any) -> Iterator[Image]:
    """Iterate over the mid-exposure frames: (H, W, 3) RGB or (H, W) grey, of the input's type.

    The recording is checked at the call; frames are computed as they are taken. One that
    deblurring would harm comes back as it is, with a warning.

    Args:
        recording: With `events`, `exposures` and camera options, what `open_recording` takes.
        checkpoint: A weights file, a bundled name or a model. By default `cmta-small`, or
            `stednet-small` for a stereo pair.

    Keyword Args:
        method: "edi" for the event double integral, in place of a network; `threshold` is its c.
        config: Names the model of a bare state dict, or the event encoding of a model.
        calibrate: Whether to find and mend a misfit of clock, polarity or view; True by default.
        allow_misfit: Refuse no misfit, and keep no frame blurry.
        allow_no_events, device, precision, tile, trust: As for `evdeblur deblur`.
    """
    return (result.as_given() for result in _job(recording, checkpoint, options).results())


def frames_at(
    recording: Any, times: Iterable[float], checkpoint: Weights | None = None, **options: Any
) -> Iterator[Image]:
    """Iterate over sharp frames at `times`, on the frames' clock, in the form that `deblur` gives.

    It takes the options of `deblur`. The recording and the times are checked at the call. Frames
    are made in time order, so those that are asked for out of order wait in memory.
    """
    if not isinstance(times, Iterable) or isinstance(times, str):
        raise UserError(f"The times must be a sequence of numbers, not {times!r}.")
    job = _job(recording, checkpoint, options)
    slow = SlowMotion(job, times)
    if slow.left_out:
        raise UserError(f"{slow.stereo_notice}. Ask only for times inside the exposures.")
    return _in_turn(job, slow) if len(slow.times) else iter(())


def _job(recording: Any, checkpoint: Weights | None, options: dict[str, Any]) -> Job:
    ours = {f.name: options.pop(f.name) for f in fields(Request) if f.name in options}
    return Job(Request(checkpoint, **ours), open_recording(recording, **options), warnings.warn)


def _in_turn(job: Job, slow: SlowMotion) -> Iterator[Image]:
    first, white = slow.timeline.neighbours(slow.times.min())[0], job.recording.white
    assert white is not None
    stored = (  # rounded like the files from which the command makes its slow motion
        replace(result, frames=[to_float(white.read(white.stored(f))) for f in result.frames])
        for result in job.results(first)
    )
    waiting, turn = dict[int, Image](), 0
    for instant in slow.instants(stored):
        made = replace(instant.nearest, frames=[instant.paint()], kept_blurry=False)
        waiting[instant.number] = made.as_given()
        if slow.noted.total() == len(slow.times):
            for notice in slow.notices():
                warnings.warn(notice, stacklevel=2)
        while turn in waiting:
            yield waiting.pop(turn)
            turn += 1
