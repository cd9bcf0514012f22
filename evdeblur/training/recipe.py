"""Checks on a recipe: that it can train, and that it is unchanged when a run resumes."""

from typing import Any

from evdeblur.config import Config, validate
from evdeblur.config.loading import differences
from evdeblur.data import Recording, check_clocks
from evdeblur.errors import UserError
from evdeblur.models import Traits

# These may change. The data is compared by content, since clusters move it from job to job.
_FREE: dict[str, Any] = {
    "output": True,
    "device": True,
    "test": True,
    "data": {"root"},
    "loss": {"vgg_weights"},
    "train": {
        "steps", "epochs", "accumulate", "save_every", "validate_every", "log_every", "max_skipped",
        "workers", "compile", "checkpoint_activations", "deterministic", "timeout",
    },
}  # fmt: skip


def recipe_of(config: Config) -> dict[str, Any]:
    """The settings that decide what is learned, but for the run's length."""
    return config.model_dump(mode="json", exclude=_FREE)


def check_same_recipe(state: dict[str, Any], config: Config, steps: int, data: str) -> None:
    """Refuse to resume `state` under another recipe, for fewer steps or on other data."""
    before = validate(state["config"], f"the resume state in {config.output}")
    found = differences(recipe_of(before), recipe_of(config))
    if not found and data != state["data"]:
        found.append(f"the training data in {config.data.folder} is not what it was")
    if not found and steps < state["steps"]:
        found.append(f"train.steps: {state['steps']} -> {steps}")
    if found:
        raise UserError(
            f"{config.output} holds a run with another recipe (was -> now): {'; '.join(found)}. "
            "Only more steps are allowed. Undo the change, or choose another output."
        )


def check_trainable(
    config: Config, traits: Traits, recordings: list[Recording], ranks: int
) -> None:
    """Refuse what would train without an error but learn the wrong thing."""
    train = config.train
    if train.batch % (ranks * train.accumulate):
        raise UserError(
            f"train.batch={train.batch} is the global batch, so it must be a multiple of "
            f"{ranks} rank(s) x train.accumulate={train.accumulate}."
        )
    breaking = [f"train.augment.{n}" for n in ("hflip", "transpose") if getattr(train.augment, n)]
    if breaking and (traits.stereo or any(recording.stereo for recording in recordings)):
        raise UserError(
            f"{' and '.join(breaking)} would break the stereo geometry, in which the event camera "
            "is to the right. Use only vflip and reverse."
        )
    if max(train.clip_lengths, default=1) > traits.clip_length:
        raise UserError(f"train.clip_lengths passes the model's {traits.clip_length} frame(s).")
    for recording in recordings:
        if recording.sharp is None:
            raise UserError(f"{recording.name} has no sharp frames, which training needs.")
        check_clocks(recording)
