"""Grey images against colour ones, whose score would measure the colour and not the blur."""

import numpy as np

from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Image, to_grey, to_rgb

FAINT = 0.5 / 255  # less colour than this is rounding
VIVID = 4 / 255
NEARLY_GREY = 0.05  # of the truth's colour; a network tints grey input a little
SAMPLED = 64  # pixels along the shorter side that are enough to tell


def refuse_unlike_colour(
    result: Image, truth: Image, name: object, option: str, blurry: Image | None = None
) -> None:
    """`option` is how the user asks for grey scores, and `blurry` the input if it is known."""
    result, truth = _sampled(result), _sampled(truth)
    ours, theirs = _colour(result), _colour(truth)
    advice = f"Give {option} to score both in grey."
    if theirs > FAINT:
        is_blank = not np.ptp(result)  # a failure, which gets its poor score
        if ours < NEARLY_GREY * theirs and not is_blank:
            raise UserError(f"{name} is grey, but its truth has colour. {advice}")
    elif ours > VIVID and _has_true_colour(result, truth, blurry):
        raise UserError(f"{name} has colour, but its truth is grey. {advice}")


def _has_true_colour(result: Image, truth: Image, blurry: Image | None) -> bool:
    """Rather than a tint that a poor method gives to grey input."""
    if blurry is not None:
        return _colour(_sampled(blurry)) > VIVID
    error = np.sqrt(np.mean((to_grey(result) - to_grey(truth)) ** 2))
    return bool(_colour(result) > 2 * error)


def _sampled(image: Image) -> Image:
    step = max(min(image.shape[:2]) // SAMPLED, 1)
    return to_rgb(image[::step, ::step]).clip(0, 1)


def _colour(image: Image) -> float:
    """The root mean square distance of the channels from their mean."""
    return float(np.sqrt(image.var(axis=2).mean()))
