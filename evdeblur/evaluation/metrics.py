"""Image and disparity metrics. Images are (3, H, W) float64 tensors in [0, 1], on any device."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from evdeblur.data.compiled import compiled
from evdeblur.data.io.images import Array, to_rgb

MAX_PSNR = 100.0  # given to identical images, whose PSNR is infinite
C1, C2 = 0.01**2, 0.03**2


class Unavailable(Exception):
    """A metric cannot be computed, for the reason in the message."""


def psnr(result: Tensor, truth: Tensor) -> float:
    """From one mean squared error over all channels."""
    differences = ((a - b).flatten() for a, b in zip(result, truth, strict=True))
    error = sum(float(torch.dot(d, d)) for d in differences) / result.numel()
    return float(-10 * np.log10(max(error, 10 ** (-MAX_PSNR / 10))))


def ssim(
    result: Tensor, truth: Tensor, window: Array, in_3d: bool = False, unbias: float = 1
) -> float:
    """Wang et al., 2004, on each channel and without the border that `window` would overhang.

    `in_3d`, the window spans the colours too, and edges are repeated. `unbias` scales variances.
    """
    reach, mixing = len(window) // 2, np.eye(3)
    if in_3d:
        mixing = np.array(
            [np.bincount((c + np.arange(-reach, reach + 1)).clip(0, 2), window) for c in range(3)]
        )
    elif min(result.shape[1:]) < len(window):
        raise Unavailable(f"this SSIM needs frames of at least {len(window)}x{len(window)} pixels")
    job = window, mixing, C2 / unbias, 0 if in_3d else reach
    if result.is_cpu:  # where torch's float64 convolution is slow
        return _mean_by_rows(result.contiguous().numpy(), truth.contiguous().numpy(), *job)
    return mean_by_convolution(result, truth, *job)


def _similarity(a: Any, b: Any, squares: Any, product: Any, c2: float) -> Any:
    """From the local means of x, y, x² + y² and xy."""
    means, both = a * a + b * b, 2 * a * b
    return (both + C1) * (2 * product - both + c2) / ((means + C1) * (squares - means + c2))


def mean_by_convolution(
    x: Tensor, y: Tensor, window: Array, mixing: Array, c2: float, border: int
) -> float:
    moments = torch.stack([x, y, x * x + y * y, x * y])
    moments = F.pad(moments, [len(window) // 2 - border] * 4, "replicate")
    along = x.new_tensor(np.multiply.outer(mixing, window))[:, :, None]  # (3, 3, 1, taps)
    down = x.new_tensor(window).expand(3, 1, 1, -1).mT
    a, b, squares, product = F.conv2d(F.conv2d(moments, along), down, groups=3)
    return float(_similarity(a, b, squares, product, c2).mean())


_of_a_pixel = compiled(inline="always", error_model="numpy")(_similarity)


@compiled(fastmath=True, error_model="numpy")
def _mean_by_rows(
    x: Array, y: Array, window: Array, mixing: Array, c2: float, border: int
) -> float:
    """The same, with all that it works on in the CPU's cache."""
    (_, height, width), reach, total = x.shape, len(window) // 2, 0.0
    down, mixed, means = np.empty((4, 3, width)), np.empty(width + 2 * reach), np.empty((4, width))
    for row in range(border, height - border):
        down[:] = 0
        for c, k in np.ndindex(3, len(window)):
            near, weight = min(max(row + k - reach, 0), height - 1), window[k]
            u, v = x[c, near], y[c, near]
            a, b, squares, product = down[0, c], down[1, c], down[2, c], down[3, c]
            for j in range(width):
                a[j] += weight * u[j]
                b[j] += weight * v[j]
                squares[j] += weight * (u[j] * u[j] + v[j] * v[j])
                product[j] += weight * u[j] * v[j]
        for red, green, blue in mixing:
            for moment in range(4):
                rgb, inner, mean = down[moment], mixed[reach:], means[moment]
                for j in range(width):
                    inner[j] = red * rgb[0, j] + green * rgb[1, j] + blue * rgb[2, j]
                mixed[:reach], inner[width:], mean[:] = inner[0], inner[width - 1], 0
                for k in range(len(window)):
                    moved, weight = mixed[k:], window[k]
                    for j in range(width):
                        mean[j] += weight * moved[j]
            for j in range(np.uint64(border), np.uint64(width - border)):
                total += _of_a_pixel(means[0, j], means[1, j], means[2, j], means[3, j], c2)
    return total / (3 * (height - 2 * border) * (width - 2 * border))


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
    ranks = (2 * np.arange(count) + 1) * len(known) // (2 * count)
    return known[ranks].tolist() if len(known) else []


def best_constant_epe(disparities: list[float]) -> float:
    """The error of the best single guess, which is the median."""
    return float(np.abs(np.array(disparities) - np.median(disparities)).mean())
