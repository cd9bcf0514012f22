"""CMTA, whole (Fig. 2)."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .blocks import Pyramid, join
from .config import CMTAConfig
from .crife import CRIFE, JoinAndConv
from .decoder import Decoder
from .ecitfa import ECITFA, JoinFrames
from .encoder import PyramidEncoder
from .memo import Frames, Memo


class CMTA(nn.Module):
    """Deblurs the middle one of 2P + 1 frames, given the events of each exposure."""

    output_frames = 1

    def __init__(self, config: CMTAConfig | None = None, event_channels: int = 16) -> None:
        super().__init__()
        self.config = config = config or CMTAConfig()
        if config.crife and event_channels % config.slices:
            raise ValueError(
                f"{event_channels} event channels cannot be cut into {config.slices} slices"
            )
        self.event_channels = event_channels
        self.clip_length = 2 * config.neighbours + 1 if config.cascade or not config.ecitfa else 3

        fusion = CRIFE if config.crife else JoinAndConv
        self.crife = fusion(config, event_channels)
        self.encoder = PyramidEncoder(config.widths[0], config.widths, config.encoder_blocks)
        if config.ecitfa:
            self.event_encoder = PyramidEncoder(
                2 * event_channels, config.widths, config.event_blocks
            )
        self.ecitfa = ECITFA(config) if config.ecitfa else JoinFrames(config)
        self.decoder = Decoder(config)

    def forward(self, frames: Tensor, events: Tensor) -> dict[str, Tensor]:
        """Deblur the middle frame. H and W may be anything.

        Args:
            frames: (B, T, 3, H, W), RGB in [0, 1]. T is odd. A clip shorter than 2P + 1 counts
                as if its outer frames were repeated; a longer one is used from the middle.
            events: (B, T, C, H, W), one voxel grid per exposure.

        Returns:
            "frames": (B, 1, 3, H, W), float32, unclamped.
        """
        batch, count, _, height, width = frames.shape
        if count % 2 == 0 or events.shape != (batch, count, self.event_channels, height, width):
            raise ValueError(
                f"CMTA takes frames (B, T, 3, H, W) with T odd and events (B, T, "
                f"{self.event_channels}, H, W), not {tuple(frames.shape)} and {tuple(events.shape)}"
            )
        reach = self.clip_length // 2
        clip = [min(max(count // 2 + k, 0), count - 1) for k in range(-reach, reach + 1)]
        memo = Memo(batched=self.training)
        return self._deblur(memo, clip, [frames[:, k] for k in clip], [events[:, k] for k in clip])

    def stream(self) -> Callable[[Sequence[int], list[Tensor], list[Tensor]], dict[str, Tensor]]:
        """A function for one video that reuses what earlier clips computed.

        Call it, for clips in time order, with the clip's 2P + 1 frame numbers, its frames
        (B, 3, H, W) and its grids (B, C, H, W). It returns what `forward` would.
        """
        return partial(self._deblur, Memo(batched=False))

    def heavy_blocks(self) -> list[nn.Module]:
        """The modules whose activations are worth recomputing in the backward pass."""
        blocks = [self.crife, *self.encoder.scales, *self.decoder.scales]
        if isinstance(self.ecitfa, ECITFA):
            blocks += [*self.event_encoder.scales, *self.ecitfa.ctfa]
        return blocks

    def cascade(self, memo: Memo, clip: Frames) -> Pyramid:
        """Align inwards from both ends of the clip, then align its middle (eq. 7 to 9)."""
        last = len(clip) - 1

        def feature(k: int) -> Pyramid:
            return memo["F", clip[k : k + 1]]

        def around(k: int, previous: Pyramid, following: Pyramid) -> "list[Pyramid]":
            eps_before, eps_after = memo["ε", clip[k - 1 : k + 1]], memo["ε", clip[k : k + 2]]
            return [previous, feature(k), following, eps_before, eps_after]

        left, right = feature(0), feature(last)
        for k in range(1, last // 2):
            head, tail = clip[: k + 2], clip[last - k - 1 :]
            to_left = around(k, left, feature(k + 1))  # eq. 7
            to_right = around(last - k, feature(last - k - 1), right)  # eq. 8
            if k == 1:  # these see no aligned neighbour, so other clips of a video share them
                memo.compute("F̂", self.ecitfa, {head: to_left, tail: to_right})
                left, right = memo["F̂", head], memo["F̂", tail]
            else:
                inner = Memo(memo.batched)
                inner.compute("F̂", self.ecitfa, {(0,): to_left, (1,): to_right})
                left, right = inner["F̂", (0,)], inner["F̂", (1,)]
        return self.ecitfa(*around(last // 2, left, right))  # eq. 9

    def _deblur(
        self, memo: Memo, numbers: Sequence[int], frames: list[Tensor], events: list[Tensor]
    ) -> dict[str, Tensor]:
        clip = tuple(numbers)
        memo.forget_before(clip[0])
        memo.compute(
            "F", self._encode_frame, {(n,): [[frames[k], events[k]]] for k, n in enumerate(clip)}
        )
        if self.config.ecitfa:
            pairs = {clip[k : k + 2]: [events[k : k + 2]] for k in range(len(clip) - 1)}
            memo.compute("ε", self._encode_events, pairs)
            aligned = self.cascade(memo, clip)
        else:
            aligned = self.ecitfa(*(memo["F", (n,)] for n in clip))
        blurry = frames[len(clip) // 2]
        residual = self.decoder(aligned)[:, :, : blurry.shape[2], : blurry.shape[3]]
        return {"frames": (blurry + residual.float())[:, None]}  # eq. 15

    def _encode_frame(self, inputs: list[Tensor]) -> Pyramid:
        frame, events = inputs
        return self.encoder(self.crife(_pad(frame, "replicate"), _pad(events, "constant")))

    def _encode_events(self, pair: list[Tensor]) -> Pyramid:
        return self.event_encoder(_pad(join(*pair), "constant"))


def _pad(x: Tensor, mode: str) -> Tensor:
    """Pad (B, C, H, W) below and on the right to multiples of 4; the result is channels-last."""
    height, width = x.shape[2:]
    padding = (0, (width + 3) // 4 * 4 - width, 0, (height + 3) // 4 * 4 - height)
    return F.pad(x, padding, mode).contiguous(memory_format=torch.channels_last)
