"""The `loss` section of a config. docs/configuration.md explains the keys."""

from typing import Annotated, Literal

from evdeblur.data.parts import OwnPart
from evdeblur.data.settings import Settings, Weight, one_of

from .pixel import PIXEL_LOSSES


class Term(OwnPart):
    weight: Weight = 1


class LossSettings(Settings):
    """The weight of each term."""

    pixel: Annotated[str, one_of(PIXEL_LOSSES)] = "charbonnier"
    pixel_weight: Weight = 1
    perceptual: Weight = 0
    tv: Weight = 0
    disparity: Weight = 0
    vgg: Literal["vgg19", "vgg16"] = "vgg19"
    vgg_weights: str | None = None
    terms: tuple[Term, ...] = ()  # the user's own
