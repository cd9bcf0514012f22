import torch
from torch import Tensor

from stednet.warp import warp

VOXELS = {"bins": 16, "limit": 64}


def for_stednet(grid: Tensor) -> Tensor:
    """(B, 16, H, W) -> (B, 1, 13, H, W): each bin's events, split between the new bins."""
    old, new = (torch.linspace(0, 12, bins, device=grid.device) for bins in (16, 13))
    shares = (1 - (new[:, None] - old).abs()).clamp(min=0)
    return (shares @ grid.flatten(2)).unflatten(2, grid.shape[2:]).float()[:, None]


def warped(grid: Tensor, disparity: Tensor) -> Tensor:
    return warp(grid, disparity)
