"""Every config key, with its default. docs/configuration.md explains them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from cmta import CMTAConfig
from evdeblur.data import Augmentation, DataSettings, Encoding, Settings, Split
from stednet import StEDNetConfig

MODEL_CONFIGS: dict[str, Any] = {"cmta": CMTAConfig, "stednet": StEDNetConfig}

Precision = Literal["auto", "float32", "bfloat16", "float16"]
ProtocolName = Literal["efnet", "gaussian", "skimage", "full-window"]
Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Size = Annotated[
    tuple[Count, Count], BeforeValidator(lambda v: (v, v) if isinstance(v, int) else v)
]


class TrainSettings(Settings):
    steps: Count | None = None  # overrides epochs
    epochs: Count = 1
    batch: Count = 4  # global: over all ranks and accumulated parts
    accumulate: Count = 1
    crop: Size = (256, 256)
    clip_lengths: tuple[Count, ...] = ()  # steps take these in turn; the model's own if empty
    augment: Augmentation = Augmentation()

    optimizer: Literal["adam", "adamw", "muon"] = "adam"
    lr: float = Field(1e-4, gt=0)
    weight_decay: Weight = 0
    schedule: Literal["constant", "cosine", "linear", "step"] = "constant"
    warmup: int = Field(0, ge=0)  # steps
    milestones: tuple[Weight, ...] = ()  # epochs at which `step` multiplies the rate by gamma
    gamma: float = Field(0.5, gt=0)
    clip_norm: float | None = Field(None, gt=0)
    ema: float | None = Field(None, gt=0, lt=1)
    init: str | None = None  # weights to fine-tune

    save_every: Count = 1000
    validate_every: Count = 5000
    log_every: Count = 20
    max_skipped: Count = 20  # non-finite steps in a row that stop the run
    workers: int | None = Field(None, ge=0)
    compile: bool | Literal["auto"] = "auto"
    checkpoint_activations: bool = False
    deterministic: bool = False
    timeout: Count = 3600  # seconds that a rank waits for the others

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(length % 2 == 0 for length in self.clip_lengths):
            raise ValueError("clip_lengths must be odd, so that one frame is the middle")
        if self.schedule == "step" and not self.milestones:
            raise ValueError("schedule=step needs milestones, in epochs")
        return self


class LossSettings(Settings):
    """The weight of each term."""

    pixel: Literal["l1", "charbonnier"] = "charbonnier"
    pixel_weight: Weight = 1
    perceptual: Weight = 0
    tv: Weight = 0
    vgg: Literal["vgg19", "vgg16"] = "vgg19"
    vgg_weights: str | None = None


class TestSettings(Settings):
    split: Split = "test"
    protocol: ProtocolName = "efnet"
    lpips: bool = False
    lpips_net: Literal["alex", "vgg"] | None = None  # departs from the protocol's
    lpips_weights: str | None = None
    ensemble: bool = False
    tile: int | None = Field(None, ge=64)
    edi_threshold: float = Field(0.2, gt=0)
    pictures: int = Field(4, ge=0)
    save_frames: bool = False


class Config(Settings):
    output: str = "runs/default"
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Precision = "auto"
    model: dict[str, Any] = Field({"name": "cmta"}, validate_default=True)
    events: Encoding = Encoding()
    data: DataSettings = DataSettings()
    train: TrainSettings = TrainSettings()
    loss: LossSettings = LossSettings()
    test: TestSettings = TestSettings()

    @field_validator("model")
    @classmethod
    def _complete_model(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Spell out every setting, so that stored weights do not depend on later defaults."""
        options = dict(given)
        name = str(options.pop("name", "cmta"))
        if name not in MODEL_CONFIGS:
            if ":" not in name:
                raise ValueError(
                    "name must be cmta, stednet, or your own as file.py:Class or module:Class, "
                    f"not {name!r}"
                )
            return {"name": name, **options}
        adapter = TypeAdapter(MODEL_CONFIGS[name])
        checked = adapter.validate_python(options, extra="forbid")
        return {"name": name, **adapter.dump_python(checked, mode="json")}
