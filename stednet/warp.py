"""Backward warping along rows (eq. 5 and 7)."""

import torch
from torch import Tensor


def warp(x: Tensor, disparity: Tensor, released: bool = False) -> Tensor:
    """Read `x` at column u - d, linearly, with zeros outside.

    Args:
        x: (B, C, H, W).
        disparity: (B, G, H, W) in pixels. Map g moves the g-th of G equal groups of channels.
        released: Read column (u - d) W / (W - 1) - 0.5 and row v H / (H - 1) - 0.5 instead, as
            the authors' code does. That is off by up to half a pixel, but their weights expect it.
    """
    batch, channels, height, width = x.shape
    groups = disparity.shape[1]
    x = x.permute(0, 2, 3, 1)  # (B, H, W, C)
    columns = torch.arange(width, device=x.device)[:, None] - disparity.float().permute(0, 2, 3, 1)
    if released:
        x = _stretch_rows(x)
        columns = columns * width / (width - 1) - 0.5

    # One table row for each pixel and group, so that all groups are warped in one look-up.
    table = x.reshape(-1, channels // groups)
    line = torch.arange(batch * height, device=x.device).view(batch, height, 1, 1) * width
    group = torch.arange(groups, device=x.device)
    left, right = (
        (table.index_select(0, ((line + at) * groups + group).flatten()), weight.reshape(-1, 1))
        for at, weight in _neighbours(columns, width, x.dtype)
    )
    warped = torch.addcmul(left[0] * left[1], *right)
    return warped.view(batch, height, width, channels).permute(0, 3, 1, 2)


def _neighbours(position: Tensor, size: int, dtype: torch.dtype) -> list[tuple[Tensor, Tensor]]:
    """The index and weight of the two samples around each position; those outside weigh 0."""
    floor = position.detach().floor()
    fraction = position - floor
    return [
        (index.long().clamp(0, size - 1), (weight * ((index >= 0) & (index < size))).to(dtype))
        for index, weight in ((floor, 1 - fraction), (floor + 1, fraction))
    ]


def _stretch_rows(x: Tensor) -> Tensor:
    """The vertical part of the released warp, on (B, H, W, C)."""
    height = x.shape[1]
    rows = torch.arange(height, device=x.device).float() * height / (height - 1) - 0.5
    (above, above_weight), (below, below_weight) = _neighbours(rows, height, x.dtype)
    return torch.addcmul(
        x.index_select(1, above) * above_weight.view(-1, 1, 1),
        x.index_select(1, below),
        below_weight.view(-1, 1, 1),
    )
