"""Asking the bundled critic: what will deblurring gain? Gains are in dB of PSNR."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Window
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.inputs import Inputs
from evdeblur.models.checkpoints import bundled_model
from evdeblur.models.critic import BLOCK, FLOOR
from evdeblur.runtime.devices import autocast, choose_dtype
from stednet.warp import warp

VOXELS = Encoding(bins=16, limit=64)  # what the critic and `cmta-small` take
LARGEST = (720, 1280)  # larger frames are judged in parts
SAMPLE = 96  # the side of the part in which another method is compared with the bundled weights


class Verdict(NamedTuple):
    gain: float
    blur: float  # the blurry frame's expected mean squared error
    harms: bool


@dataclass(frozen=True)
class Judge:
    """Frames are (B, 3, H, W), their grids (B, 16, H, W), and disparities (B, 1, H, W)."""

    device: torch.device

    def _run(self, name: str, part: str, *inputs: Tensor) -> Tensor:
        with torch.no_grad(), autocast(self.device, choose_dtype("auto", self.device)):
            out = getattr(bundled_model(name, self.device), part)(
                *(x.to(self.device) for x in inputs)
            )
        return (out["frames"] if isinstance(out, dict) else out).float().cpu()

    def errors(self, frames: Tensor, grids: Tensor, disparity: Tensor | None = None) -> Tensor:
        """(B, 2, H / 8, W / 8): the squared errors before and after the bundled weights."""
        grids = grids if disparity is None else warp(grids, disparity)
        logs = self._run("critic", "log_errors", frames, grids)
        return logs[:, [0, 1 if disparity is None else 2]].exp()

    def disparity(self, frames: Tensor, grids: Tensor) -> Tensor:
        height, width = frames.shape[2:]
        padded = (
            F.pad(x, (0, -width % 8, 0, -height % 8), "replicate")
            for x in (frames, for_stednet(grids)[:, 0])
        )
        return self._run("stednet-small", "dispnet", *padded)[..., :height, :width]

    def deblurred(self, frames: Tensor, grids: Tensor) -> Tensor:
        return self._run("cmta-small", "forward", frames[:, None], grids[:, None])[:, 0].clamp(0, 1)

    def verdict(
        self,
        recording: Recording,
        index: int,
        result: Tensor,
        disparity: Tensor | None = None,
        bundled: bool = False,
        given: tuple[Tensor, Tensor] | None = None,
    ) -> Verdict:
        """On a frame's `result` (3, H, W), which the `bundled` weights made or any other method.

        `given` may hold the frame and its grid of `VOXELS`, so that they are not read again.
        """
        inputs, sums = Inputs(recording, VOXELS), torch.zeros(3)
        for window in split(recording.size, LARGEST):
            frame, grid = (_cut(x, window) for x in given) if given else read(inputs, index, window)
            frame, grid, ours = frame[None], grid[None], _cut(result, window)[None].clamp(0, 1)
            moved = None if disparity is None else _cut(disparity, window)[None, None]
            if moved is None and recording.stereo:
                moved = self.disparity(frame, grid)
            errors, change = self.errors(frame, grid, moved), _in_blocks((ours - frame) ** 2)
            blur, left = errors.mean((0, 2, 3))
            if not bundled:
                grid = grid if moved is None else warp(grid, moved)
                left = blur * self._share_left(frame, grid, ours, change)
                # Where a result departs further than the truth can, the rest is error for sure.
                beyond = (change.sqrt() - errors[:, :1].sqrt()).clamp(min=0) ** 2
                left = max(left, beyond.mean() + FLOOR)
            sums += torch.stack([blur, left, change.mean()]) * window.height * window.width
        blur, left, changed = (sums / result[0].numel()).tolist()
        gain = 10 * math.log10(blur / left)
        # Other methods, and the stereo model on a misfit, tend to be overrated by about a decibel.
        least = (0.45 if bundled and disparity is None else 1.4) - margin(result[0].numel())
        return Verdict(gain, blur, changed > 2 * FLOOR and gain < least)

    def _share_left(self, frame: Tensor, grid: Tensor, result: Tensor, change: Tensor) -> Tensor:
        """The share of the blur's error that another method leaves, where it changed most.

        The critic knows only `cmta-small`. Its two errors place the truth along the line from the
        blurry frame to that model's result. A method's step along that line is thus judged
        exactly; of its step across it, a part is taken to be detail that the model missed.
        """
        height, width = (min(SAMPLE, side) for side in frame.shape[2:])
        busy = F.avg_pool2d(change, (max(height // BLOCK, 1), max(width // BLOCK, 1)), 1)[0, 0]
        top, left = (BLOCK * place for place in divmod(int(busy.argmax()), busy.shape[1]))
        frame, grid, result = (
            _cut(x, Window(top, left, height, width)) for x in (frame, grid, result)
        )
        blur, error = self.errors(frame, grid).mean((0, 2, 3))
        line, step = self.deblurred(frame, grid) - frame, result - frame
        length = line.square().mean() + FLOOR / 100
        truth = ((blur + length - error) / (2 * length)).clamp(max=(blur / length).sqrt())
        along = (line * step).mean() / length
        missed, across = blur - truth**2 * length, step.square().mean() - along**2 * length
        missed = max(missed, min(error, blur) / 2)
        return ((along - truth) ** 2 * length + missed + (across - missed / 3).clamp(min=0)) / blur


def margin(pixels: int) -> float:
    """The dB by which the critic may misjudge a large change, when it sees so many pixels."""
    return (96 * 128 / pixels) ** 0.25


def decibels(ratio: Tensor) -> Tensor:
    return 10 * ratio.log10()


def read(inputs: Inputs, index: int, window: Window) -> tuple[Tensor, Tensor]:
    return inputs.frame(index, window), torch.from_numpy(inputs.events(index, window))


def split(size: tuple[int, int], largest: tuple[int, int]) -> list[Window]:
    """A frame in equal parts. Up to a pixel for each is left over."""
    rows, columns = (-(-side // most) for side, most in zip(size, largest, strict=True))
    height, width = size[0] // rows, size[1] // columns
    return [
        Window(r * height, c * width, height, width) for r in range(rows) for c in range(columns)
    ]


def for_stednet(grid: Tensor) -> Tensor:
    """(B, 16, H, W) -> (B, 1, 13, H, W): each bin's events, split between the new bins."""
    old, new = (torch.linspace(0, 12, bins, device=grid.device) for bins in (16, 13))
    shares = (1 - (new[:, None] - old).abs()).clamp(min=0)
    return (shares @ grid.flatten(2)).unflatten(2, grid.shape[2:]).float()[:, None]


def _cut(x: Tensor, window: Window) -> Tensor:
    top, left, height, width = window
    return x[..., top : top + height, left : left + width]


def _in_blocks(images: Tensor) -> Tensor:
    return F.avg_pool2d(images.mean(1, keepdim=True), BLOCK, ceil_mode=True)
