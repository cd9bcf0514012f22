"""What a run records of its code and data, and inherits from the weights that it starts with."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from evdeblur.config import Config
from evdeblur.data.datasets.identity import training_marks
from evdeblur.models.checkpoints import read_checkpoint
from evdeblur.models.origin import (
    Origin,
    code_changes,
    code_of,
    extended,
    keep_sources,
    own_sources,
)

from .plan import Plan


def record_origin(
    config: Config,
    plan: Plan,
    state: dict[str, Any] | None,
    folder: Path,
    say: Callable[[str], None],
) -> Origin:
    """The origin of the run's weights from now on. The user's sources are copied to `folder`."""
    sources = own_sources(config, training=True)
    origin = resumed = state.get("origin") if state else None
    code = code_of(sources)
    keep_sources(sources, folder / "code")
    if resumed and (changes := code_changes(resumed["code"][-1], code)):
        say(f"This run began with other code: {'; '.join(changes)}. Its weights record both.")
    if state and not resumed:
        origin = {"init": "a run of format version 1"}
    if state is None and config.train.init:
        start = read_checkpoint(config.train.init, config)
        origin = {"data": (start.origin or {}).get("data", []), "init": start.sha256()}
    marks = training_marks(plan.clips.recordings, config.data)
    return extended(
        origin, code, {"name": config.data.name, "fingerprint": plan.fingerprint, "marks": marks}
    )
