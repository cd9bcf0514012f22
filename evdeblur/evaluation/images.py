"""Images as a user's program holds them: arrays or tensors, alone or in batches."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Image
from evdeblur.data.io.white import White
from evdeblur.data.parts import describe_value


def as_arrays(value: Any) -> Any:
    """With an array for each tensor in it, whatever its device."""
    if isinstance(value, Tensor):
        narrow = value.is_floating_point() and value.itemsize < 4  # NumPy has no bfloat16
        return (value.float() if narrow else value).numpy(force=True)
    if isinstance(value, Mapping):
        return {key: as_arrays(item) for key, item in value.items()}
    return [as_arrays(item) for item in value] if isinstance(value, list | tuple) else value


def images_of(value: Any, name: str) -> list[Image]:
    """Each as (H, W, 1 or 3). Where the shape leaves a doubt, a tensor's channels come first."""
    if isinstance(value, Iterable) and not isinstance(value, Tensor | np.ndarray | str | Mapping):
        return [image for item in value for image in images_of(item, name)]
    array = np.asarray(as_arrays(value))
    if array.ndim < 2 or array.dtype.kind not in "iuf" or not array.size:
        raise UserError(f"The {name} must be one image or several, not {describe_value(value)}.")
    first, last = (array.ndim > 2 and array.shape[axis] in (1, 3) for axis in (-3, -1))
    if first and (isinstance(value, Tensor) or not last):
        array = np.moveaxis(array, -3, -1)
    elif not last:
        if array.ndim > 3 or (array.ndim == 3 and array.shape[-1] <= 4):
            raise UserError(f"The {name} has the shape {array.shape}; images have 1 or 3 channels.")
        array = array[..., None]
    return list(array.reshape(-1, *array.shape[-3:]))


def pairs_of(result: Any, truth: Any) -> list[tuple[Image, Image]]:
    """Floats run from 0 to 1, and integers to the white level that both sides fit."""
    sides = {"result": images_of(result, "result"), "truth": images_of(truth, "truth")}
    ours, theirs = ([image.shape[:2] for image in images] for images in sides.values())
    if ours != theirs or not ours:
        raise UserError(
            f"The result has {len(ours)} image(s) of {sorted(set(ours))}, and the truth "
            f"{len(theirs)} of {sorted(set(theirs))}. They must match."
        )
    for name, images in sides.items():
        floats = [image for image in images if image.dtype.kind == "f"]
        if not all(np.isfinite(image).all() for image in floats):
            raise UserError(f"The {name} holds values that are not finite.")
        if any((image.max() if name == "truth" else image.mean()) > 2 for image in floats):
            raise UserError(f"The {name} is far above 1. Floats must run from 0 to 1, not to 255.")
    both = [*sides["result"], *sides["truth"]]
    whites = {
        dtype: White.of((x for x in both if x.dtype == dtype), "The result or truth")
        for dtype in {image.dtype for image in both if image.dtype.kind != "f"}
    }
    read = [whites[x.dtype].read(x) if x.dtype in whites else x for x in both]
    return list(zip(read[: len(ours)], read[len(ours) :], strict=True))
