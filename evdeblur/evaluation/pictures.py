"""Pictures of inputs and results. All are (H, W, 3) uint8."""

import cv2
import numpy as np
import torch
from torch import Tensor

from evdeblur.data.io.drawing import captioned, draw_events, grid_of
from evdeblur.data.io.images import Array, Image, quantise
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.inputs import image_tensor, polarity_sum
from evdeblur.inference.method import Prediction
from stednet import warp


def to_image(frame: Tensor) -> Image:
    """(3, H, W) floats -> (H, W, 3) uint8."""
    return quantise(frame.permute(1, 2, 0).nan_to_num().numpy())


def side_by_side(
    blurry: Tensor, grid: Tensor, result: Tensor, truth: Tensor | None = None
) -> Image:
    """Frames are (3, H, W) and the voxel grid (C, H, W)."""
    panels = {
        "blurry": to_image(blurry),
        "events": draw_events(grid.sum(0).numpy()),
        "result": to_image(result),
    } | ({} if truth is None else {"truth": to_image(truth)})
    return grid_of([captioned(image, name) for name, image in panels.items()], 2)


def draw_disparity(disparity: Array, largest: float) -> Image:
    """From blue at 0 to red at `largest`; black where unknown."""
    colours = cv2.applyColorMap(quantise(np.nan_to_num(disparity) / largest), cv2.COLORMAP_TURBO)
    return colours[..., ::-1] * np.isfinite(disparity)[..., None]


def pictures_of(recording: Recording, prediction: Prediction, largest: float) -> dict[str, Image]:
    """Every picture that this prediction allows, by kind. `largest` scales the disparity."""
    index = prediction.index
    blurry = image_tensor(recording.frame(index))
    events = torch.from_numpy(polarity_sum(recording, index))[None]
    truth = image_tensor(recording.truth(index)[0]) if recording.sharp else None
    pictures = {"compare": side_by_side(blurry, events, prediction.middle, truth)}
    if (count := len(prediction.frames)) > 1:
        frames = [
            captioned(to_image(f), f"{k} of {count}") for k, f in enumerate(prediction.frames, 1)
        ]
        pictures["sequence"] = grid_of([captioned(to_image(blurry), "blurry"), *frames], 4)
    if prediction.disparity is not None:
        aligned = warp(events[None], prediction.disparity[None, None])[0]
        largest = largest or max(float(prediction.disparity.max()), 1)
        panels = {
            "events as recorded": draw_events(events[0].numpy(), to_image(blurry)),
            "events aligned": draw_events(aligned[0].numpy(), to_image(blurry)),
            f"disparity, 0 to {largest:g} px": draw_disparity(
                prediction.disparity.numpy(), largest
            ),
        }
        if (known := recording.true_disparity(index)) is not None:
            panels["true disparity"] = draw_disparity(known, largest)
        pictures["stereo"] = grid_of([captioned(image, name) for name, image in panels.items()], 2)
    return pictures
