"""Images as a user's program holds them: arrays or tensors, alone or in batches."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Image, to_float
from evdeblur.data.io.white import White
from evdeblur.data.parts import describe_value
from evdeblur.data.recording import Recording

from .channel_order import SWAPPED, has_swapped_colours
from .evaluator import frames_to_score
from .scorer import Scorer
from .scores import FrameScores, Scores


def as_arrays(value: Any) -> Any:
    """With an array for each tensor in it, whatever its device."""
    if isinstance(value, Tensor):
        narrow = value.is_floating_point() and value.itemsize < 4  # NumPy has no bfloat16
        return (value.float() if narrow else value).numpy(force=True)
    if isinstance(value, Mapping):
        return {key: as_arrays(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_arrays(item) for item in value]
    return value


def images_of(value: Any, name: str) -> list[Image]:
    """Each as (H, W, 1 or 3). Where the shape leaves a doubt, a tensor's channels come first."""
    if isinstance(value, Iterable) and not isinstance(value, Tensor | np.ndarray | str | Mapping):
        return [image for item in value for image in images_of(item, name)]
    array = np.asarray(as_arrays(value))
    if array.ndim < 2 or array.dtype.kind not in "iuf" or not array.size:
        raise UserError(f"The {name} must be one image or several, not {describe_value(value)}.")
    channels_first = array.ndim > 2 and array.shape[-3] in (1, 3)
    channels_last = array.ndim > 2 and array.shape[-1] in (1, 3)
    if channels_first and (isinstance(value, Tensor) or not channels_last):
        array = np.moveaxis(array, -3, -1)
    elif not channels_last:
        if array.ndim > 3 or (array.ndim == 3 and array.shape[-1] <= 4):
            raise UserError(f"The {name} has the shape {array.shape}; images have 1 or 3 channels.")
        array = array[..., None]
    return list(array.reshape(-1, *array.shape[-3:]))


def pairs_of(result: Any, truth: Any, what: str = "result") -> list[tuple[Image, Image]]:
    """Floats run from 0 to 1, and integers to the white level that both sides fit."""
    sides = {what: images_of(result, what), "truth": images_of(truth, "truth")}
    ours = [image.shape[:2] for image in sides[what]]
    theirs = [image.shape[:2] for image in sides["truth"]]
    if ours != theirs or not ours:
        raise UserError(
            f"The {what} has {len(ours)} image(s) of {sorted(set(ours))}, and the truth "
            f"{len(theirs)} of {sorted(set(theirs))}. They must match."
        )
    for name, images in sides.items():
        floats = [image for image in images if image.dtype.kind == "f"]
        if not all(np.isfinite(image).all() for image in floats):
            raise UserError(f"The {name} holds values that are not finite.")
        if any((image.max() if name == "truth" else image.mean()) > 2 for image in floats):
            raise UserError(f"The {name} is far above 1. Floats must run from 0 to 1, not to 255.")
    both = [*sides[what], *sides["truth"]]
    whites = {
        dtype: White.of((x for x in both if x.dtype == dtype), f"The {what} or truth")
        for dtype in {image.dtype for image in both if image.dtype.kind != "f"}
    }
    read = [whites[x.dtype].read(x) if x.dtype in whites else x for x in both]
    return list(zip(read[: len(ours)], read[len(ours) :], strict=True))


def score_arrays(result: Any, truth: Any, blurry: Any, scorer: Scorer) -> Scores:
    """`truth` may be a recording, whose frames then count as they do in a test."""
    if isinstance(truth, Recording):
        if blurry is not None:
            raise UserError(f"{truth.name} has its own blurry frames. Leave out blurry=.")
        return _score_against_recording(images_of(result, "result"), truth, scorer)
    sharp = images_of(truth, "truth")
    pairs = pairs_of(result, sharp)
    inputs: list[Image | None] = [None] * len(pairs)
    if blurry is not None:
        inputs = [image for image, _ in pairs_of(blurry, sharp, "blurry input")]
    frames = []
    for k, (ours, theirs) in enumerate(pairs):
        frames.append(_score(scorer, k, ours, theirs, inputs[k]))
    return Scores(frames, scorer.missing)


def _score_against_recording(results: list[Image], recording: Recording, scorer: Scorer) -> Scores:
    if len(results) != len(recording):
        raise UserError(
            f"The result has {len(results)} image(s), and {recording.name} {len(recording)} "
            "frame(s). They must match."
        )
    white = recording.white
    frames = []
    for _, k in frames_to_score([recording], scorer.protocol):
        result = results[k]
        if white and result.dtype == white.dtype and result.dtype.kind != "f":  # as from `deblur`
            result = to_float(white.read(result))
        ours, theirs = pairs_of(result, to_float(recording.truth(k)[0]))[0]
        frames.append(_score(scorer, k, ours, theirs, recording.frame(k)))
    return Scores(frames, scorer.missing)


def _score(
    scorer: Scorer, number: int, result: Image, truth: Image, blurry: Image | None
) -> FrameScores:
    scorer.check_colour(result, truth, f"Image {number} of the result", "grey=True", blurry)
    if has_swapped_colours(result, truth):
        warnings.warn(SWAPPED, stacklevel=2)
    still = None if blurry is None else scorer.equals_truth(blurry, truth)
    return FrameScores("", str(number), scorer(result, truth), still=still)
