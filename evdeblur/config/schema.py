"""A whole config. Each section is defined beside the code that reads it."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.events.encodings import ENCODINGS
from evdeblur.data.parts import is_own, spell_out
from evdeblur.data.settings import Settings
from evdeblur.evaluation.settings import TestSettings
from evdeblur.losses.settings import LossSettings
from evdeblur.models import MODELS
from evdeblur.training.settings import TrainSettings

# The sections that name a part, with each built-in part's settings. The first is the default.
PARTS: dict[str, dict[str, Any]] = {
    "model": {name: spec.settings for name, spec in MODELS.items()},
    "events": ENCODINGS,
}

Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Config(Settings):
    output: str = "runs/default"
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Precision = "auto"
    model: dict[str, Any] = Field({}, validate_default=True)
    events: dict[str, Any] = Field({}, validate_default=True)
    data: DataSettings = DataSettings()
    train: TrainSettings = TrainSettings()
    loss: LossSettings = LossSettings()
    test: TestSettings = TestSettings()

    @field_validator(*PARTS)
    @classmethod
    def _spelled_out(cls, given: dict[str, Any], field: ValidationInfo) -> dict[str, Any]:
        return spell_out(given, PARTS[str(field.field_name)])

    def own_parts(self, *sections: str) -> list[str]:
        """The user's code that these of `model`, `events`, `data` and `test` name."""
        names = {"model": self.model["name"], "events": self.events["name"], "data": self.data.name}
        parts = {key: [name] for key, name in names.items()}
        parts["test"] = [metric.name for metric in self.test.metrics]
        return [name for section in sections for name in parts[section] if is_own(name)]
