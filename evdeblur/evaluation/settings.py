"""The `test` section of a config. docs/configuration.md explains the keys."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator

from evdeblur.data.datasets.catalog import Split
from evdeblur.data.parts import is_own
from evdeblur.data.settings import Settings

from .protocols import PROTOCOLS


class OwnMetric(Settings):
    model_config = ConfigDict(extra="allow")  # the metric's own arguments

    name: str
    label: str | None = None  # in results and tables; by default the end of its name

    @field_validator("name")
    @classmethod
    def _is_own(cls, name: str) -> str:
        if not is_own(name):
            raise ValueError(f"name it as file.py:Name or module:Name, not {name!r}")
        return name

    @property
    def title(self) -> str:
        return self.label or self.name.rpartition(":")[2]


class TestSettings(Settings):
    split: Split = "test"
    protocol: str = "efnet"
    lpips: bool = False
    lpips_net: Literal["alex", "vgg"] | None = None  # departs from the protocol's
    lpips_weights: str | None = None
    metrics: tuple[OwnMetric, ...] = ()
    ensemble: bool = False
    tile: int | None = Field(None, ge=64)
    edi_threshold: Annotated[float, Field(gt=0)] | Literal["auto"] = 0.2
    pictures: int = Field(4, ge=0)
    save_frames: bool = False
    flat: bool = False  # save them in one folder, named as the inputs

    @field_validator("protocol")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in PROTOCOLS:
            raise ValueError(f"must be one of {', '.join(PROTOCOLS)}, not {name!r}")
        return name
