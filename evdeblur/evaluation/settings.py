"""The `test` section of a config. docs/configuration.md explains the keys."""

from typing import Annotated, Literal

from pydantic import Field

from evdeblur.data.datasets.catalog import Split
from evdeblur.data.parts import OwnPart
from evdeblur.data.settings import Settings, one_of
from evdeblur.runtime.selection import Wish

from .protocols import PROTOCOLS


class OwnMetric(OwnPart):
    label: str | None = None  # in results and tables; by default the end of its name

    @property
    def title(self) -> str:
        return self.label or self.name.rpartition(":")[2]


class TestSettings(Settings):
    split: Split = "test"
    protocol: Annotated[str, one_of(PROTOCOLS)] = "efnet"
    grey: bool = False  # score the luminance alone
    lpips: bool = False
    lpips_net: Literal["alex", "vgg"] | None = None  # departs from the protocol's
    lpips_weights: str | None = None
    metrics: tuple[OwnMetric, ...] = ()
    ensemble: bool = False
    tile: int | None = Field(None, ge=64)
    compile: Wish = "auto"
    edi_threshold: Annotated[float, Field(gt=0)] | Literal["auto"] = 0.2
    pictures: int = Field(4, ge=0)
    save_frames: bool = False
    flat: bool = False  # save them in one folder, named as the inputs
