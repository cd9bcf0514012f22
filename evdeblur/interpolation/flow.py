"""Optical flow, and warping by it."""

import cv2
import numpy as np

from evdeblur.data.io.images import Array, Image

SMALLEST = 32  # pixels a side that DIS needs for its pyramid


def optical_flow(source: Array, target: Array) -> Array:
    """DIS (Kroeger et al., ECCV 2016) between 8-bit grey images. Its variational step is left out,
    since that trusts brightness more than an event integral deserves."""
    height, width = source.shape
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    solver.setVariationalRefinementIterations(0)
    padding = 0, max(SMALLEST - height, 0), 0, max(SMALLEST - width, 0)
    padded = (cv2.copyMakeBorder(x, *padding, cv2.BORDER_REPLICATE) for x in (source, target))
    return solver.calc(*padded, None)[:height, :width]  # type: ignore[call-overload]


def warp(image: Image, flow: Array) -> Image:
    """Each pixel takes the value of `image` at its own place plus `flow`, (h, w, 2)."""
    y, x = np.indices(image.shape[:2], np.float32, sparse=True)
    places = x + flow[..., 0], y + flow[..., 1]
    return cv2.remap(image, *places, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
