"""The critic's verdict on each prediction of a method."""

from dataclasses import dataclass
from functools import cached_property

import torch

from evdeblur.calibration.critic import VOXELS, Judge, Verdict
from evdeblur.data.recording import Recording
from evdeblur.models.checkpoints import bundled_model, default_weights

from .method import Method, Prediction
from .network import Network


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
        ours = bundled_model(default_weights(method.traits.stereo), method.device).state_dict()
        theirs = method.model.state_dict()
        return ours.keys() == theirs.keys() and all(torch.equal(ours[k], theirs[k]) for k in ours)

    def verdict(self, recording: Recording, prediction: Prediction) -> Verdict | None:
        """None for stored grids, which the critic does not know."""
        if recording.events is None:
            return None
        frame, grid, given = prediction.blurry, prediction.grid, None
        if self.bundled and frame is not None and grid is not None and len(grid) == VOXELS.channels:
            given = frame, grid
        seen = prediction.index, prediction.middle, prediction.disparity
        return self.judge.verdict(recording, *seen, self.bundled, given)
