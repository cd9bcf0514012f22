"""Training clips: which frames, which crop and which flips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..degrading import Degrade
from ..events.encodings import Encoding
from ..events.views import Flips, Window
from ..parts import OwnCode
from ..recording import Recording
from ..settings import Settings
from .inputs import Inputs, clip_indices


class Augmentation(Settings):
    """Each one that is on is applied to half of the clips."""

    hflip: bool = False
    vflip: bool = False
    transpose: bool = False
    reverse: bool = False  # time runs backwards, so brighter becomes darker


class ClipKey(NamedTuple):
    """All that decides a training sample."""

    seed: int
    epoch: int
    number: int  # of the middle frame, counted through all recordings
    length: int


class Clips(torch.utils.data.Dataset[dict[str, Tensor]]):
    """One clip around each frame of each recording. A clip never crosses into another recording.

    A sample holds "frames" (T, 3, h, w), "events" (T, C, h, w) and "sharp" (M or 1, 3, h, w).
    If asked for and known, it has "disparity" (1, h, w) too.
    The crop shrinks to the smallest frame.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        encoding: Encoding,
        crop: tuple[int, int],
        augmentation: Augmentation,
        outputs: int = 1,
        degrade: Degrade | None = None,
        disparity: bool = False,
    ) -> None:
        self.own_code = OwnCode()  # first: a loader's recordings may hold its objects
        self.recordings = recordings
        self.encoding = encoding
        self.augmentation = augmentation
        self.degrade = degrade or Degrade()
        self.disparity = disparity and any(r.disparity is not None for r in recordings)
        self.starts = np.cumsum([0, *(len(recording) for recording in recordings)])
        self.crop = [min(crop[axis], *(r.size[axis] for r in recordings)) for axis in (0, 1)]
        if augmentation.transpose:
            self.crop = [min(self.crop)] * 2
        # A batch needs one shape, so one recording with only the middle truth decides for all.
        lacking = outputs > 1 and any(not r.has_truth(outputs) for r in recordings)
        self.outputs = 1 if lacking else outputs

    def __len__(self) -> int:
        return int(self.starts[-1])

    def locate(self, number: int) -> tuple[Recording, int]:
        which = int(np.searchsorted(self.starts, number, side="right")) - 1
        return self.recordings[which], number - int(self.starts[which])

    def __getitem__(self, key: ClipKey) -> dict[str, Tensor]:
        rng = np.random.default_rng([key.seed, key.epoch, key.number])
        recording, middle = self.locate(key.number)
        top, left = (int(rng.integers(recording.size[a] - self.crop[a] + 1)) for a in (0, 1))
        window = Window(top, left, self.crop[0], self.crop[1])
        flips = Flips(**{name: on and rng.random() < 0.5 for name, on in self.augmentation})
        faults = np.random.default_rng([key.seed, key.epoch, key.number, self.degrade.seed, 1])
        inputs = Inputs(self.degrade.for_sample(recording, faults), self.encoding)
        clip = inputs.clip(clip_indices(middle, key.length, len(recording)), window, flips)
        if self.disparity:
            clip["disparity"] = inputs.disparity(middle, window, flips)
        return clip | {"sharp": inputs.truth(middle, self.outputs, window, flips)}
