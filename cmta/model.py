"""CMTA, whole (Fig. 2)."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, nn

from .attention import ChannelAttention
from .blocks import MLP, Pyramid, ResBlock, join, pad
from .config import CMTAConfig
from .crife import CRIFE, JoinAndConv
from .decoder import Decoder
from .dynamic_filter import DynamicFilter
from .ecitfa import ECITFA, CrossAttention, JoinFrames
from .encoder import PyramidEncoder
from .extras.colouring import Recolour
from .extras.kaiming import start_like_kaiming
from .extras.logarithm import add_to_logarithm
from .extras.merging import Merge, drafts
from .sharing import Steps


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
        only_three = config.ecitfa and not config.cascade
        self.window = 2 * (min(config.neighbours, 1) if only_three else config.neighbours) + 1
        self.clip_length = self.window + 2 * config.merge

        fusion = CRIFE if config.crife else JoinAndConv
        self.crife = fusion(config, event_channels)
        self.encoder = PyramidEncoder(config.widths[0], config.widths, config.encoder_blocks)
        if config.ecitfa:
            two_grids = 2 * event_channels
            self.event_encoder = PyramidEncoder(two_grids, config.widths, config.event_blocks)
        self.ecitfa = ECITFA(config) if config.ecitfa else JoinFrames(config)
        self.decoder = Decoder(config)
        # Not in the paper: see extras/.
        self.recolour = Recolour() if config.recolour else None
        self.merge = Merge() if config.merge else None
        if config.kaiming:
            start_like_kaiming(self)

    def forward(self, frames: Tensor, events: Tensor) -> dict[str, Tensor]:
        """Deblur the middle frame. H and W may be anything.

        Args:
            frames: (B, T, 3, H, W), RGB in [0, 1]. T is odd. A clip shorter than `clip_length`
                counts as if its outer frames were repeated; a longer one is used from the middle.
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
        b, e = frames.unbind(1), events.unbind(1)
        return self.deblur(Steps(self.training), clip, [b[k] for k in clip], [e[k] for k in clip])

    def stream(self) -> Callable[[Sequence[int], list[Tensor], list[Tensor]], dict[str, Tensor]]:
        """`deblur` for the clips of one video in time order, without repeating work."""
        return partial(self.deblur, Steps(batch=False))

    def deblur(
        self, steps: Steps, clip: Sequence[int], b: list[Tensor], e: list[Tensor]
    ) -> dict[str, Tensor]:
        """The frames' numbers in the video, each B_k (B, 3, H, W) and each E_k (B, C, H, W)."""
        steps.forget_before(clip[0])
        f = steps.each(self.encode_frame, [(k,) for k in clip], zip(b, e, strict=True))
        gap = min(self.config.neighbours, 1)  # with P = 0, a frame is its own neighbour
        pairs, grids = (list(zip(x, x[gap:], strict=False)) for x in (clip, e))
        eps = steps.each(self.encode_events, pairs, grids) if self.config.ecitfa else []

        def residual(t: int) -> Tensor:
            first, stop = t - self.window // 2, t + self.window // 2 + 1
            numbers, near, between = clip[first:stop], f[first:stop], eps[first : stop - gap]
            # eq. 6 to 14
            aligned = self.cascade(steps, numbers, near, between) if eps else self.ecitfa(*near)
            return self.decoder(aligned, b[t].shape[2:])

        middle = len(clip) // 2
        if not (self.config.log_residual or self.recolour or self.merge):
            return {"frames": (b[middle] + residual(middle))[:, None]}  # eq. 15

        # Not in the paper: see extras/.
        def sharp(t: int) -> Tensor:
            add = add_to_logarithm if self.config.log_residual else Tensor.add
            result = add(b[t], residual(t))
            return self.recolour(b[t], result) if self.recolour else result

        result = self.merge(*drafts(steps, clip, b, e, sharp)) if self.merge else sharp(middle)
        return {"frames": result[:, None]}

    def encode_frame(self, frame: Tensor, events: Tensor) -> Pyramid:
        """B_k (B, 3, H, W) and E_k (B, C, H, W) -> 𝒢_k (eq. 1 to 5) -> ℱ_k."""
        return self.encoder(self.crife(pad(frame, "replicate"), pad(events, "constant")))

    def encode_events(self, earlier: Tensor, later: Tensor) -> Pyramid:
        """E_k and E_k+1, (B, C, H, W) each -> ε[k, k+1]."""
        return self.event_encoder(pad(join(earlier, later), "constant"))

    def cascade(
        self, steps: Steps, clip: Sequence[int], f: list[Pyramid], eps: list[Pyramid]
    ) -> Pyramid:
        """Every ℱ_k of a clip and the ε between them -> ℱ̂_t, aligned inwards from both ends."""
        if len(f) == 1:  # P = 0
            f, eps = 3 * f, 2 * eps
        ends = [tuple(clip[:3]), tuple(clip[-3:])]
        while len(f) > 3:
            from_left = (*f[:3], *eps[:2])  # eq. 7
            from_right = (*f[-3:], *eps[-2:])  # eq. 8
            left, right = steps.each(self.ecitfa, ends, [from_left, from_right])
            f, eps = [left, *f[2:-2], right], eps[1:-1]
            # Only the first round takes no aligned feature, so clips share no other.
            steps, ends = Steps(steps.batch), [(0,), (1,)]
        return self.ecitfa(*f, *eps)  # eq. 9

    def repeated_blocks(self) -> list[nn.Module]:
        """The modules that are compiled, each on its own. Those that are alike compile once."""
        kinds = ResBlock, MLP, ChannelAttention, CrossAttention, DynamicFilter
        return [module for module in self.modules() if isinstance(module, kinds)]

    def heavy_blocks(self) -> list[nn.Module]:
        """The modules whose activations are worth recomputing in the backward pass."""
        blocks = [self.crife, *self.encoder.scales, *self.decoder.scales]
        if isinstance(self.ecitfa, ECITFA):
            blocks += [*self.event_encoder.scales, *self.ecitfa.ctfa]
        return blocks
