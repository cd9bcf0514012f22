"""The critic's verdict on each prediction of a method, and the result that follows from it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evdeblur.calibration.critic import VOXELS, Judge, Verdict
from evdeblur.calibration.tracking import BLURRED
from evdeblur.data.errors import some
from evdeblur.data.io.images import Array, Image, to_float
from evdeblur.data.recording import Recording
from evdeblur.models.checkpoints import default_weights, read_checkpoint

from .method import Method, Prediction
from .network import Network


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
    misfit: bool  # that is not because it was sharp already
    state: dict[str, Any] | None = None  # the tracker's, from which a job can go on after it

    @property
    def name(self) -> str:
        return self.recording.names[self.index]

    @property
    def sharp(self) -> Image:
        return self.frames[len(self.frames) // 2]

    def as_given(self) -> Image:
        """The sharp frame in the form that the blurry one had."""
        if self.kept_blurry:
            warnings.warn(kept_notice([self.name]), stacklevel=3)
        assert self.recording.white is not None
        image = self.recording.white.stored(self.sharp)
        return image[..., 0] if image.shape[2] == 1 else image


def kept_notice(names: list[str]) -> str:
    return f"{len(names)} frame(s) kept blurry, since deblurring would not help them: {some(names)}"


def like(given: Image, image: Image) -> Image:
    """Grey in, grey out, also for a grey picture that is stored as RGB."""
    if (given == given[..., :1]).all():
        image = image.mean(2, keepdims=True).repeat(given.shape[2], axis=2)
    return np.ascontiguousarray(image.clip(0, 1))


@dataclass(frozen=True)
class Judging:
    judge: Judge
    method: Method
    guards: bool = True  # whether a frame that would be harmed is kept blurry

    @cached_property
    def bundled(self) -> bool:
        """Whether the method has weights that the critic knows, by whatever name they came."""
        if not isinstance(method := self.method, Network):
            return False
        ours = read_checkpoint(default_weights(method.traits.stereo)).tensors
        theirs = method.model.state_dict()
        return ours.keys() == theirs.keys() and all(ours[k].equal(theirs[k].cpu()) for k in ours)

    def verdict(self, recording: Recording, prediction: Prediction) -> Verdict | None:
        """None for stored grids, which the critic does not know."""
        if recording.events is None:
            return None
        frame, grid, given = prediction.blurry, prediction.grid, None
        if self.bundled and frame is not None and grid is not None and len(grid) == VOXELS.channels:
            given = frame, grid
        seen = prediction.index, prediction.middle, prediction.disparity
        return self.judge.verdict(recording, *seen, self.bundled, given)

    def result(self, recording: Recording, made: Prediction, verdict: Verdict | None) -> Deblurred:
        blurry, kept = recording.frame(made.index), bool(verdict and verdict.harms and self.guards)
        images = made.frames.permute(0, 2, 3, 1).numpy()
        frames = [to_float(blurry) if kept else like(blurry, image) for image in images]
        disparity = None if made.disparity is None else made.disparity.numpy()
        gain = round(verdict.gain, 2) if verdict else None
        misfit = bool(kept and verdict and verdict.blur >= BLURRED)
        return Deblurred(made.index, recording, blurry, frames, disparity, gain, kept, misfit)
