"""Leaving still parts of a frame alone.

Near a frame's left edge and behind occlusions, the event camera does not see what moves. St-EDNet
therefore learns to sharpen without events, and then also sharpens what never moved.
"""

from torch import Tensor
from torch.nn import functional as F

CELL = 8  # pixels
BUSY = 0.1  # events per pixel, above which a region counts as moving


def motion_share(events: Tensor, max_disparity: int) -> Tensor:
    """From 0 where no event fell within the disparity range, to 1 where the scene moves.

    Args:
        events: (B, C, H, W), unnormalised, before alignment; H and W are multiples of 8.

    Returns:
        (B, 1, H, W).
    """
    density = F.avg_pool2d(events.abs().sum(1, keepdim=True), CELL)
    reach = max_disparity // CELL + 1
    nearby = F.avg_pool2d(F.pad(density, (reach, reach, 2, 2), "replicate"), (5, 2 * reach + 1), 1)
    return F.interpolate((nearby / BUSY).clamp(max=1.0), scale_factor=float(CELL), mode="bilinear")
