"""Slow motion from Python."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from inspect import signature
from pathlib import Path
from typing import Any

from torch import nn

from evdeblur.data.errors import UserError
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.images import Image, to_float

from .deblurring import as_given, deblur, results
from .request import Job, Request
from .slow_motion import SlowMotion, notices_of


def frames_at(
    recording: Any,
    times: Iterable[float],
    checkpoint: str | Path | nn.Module | None = None,
    **options: Any,
) -> Iterator[Image]:
    """Iterate over sharp frames at `times`, on the frames' clock, in the form that `deblur` gives.

    It takes the options of `deblur`. The recording and the times are checked at the call. Frames
    are made in time order, so those that are asked for out of order wait in memory.
    """
    if not isinstance(times, Iterable) or isinstance(times, str):
        raise UserError(f"The times must be a sequence of numbers, not {times!r}.")
    defaults, options = signature(deblur).parameters, options | {"checkpoint": checkpoint}
    request = Request(*(options.pop(f.name, defaults[f.name].default) for f in fields(Request)))
    job = request.prepare(open_recording(recording, **options), warnings.warn)
    slow = SlowMotion(job, times)
    if slow.left_out:
        raise UserError(f"{slow.stereo_notice}. Ask only for times inside the exposures.")
    return _in_turn(job, slow) if len(slow.times) else iter(())


def _in_turn(job: Job, slow: SlowMotion) -> Iterator[Image]:
    first, white = slow.timeline.neighbours(slow.times.min())[0], job.recording.white
    assert white is not None
    stored = (  # rounded like the files from which the command makes its slow motion
        replace(result, frames=[to_float(white.read(white.stored(f))) for f in result.frames])
        for result in results(job, first)
    )
    waiting, turn, noted = dict[int, Image](), 0, Counter[str]()
    for instant in slow.instants(stored):
        made = replace(instant.nearest, frames=[instant.paint()], kept_blurry=False)
        waiting[instant.number] = as_given(made)
        noted[instant.note] += 1
        if noted.total() == len(slow.times):
            for notice in notices_of(noted):
                warnings.warn(notice, stacklevel=2)
        while turn in waiting:
            yield waiting.pop(turn)
            turn += 1
