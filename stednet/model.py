"""St-EDNet, whole (Fig. 2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .config import StEDNetConfig
from .dblrnet import DblrNet
from .dispnet import DispNet
from .extras.deconvolution import Deconvolution
from .extras.stillness import motion_share
from .warp import warp


class StEDNet(nn.Module):
    """Deblurs a frame with the events of a rectified camera to its right."""

    clip_length = 1
    stereo = True

    def __init__(self, config: StEDNetConfig | None = None, event_channels: int = 36) -> None:
        super().__init__()
        self.config = config = config or StEDNetConfig()
        self.event_channels = event_channels
        self.output_frames = config.frames
        self.max_disparity = config.max_disparity
        self.dispnet = DispNet(config, event_channels) if config.dispnet else None
        self.dblrnet = DblrNet(config, event_channels)
        self.deconvolution = Deconvolution(config.frames) if config.deconvolve else None

    def forward(self, frames: Tensor, events: Tensor) -> dict[str, Tensor]:
        """Deblur one frame. H and W may be anything.

        Args:
            frames: (B, 1, 3, H, W), RGB in [0, 1].
            events: (B, 1, C, H, W), the exposure's voxel grids in the event camera's view.

        Returns:
            "frames": (B, M, 3, H, W), float32, unclamped, from the exposure's start to its end.
            "disparity": (B, 1, H, W), pixels in the frame's view; absent without DispNet.
        """
        batch, count, _, height, width = frames.shape
        if count != 1 or events.shape != (batch, 1, self.event_channels, height, width):
            raise ValueError(
                f"St-EDNet takes frames (B, 1, 3, H, W) and events (B, 1, {self.event_channels}, "
                f"H, W), not {tuple(frames.shape)} and {tuple(events.shape)}"
            )
        padding = (0, (width + 7) // 8 * 8 - width, 0, (height + 7) // 8 * 8 - height)
        frame, grid = (
            F.pad(x[:, 0], padding, mode).contiguous(memory_format=torch.channels_last)
            for x, mode in ((frames, "replicate"), (events, "constant"))
        )
        out, aligned = {}, grid
        if self.dispnet is not None:
            out["disparity"] = self.dispnet(frame, grid)  # eq. 4
            aligned = warp(grid, out["disparity"], self.config.warp == "released")  # eq. 5
        out["frames"] = self.dblrnet(frame, aligned)

        # Not in the paper: see extras/.
        if self.deconvolution is not None:
            out["frames"] = self.deconvolution(frame, out["frames"])
        if self.config.keep_still and not self.training:
            moving = motion_share(grid, self.max_disparity)
            out["frames"] = frame[:, None] + moving[:, None] * (out["frames"] - frame[:, None])
        return {name: value[..., :height, :width] for name, value in out.items()}

    def repeated_blocks(self) -> list[nn.Module]:
        """The modules that are compiled, each on its own. Those that are alike compile once."""
        return list(self.dblrnet.stages)

    def heavy_blocks(self) -> list[nn.Module]:
        """The modules whose activations are worth recomputing in the backward pass."""
        paths = [self.dispnet.frame_path, self.dispnet.event_path] if self.dispnet else []
        return [*paths, *self.dblrnet.stages]
