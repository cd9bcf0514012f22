"""Sharpening colour by brightness.

Events show brightness alone, so colour stays smeared. But near an edge between two surfaces, colour
is a linear function of brightness, and blur leaves that line as it is. So its slope, fitted in the
blurry frame, turns a correction of brightness into one of colour.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..blocks import ResBlock, conv, join, pad
from .flow import smooth

WINDOWS = (3, 7)  # in half-size pixels; two such boxes in a row weigh each pixel's surroundings
WIDTH = 12


class Recolour(nn.Module):
    """A small network weighs guesses at the change of colour. Brightness stays as it is.

    Cameras record colour more softly than brightness, so the guesses are made at half size.
    """

    def __init__(self) -> None:
        super().__init__()
        last = conv(WIDTH, 4)
        for parameter in last.parameters():
            parameter.data.mul_(0.1)
        self.judge = nn.Sequential(conv(11, WIDTH), nn.ReLU(inplace=True), ResBlock(WIDTH), last)

    def forward(self, blurry: Tensor, sharp: Tensor) -> Tensor:
        """(B, 3, H, W) each -> (B, 3, H, W), float32."""
        height, width = sharp.shape[2:]
        blurry, change = (pad(x.float(), "replicate") for x in (blurry, sharp - blurry))
        with torch.autocast(sharp.device.type, enabled=False):
            guesses, evidence = _guess(F.avg_pool2d(blurry, 2), F.avg_pool2d(change, 2))
        shares = (0.2 + 2 * self.judge(evidence).float()).split(1, dim=1)
        coarse = shares[0] * guesses[0] + shares[1] * guesses[1] + shares[2] * guesses[2]
        brighter = brightness(change)
        fine = _doubled(shares[3]) * (change - brighter - _doubled(guesses[0]))
        return (blurry + brighter + _doubled(coarse) + fine)[:, :, :height, :width]


def _guess(blurry: Tensor, change: Tensor) -> tuple[list[Tensor], Tensor]:
    """CMTA's own change of colour and one for each window, and 11 channels to judge them by."""
    brighter = brightness(change)
    slopes, fits = zip(*(colour_line(blurry, window) for window in WINDOWS), strict=True)
    guesses = [change - brighter, *(slope * brighter for slope in slopes)]

    seen = [x.detach() for x in (*guesses, brighter)]
    sizes = [x.square().mean(1, keepdim=True) for x in seen]
    alike = [
        2 * (seen[i] * seen[k]).mean(1, keepdim=True) / (sizes[i] + sizes[k] + 1e-6)
        for i, k in ((0, 1), (0, 2), (1, 2))
    ]
    evidence = join((100 * join(*sizes, *fits).sqrt()).log1p() / 2, *alike)
    return guesses, evidence.contiguous(memory_format=torch.channels_last)


def colour_line(image: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Fit colour = slope * brightness + offset around each pixel of (B, 3, H, W).

    Returns:
        The slope, (B, 3, H, W), and the variances of the brightness and of the colour
        that the line leaves unexplained, (B, 2, H, W).
    """
    y = brightness(image)
    c = image - y
    planes = join(y, y * y, (c * c).mean(1, keepdim=True), c, c * y)
    means = smooth(smooth(planes.contiguous(memory_format=torch.channels_last), window), window)
    y, yy, cc, c, cy = means.split([1, 1, 1, 3, 3], dim=1)
    variance, covariance = yy - y * y, cy - c * y
    slope = covariance / (variance + 1e-4)
    unexplained = cc - (c * c + slope * covariance).mean(1, keepdim=True)
    return slope, join(variance, unexplained).clamp(min=1e-7)


def brightness(image: Tensor) -> Tensor:
    return 0.299 * image[:, :1] + 0.587 * image[:, 1:2] + 0.114 * image[:, 2:]


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="bilinear")
