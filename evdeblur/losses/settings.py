"""The `loss` section of a config. docs/configuration.md explains the keys."""

from typing import Literal

from pydantic import ConfigDict, field_validator

from evdeblur.data.parts import is_own
from evdeblur.data.settings import Settings, Weight

from .pixel import PIXEL_LOSSES


class Term(Settings):
    model_config = ConfigDict(extra="allow")  # the term's own arguments

    name: str
    weight: Weight = 1


class LossSettings(Settings):
    """The weight of each term."""

    pixel: str = "charbonnier"
    pixel_weight: Weight = 1
    perceptual: Weight = 0
    tv: Weight = 0
    disparity: Weight = 0
    vgg: Literal["vgg19", "vgg16"] = "vgg19"
    vgg_weights: str | None = None
    terms: tuple[Term, ...] = ()  # the user's own

    @field_validator("pixel")
    @classmethod
    def _is_known(cls, kind: str) -> str:
        if kind not in PIXEL_LOSSES:
            raise ValueError(f"must be one of {', '.join(PIXEL_LOSSES)}, not {kind!r}")
        return kind

    @field_validator("terms")
    @classmethod
    def _are_own(cls, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        if others := [term.name for term in terms if not is_own(term.name)]:
            raise ValueError(f"name each as file.py:Name or module:Name, not {others[0]!r}")
        return terms

    def all_terms(self) -> list[Term]:
        pixel = {"name": "pixel", "weight": self.pixel_weight, "kind": self.pixel}
        vgg = {"vgg": self.vgg, "weights": self.vgg_weights}
        built_in = [
            Term.model_validate(pixel),
            Term.model_validate({"name": "perceptual", "weight": self.perceptual, **vgg}),
            Term(name="tv", weight=self.tv),
            Term(name="disparity", weight=self.disparity),
        ]
        return [*(term for term in built_in if term.weight), *self.terms]
