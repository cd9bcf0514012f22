"""CMTA, whole (Fig. 2)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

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
from .sharing import StepCache


class Triple(NamedTuple):
    """What one step of ECITFA takes: ℱ of three time steps, and the ε between them."""

    previous: Pyramid
    current: Pyramid
    following: Pyramid
    eps_before: Pyramid
    eps_after: Pyramid


class CMTA(nn.Module):
    """Deblurs the middle one of 2P + 1 frames, given the events of each exposure."""

    output_frames = 1

    def __init__(
        self, config: CMTAConfig | None = None, event_channels: int = 16, **settings: Any
    ) -> None:
        """`settings` are fields of `config`, and take the place of its own."""
        super().__init__()
        config = replace(config or CMTAConfig(), **settings)
        self.config = config
        if config.crife and event_channels % config.slices:
            raise ValueError(
                f"{event_channels} event channels cannot be cut into {config.slices} slices"
            )
        self.event_channels = event_channels
        neighbours = config.neighbours
        if config.ecitfa and not config.cascade:  # one step aligns only three frames
            neighbours = min(neighbours, 1)
        self.window = 2 * neighbours + 1
        self.clip_length = self.window + 2 if config.merge else self.window

        fusion = CRIFE if config.crife else JoinAndConv
        self.crife = fusion(config, event_channels)
        self.encoder = PyramidEncoder(config.widths[0], config.widths, config.encoder_blocks)
        self.ecitfa: nn.Module
        if config.ecitfa:
            two_grids = 2 * event_channels
            self.event_encoder = PyramidEncoder(two_grids, config.widths, config.event_blocks)
            self.ecitfa = ECITFA(config)
        else:
            self.ecitfa = JoinFrames(config)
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
        b = frames.unbind(1)
        e = events.unbind(1)
        cache = StepCache(batch=self.training)
        return self.deblur(cache, clip, [b[k] for k in clip], [e[k] for k in clip])

    def stream(self) -> Callable[[Sequence[int], list[Tensor], list[Tensor]], dict[str, Tensor]]:
        """`deblur` for the clips of one video in time order, without repeating work."""
        return partial(self.deblur, StepCache(batch=False))

    def deblur(
        self, cache: StepCache, clip: Sequence[int], b: list[Tensor], e: list[Tensor]
    ) -> dict[str, Tensor]:
        """The frames' numbers in the video, each B_k (B, 3, H, W) and each E_k (B, C, H, W)."""
        cache.forget_before(clip[0])
        f = cache.run(self.encode_frame, [(k,) for k in clip], zip(b, e, strict=True))
        eps = []
        if self.config.ecitfa:
            eps = cache.run(self.encode_events, self._pairs(clip), self._pairs(e))

        def sharp(t: int) -> Tensor:
            aligned = self.align_window(cache, clip, f, eps, t)  # eq. 6 to 14
            residual = self.decoder(aligned, b[t].shape[2:])
            if self.config.log_residual:  # not in the paper
                result = add_to_logarithm(b[t], residual)
            else:
                result = b[t] + residual  # eq. 15
            if self.recolour is not None:  # not in the paper
                result = self.recolour(b[t], result)
            return result

        if self.merge is None:
            middle = sharp(len(clip) // 2)
        else:  # not in the paper
            previous, current, following = drafts(cache, clip, b, e, sharp)
            middle = self.merge(previous, current, following)
        return {"frames": middle[:, None]}

    def _pairs[T](self, items: Sequence[T]) -> list[tuple[T, T]]:
        """Each with the next. With P = 0, a frame is its own neighbour."""
        if self.config.neighbours == 0:
            return [(item, item) for item in items]
        return list(pairwise(items))

    def encode_frame(self, frame: Tensor, events: Tensor) -> Pyramid:
        """B_k (B, 3, H, W) and E_k (B, C, H, W) -> 𝒢_k (eq. 1 to 5) -> ℱ_k."""
        return self.encoder(self.crife(pad(frame, "replicate"), pad(events, "constant")))

    def encode_events(self, earlier: Tensor, later: Tensor) -> Pyramid:
        """E_k and E_k+1, (B, C, H, W) each -> ε[k, k+1]."""
        return self.event_encoder(pad(join(earlier, later), "constant"))

    def align_window(
        self, cache: StepCache, clip: Sequence[int], f: list[Pyramid], eps: list[Pyramid], t: int
    ) -> Pyramid:
        """Every ℱ_k of a clip and the ε between them -> ℱ̂_t, from the window around place t."""
        first = t - self.window // 2
        last = t + self.window // 2
        if not self.config.ecitfa:  # Ver.1 and Ver.2 of Table 4
            return self.ecitfa(*f[first : last + 1])
        if self.config.neighbours == 0:
            return self.ecitfa(f[t], f[t], f[t], eps[t], eps[t])
        return self.cascade(cache, clip[first : last + 1], f[first : last + 1], eps[first:last])

    def cascade(
        self, cache: StepCache, clip: Sequence[int], f: list[Pyramid], eps: list[Pyramid]
    ) -> Pyramid:
        """Every ℱ_k of a window and the ε between them -> ℱ̂_t, aligned inwards from both ends."""
        keys = [tuple(clip[:3]), tuple(clip[-3:])]
        while len(f) > 3:
            from_left = Triple(f[0], f[1], f[2], eps[0], eps[1])  # eq. 7
            from_right = Triple(f[-3], f[-2], f[-1], eps[-2], eps[-1])  # eq. 8
            left, right = cache.run(self.ecitfa, keys, [from_left, from_right])
            f = [left, *f[2:-2], right]
            eps = eps[1:-1]
            # Only the first round takes no aligned feature, so clips share no other.
            cache = StepCache(cache.batch)
            keys = [(0,), (1,)]
        previous, current, following = f
        eps_before, eps_after = eps
        return self.ecitfa(previous, current, following, eps_before, eps_after)  # eq. 9

    def repeated_blocks(self) -> list[nn.Module]:
        """The modules that are compiled, each on its own. Those that are alike compile once."""
        kinds = ResBlock, MLP, ChannelAttention, CrossAttention, DynamicFilter
        return [module for module in self.modules() if isinstance(module, kinds)]

    def heavy_blocks(self) -> list[nn.Module]:
        """The modules whose activations are worth recomputing in the backward pass."""
        parts: list[nn.Module] = [self.crife, self.encoder, self.decoder]
        if self.config.ecitfa:
            parts += [self.event_encoder, self.ecitfa]
        blocks: list[nn.Module] = []
        for part in parts:
            if isinstance(part, PyramidEncoder | Decoder):
                blocks += part.scales
            elif isinstance(part, ECITFA):
                blocks += part.ctfa
            else:  # CRIFE, or what has replaced one of the others
                blocks.append(part)
        return blocks
