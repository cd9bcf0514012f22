"""CMTA along a video. Neighbouring clips overlap, so most of a clip's features are known already.

Each ℱ_k, each ε[k, k+1] and each outermost alignment is computed once. The result is `forward`'s.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ..blocks import Pyramid
from .finishing import sharpen
from .merging import Draft

if TYPE_CHECKING:
    from ..model import CMTA


class Stream:
    def __init__(self, model: "CMTA") -> None:
        self.model = model
        # By the numbers of the frames that they depend on: one for ℱ, two for ε, three for ℱ̂.
        self.known: dict[tuple[int, ...], Pyramid] = {}
        self.drafts: dict[tuple[int, ...], Draft] = {}  # for `merge`, likewise

    def __call__(
        self, numbers: Sequence[int], frames: list[Tensor], events: list[Tensor]
    ) -> dict[str, Tensor]:
        """Deblur the middle frame of the video's next clip.

        Args:
            numbers: The places of the clip's frames in the video.
            frames: (B, 3, H, W) each.
            events: (B, C, H, W) each.
        """
        model, clip = self.model, tuple(numbers)
        self.known = {key: value for key, value in self.known.items() if key[0] >= clip[0]}
        if model.merge is None:
            return {"frames": self._deblur(clip, frames, events)[:, None]}
        parts = [slice(k, k + model.window) for k in range(3)]
        self.drafts = {key: self.drafts[key] for key in self.drafts if key[0] >= clip[0]}
        for part in parts:
            if clip[part] not in self.drafts:
                sharp, middle = (
                    self._deblur(clip[part], frames[part], events[part]),
                    model.window // 2,
                )
                self.drafts[clip[part]] = Draft.of(
                    sharp, frames[part][middle], events[part][middle]
                )
        return {"frames": model.merge(*(self.drafts[clip[part]] for part in parts))[:, None]}

    def _deblur(self, clip: tuple[int, ...], frames: list[Tensor], events: list[Tensor]) -> Tensor:
        model, count = self.model, len(clip)
        f = [
            self._once(clip[k : k + 1], model.encode_frame, frames[k], events[k])
            for k in range(count)
        ]
        if not model.config.ecitfa:
            return self._decode(frames[count // 2], model.ecitfa(*f))
        eps = [
            self._once((clip[k], clip[n]), model.encode_events, events[k], events[n])
            for k, n in [*pairwise(range(count))] or [(0, 0)]
        ]
        if count > 3:  # the cascade's first round takes no aligned feature, so clips share it
            left = self._once(clip[:3], model.ecitfa, *f[:3], *eps[:2])
            right = self._once(clip[-3:], model.ecitfa, *f[-3:], *eps[-2:])
            f, eps = [left, *f[2:-2], right], eps[1:-1]
        return self._decode(frames[count // 2], model.cascade(f, eps))

    def _decode(self, blurry: Tensor, aligned: Pyramid) -> Tensor:
        return sharpen(self.model, blurry, self.model.decoder(aligned, blurry.shape[2:]))

    def _once(self, key: tuple[int, ...], step: Callable[..., Pyramid], *arguments: Any) -> Pyramid:
        if key not in self.known:
            self.known[key] = step(*arguments)
        return self.known[key]
