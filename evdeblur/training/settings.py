"""The `train` section of a config. docs/configuration.md explains the keys."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evdeblur.data.sampling.clips import Augmentation
from evdeblur.data.sampling.order import Pool
from evdeblur.data.settings import Count, Settings, Weight
from evdeblur.runtime.selection import Wish

Decay = Annotated[float, Field(ge=0, lt=1)]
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
    pool: Pool | None = None  # of simulated scenes

    optimizer: Literal["adam", "adamw", "muon"] = "adam"
    lr: float = Field(1e-4, gt=0)
    final_lr: Weight = 0  # where `cosine` and `linear` end
    betas: tuple[Decay, Decay] | None = None  # the optimiser's own if not given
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
    watch_frames: int = Field(4, ge=0)  # training frames that stand in for a missing validation
    snapshot_every: Count | None = None
    log_every: Count = 20
    max_skipped: Count = 20  # non-finite steps in a row that stop the run
    workers: int | None = Field(None, ge=0)
    compile: Wish = "auto"
    checkpoint_activations: bool = False
    deterministic: bool = False
    timeout: Count = 3600  # seconds that a rank waits for the others

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(length % 2 == 0 for length in self.clip_lengths):
            raise ValueError("clip_lengths must be odd, so that one frame is the middle")
        if self.schedule == "step" and not self.milestones:
            raise ValueError("schedule=step needs milestones, in epochs")
        if self.final_lr and not self.decays_over_the_run:
            raise ValueError("final_lr needs schedule=cosine or linear")
        if self.final_lr > self.lr:
            raise ValueError(f"final_lr, {self.final_lr}, must not be above lr, {self.lr}")
        return self

    @property
    def decays_over_the_run(self) -> bool:
        """Whether a step's rate depends on the run's length."""
        return self.schedule in ("cosine", "linear")

    def total_steps(self, samples: int) -> int:
        return self.steps or math.ceil(self.epochs * samples / self.batch)

    def learning_rate(self, step: int, samples: int) -> float:
        """The rate of a step, counted from 0, when an epoch has `samples`."""
        progress, share = step / self.total_steps(samples), 1.0
        if self.schedule == "cosine":
            share = (1 + math.cos(math.pi * progress)) / 2
        elif self.schedule == "linear":
            share = 1 - progress
        elif self.schedule == "step":
            epoch = step * self.batch / samples
            share = self.gamma ** sum(epoch >= milestone for milestone in self.milestones)
        warmth = min((step + 1) / (self.warmup + 1), 1)
        return warmth * self.final_lr + warmth * (self.lr - self.final_lr) * share
