"""What must stay the same when a run resumes."""

from typing import Any

from evdeblur.config import Config, validate
from evdeblur.config.loading import differences
from evdeblur.data.datasets.identity import fingerprint_v1
from evdeblur.data.errors import UserError

from .plan import Plan

# These may change. The data is compared by content, since clusters move it from job to job.
_FREE: dict[str, Any] = {
    "output": True,
    "device": True,
    "test": True,
    "data": {"root", "calibration", "allow_misfit", "cache"},
    "loss": {"vgg_weights"},
    "train": {
        "steps", "epochs", "accumulate", "save_every", "validate_every", "log_every", "max_skipped",
        "workers", "compile", "checkpoint_activations", "deterministic", "timeout",
        "watch_frames", "snapshot_every",
    },
}  # fmt: skip


def recipe_of(config: Config) -> dict[str, Any]:
    """The settings that decide what is learned, but for the run's length."""
    return config.model_dump(mode="json", exclude=_FREE)


def full_recipe(config: Config) -> dict[str, Any]:
    """The recipe with its length, and without the seed."""
    return recipe_of(config) | {"seed": None, "length": (config.train.steps, config.train.epochs)}


def check_same_recipe(state: dict[str, Any], config: Config, plan: Plan) -> None:
    """Refuse to resume `state` under another recipe, for fewer steps or on other data."""
    before = validate(state["config"], f"the resume state in {config.output}")
    found = differences(recipe_of(before), recipe_of(config))
    steps, data = plan.steps, plan.fingerprint
    if state["format_version"] == 1:
        data = fingerprint_v1(plan.clips.recordings, config.data)
    if not found and data != state["data"]:
        found.append(f"the training data in {config.data.folder} is not what it was")
    if not found and steps < state["steps"]:
        found.append(f"train.steps: {state['steps']} -> {steps}")
    if found:
        raise UserError(
            f"{config.output} holds a run with another recipe (was -> now): {'; '.join(found)}. "
            "Only more steps are allowed. Undo the change, or choose another output."
        )
