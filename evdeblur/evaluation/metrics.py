"""Image and disparity metrics. Images are (H, W, 3) float64 in [0, 1]."""

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from evdeblur.data import Array

MAX_PSNR = 100.0  # given to identical images, whose PSNR is infinite


class Unavailable(Exception):
    """A metric cannot be computed, for the reason in the message."""


def psnr(result: Array, truth: Array) -> float:
    """From one mean squared error over all channels."""
    return float(-10 * np.log10(max(np.mean((result - truth) ** 2), 10 ** (-MAX_PSNR / 10))))


def ssim_3d(result: Array, truth: Array) -> float:
    """EFNet's and REFID's: an 11x11x11 Gaussian over height, width and colour, edges repeated."""
    kernel = cv2.getGaussianKernel(11, 1.5)
    across_colours = np.zeros((3, 3))
    for channel in range(3):
        np.add.at(across_colours[channel], (channel + np.arange(-5, 6)).clip(0, 2), kernel[:, 0])

    def mean(image: Array) -> Array:
        smooth = cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
        return cv2.transform(smooth, across_colours)

    a, b = mean(result), mean(truth)
    variances = mean(result * result + truth * truth) - a * a - b * b
    covariance = mean(result * truth) - a * b
    c1, c2 = 0.01**2, 0.03**2
    return float(
        np.mean(
            (2 * a * b + c1) * (2 * covariance + c2) / ((a * a + b * b + c1) * (variances + c2))
        )
    )


def ssim_gaussian(result: Array, truth: Array) -> float:
    """Wang et al.'s on each channel: an 11x11 Gaussian, population covariance, no border."""
    return _skimage(result, truth, 11, gaussian_weights=True, use_sample_covariance=False)


def ssim_skimage(result: Array, truth: Array) -> float:
    """scikit-image's default on each channel: a 7x7 box, sample covariance, no border."""
    return _skimage(result, truth, 7)


def _skimage(result: Array, truth: Array, window: int, **options: bool) -> float:
    if min(result.shape[:2]) < window:
        raise Unavailable(f"this SSIM needs frames of at least {window}x{window} pixels")
    return float(structural_similarity(result, truth, data_range=1, channel_axis=2, **options))


SSIM_FORMS = {"3d": ssim_3d, "gaussian": ssim_gaussian, "skimage": ssim_skimage}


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
