"""What stands in for eq. 15 when any of our additions is on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .merging import Draft

if TYPE_CHECKING:
    from ..model import CMTA

BLACK = 0.02  # added to a brightness in [0, 1] before the logarithm


def sharpen(model: "CMTA", blurry: Tensor, residual: Tensor) -> Tensor:
    """(B, 3, H, W) each. Events measure ratios of brightness, which `log_residual` follows."""
    if model.config.log_residual:
        sharp = (blurry + BLACK) * residual.clamp(max=4).exp() - BLACK
    else:
        sharp = blurry + residual
    return sharp if model.recolour is None else model.recolour(blurry, sharp)


def finish(
    model: "CMTA", frames: list[Tensor], events: list[Tensor], residual: Callable[[int], Tensor]
) -> Tensor:
    """The middle frame of a clip, given the decoder's result for any place in it."""
    t = len(frames) // 2
    if model.merge is None:
        return sharpen(model, frames[t], residual(t))

    def draft(k: int) -> Draft:
        return Draft.of(sharpen(model, frames[k], residual(k)), frames[k], events[k])

    before = current = after = draft(t)
    if frames[t - 1] is not frames[t + 1]:  # else the clip is one frame
        with torch.no_grad():
            before, after = draft(t - 1), draft(t + 1)
    merged: Tensor = model.merge(before, current, after)
    return merged
