"""Image and disparity metrics. Images are (3, H, W) float64 tensors in [0, 1], on any device."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from evdeblur.data import Array, to_rgb

MAX_PSNR = 100.0  # given to identical images, whose PSNR is infinite
C1, C2 = 0.01**2, 0.03**2
STRIP = 48  # rows at a time, which then stay in a CPU's cache


class Unavailable(Exception):
    """A metric cannot be computed, for the reason in the message."""


def psnr(result: Tensor, truth: Tensor) -> float:
    """From one mean squared error over all channels."""
    error = float((result - truth).square_().mean())
    return float(-10 * np.log10(max(error, 10 ** (-MAX_PSNR / 10))))


def ssim(
    result: Tensor, truth: Tensor, window: Array, in_3d: bool = False, unbias: float = 1
) -> float:
    """Wang et al., 2004, on each channel and without the border that `window` would overhang.

    `in_3d`, the window spans the colours too, and edges are repeated. `unbias` scales variances.
    """
    spare, total = len(window) - 1, result.new_zeros(())
    if in_3d:
        result, truth = (F.pad(x, [spare // 2] * 4, "replicate") for x in (result, truth))
    height, width = (side - spare for side in result.shape[1:])
    if min(height, width) < 1:
        raise Unavailable(f"this SSIM needs frames of at least {spare + 1}x{spare + 1} pixels")
    mixing = np.zeros((3, 3))
    for channel in range(3):
        np.add.at(mixing[channel], (channel + np.arange(spare + 1) - spare // 2).clip(0, 2), window)

    def mean(image: Tensor) -> Tensor:
        smooth = _smoothed(image, window)
        return torch.tensordot(image.new_tensor(mixing), smooth, 1) if in_3d else smooth

    rows = STRIP if result.is_cpu else height
    for top in range(0, height, rows):
        x, y = (image[:, top : top + rows + spare] for image in (result, truth))
        a, b = mean(x), mean(y)
        product, squares = a * b, (a * a).addcmul_(b, b)
        variances = mean((x * x).addcmul_(y, y)).sub_(squares).add_(C2 / unbias)
        covariance = mean(x * y).sub_(product).add_(C2 / unbias / 2)
        brightness = product.add_(C1 / 2).div_(squares.add_(C1))
        total += 4 * brightness.mul_(covariance).div_(variances).sum()
    return float(total) / (3 * height * width)


def _smoothed(image: Tensor, window: Array) -> Tensor:
    """Along both axes, where the window fits. On a CPU, torch's float64 convolution is slow."""
    if not image.is_cpu:
        along = image.new_tensor(window).view(1, 1, 1, -1)
        return F.conv2d(F.conv2d(image[:, None], along), along.mT)[:, 0]
    tall, reach = image.reshape(-1, image.shape[2]).numpy(), len(window) // 2
    smooth = torch.from_numpy(cv2.sepFilter2D(tall, -1, window, window)).view(image.shape)
    return smooth[:, reach:-reach, reach:-reach]


_GAUSSIAN = cv2.getGaussianKernel(11, 1.5).ravel()
SSIM_FORMS = {
    "3d": partial(ssim, window=_GAUSSIAN, in_3d=True),  # EFNet's and REFID's
    "gaussian": partial(ssim, window=_GAUSSIAN),
    "skimage": partial(ssim, window=np.full(7, 1 / 7), unbias=49 / 48),  # scikit-image's default
}


def is_still(blurry: Array, truth: Array) -> bool:
    """Whether there is nothing to deblur: no value is more than one level of 255 off the truth."""
    parts = ((blurry[rows], truth[rows]) for rows in (np.s_[::16], np.s_[:]))  # most show it soon
    return all(np.abs(to_rgb(a) - to_rgb(b)).max() < 1.01 / 255 for a, b in parts)


def disparity_errors(result: Array, truth: Array) -> dict[str, float]:
    """The mean error in pixels and the percentages over 1, 3 and 5 px, where `truth` is not NaN."""
    errors = np.abs(result - truth)[np.isfinite(truth)].astype(np.float64)
    if not len(errors):
        return {}
    shares = {f"over_{limit}px": 100 * float(np.mean(errors > limit)) for limit in (1, 3, 5)}
    return {"epe": float(errors.mean()), **shares}


def quantiles(truth: Array, count: int = 1000) -> list[float]:
    """A frame's known disparities, thinned to `count` evenly spaced ranks."""
    known = np.sort(truth[np.isfinite(truth)])
    return (
        known[(2 * np.arange(count) + 1) * len(known) // (2 * count)].tolist() if len(known) else []
    )


def best_constant_epe(disparities: list[float]) -> float:
    """The error of the best single guess, which is the median."""
    return float(np.abs(np.array(disparities) - np.median(disparities)).mean())
