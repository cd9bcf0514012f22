"""Deblurring a user's own recording: no training, config or truth."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from evdeblur.calibration.critic import Verdict
from evdeblur.calibration.tracking import BLURRED
from evdeblur.calibration.verdicts import for_the_rig
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.files import some
from evdeblur.data.io.images import Array, Image, to_float
from evdeblur.data.recording import Recording
from evdeblur.models.checkpoints import Trust

from .method import Prediction
from .request import Job, Request


@dataclass(frozen=True)
class Deblurred:
    """Images are (H, W, 1 or 3), grey if the blurry frame is; results are float32 in [0, 1]."""

    index: int
    recording: Recording  # under the calibration that this frame had
    blurry: Image
    frames: list[Image]  # across the exposure
    disparity: Array | None
    expected_gain: float | None  # dB, by the critic; None for stored grids
    kept_blurry: bool  # deblurring would have harmed it, so `frames` are the blurry one
    misfit: bool = False  # that is not because it was sharp already
    state: dict[str, Any] | None = None  # from which `results` can go on after this frame

    @property
    def name(self) -> str:
        return self.recording.names[self.index]

    @property
    def sharp(self) -> Image:
        return self.frames[len(self.frames) // 2]


def deblur(
    recording: Any,
    checkpoint: str | Path | nn.Module | None = None,
    *,
    events: Any = None,
    exposures: Any = None,
    method: str | None = None,
    threshold: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    tile: int | None = None,
    trust: Trust = None,
    config: str | Path | None = None,
    calibrate: bool = True,
    allow_no_events: bool = False,
    allow_misfit: bool = False,
    **options: Any,
) -> Iterator[Image]:
    """Iterate over the mid-exposure frames: (H, W, 3) RGB or (H, W) grey, of the input's type.

    The recording is checked at the call; frames are computed as they are taken. One that
    deblurring would harm comes back as it is, with a warning.

    Args:
        recording: With `events`, `exposures` and `options`, what `open_recording` takes.
        checkpoint: A weights file, a bundled name or a model. By default `cmta-small`, or
            `stednet-small` for a stereo pair.
        method: "edi" for the event double integral, in place of a network; `threshold` is its c.
        config: Names the model of a bare state dict, or the event encoding of a model.
        calibrate: Whether to find and mend a misfit of clock, polarity or view.
        allow_misfit: Refuse no misfit, and keep no frame blurry.
    """
    opened = open_recording(recording, events=events, exposures=exposures, **options)
    request = Request(
        checkpoint,
        method,
        threshold,
        device,
        precision,
        tile,
        trust,
        calibrate,
        allow_no_events,
        allow_misfit,
        config,
    )
    return (as_given(result) for result in results(request.prepare(opened, warnings.warn)))


def calibrate(recording: Any, **options: Any) -> Recording:
    """The recording under the corrections that `evdeblur calibrate` would write.

    It takes what `open_recording` takes. `applied.calibration` of the result holds them.
    """
    return for_the_rig(open_recording(recording, **options), lambda _: None).recording


def as_given(result: Deblurred) -> Image:
    """The sharp frame in the form that the blurry one had."""
    if result.kept_blurry:
        warnings.warn(kept_notice([result.name]), stacklevel=3)
    assert result.recording.white is not None
    image = result.recording.white.stored(result.sharp)
    return image[..., 0] if image.shape[2] == 1 else image


def kept_notice(names: list[str]) -> str:
    return f"{len(names)} frame(s) kept blurry, since deblurring would not help them: {some(names)}"


def results(job: Job, first: int = 0) -> Iterator[Deblurred]:
    """Each frame is judged. Where the tracker then finds a better calibration, it is done again."""
    tracker, count, reviewed = job.tracker, len(job.recording), first - 1
    while first < count:
        for prediction in job.method.predict(job.fitted(), range(first, count)):
            verdict = job.judging.verdict(tracker.current, prediction)
            if verdict and job.tracks and first > reviewed:
                reviewed = first
                if tracker.review(first, verdict):
                    break
            result = finished(tracker.current, prediction, verdict, job.judging.guards)
            yield replace(result, state=tracker.state())
            first += 1


def finished(
    recording: Recording, prediction: Prediction, verdict: Verdict | None, guards: bool
) -> Deblurred:
    blurry = recording.frame(prediction.index)
    kept = bool(verdict and verdict.harms and guards)
    return Deblurred(
        prediction.index,
        recording,
        blurry,
        [to_float(blurry) if kept else _like(blurry, frame) for frame in prediction.frames],
        None if prediction.disparity is None else prediction.disparity.numpy(),
        round(verdict.gain, 2) if verdict else None,
        kept,
        bool(kept and verdict and verdict.blur >= BLURRED),
    )


def _like(blurry: Image, frame: Tensor) -> Image:
    """Grey in, grey out, also for a grey picture that is stored as RGB."""
    image = frame.permute(1, 2, 0).numpy()
    if (blurry == blurry[..., :1]).all():
        image = image.mean(2, keepdims=True).repeat(blurry.shape[2], axis=2)
    return np.ascontiguousarray(image.clip(0, 1))
