"""A run's resume state, saved so that a crash cannot lose it."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from evdeblur.config import Config
from evdeblur.data.errors import UserError, reading, refuse_newer
from evdeblur.data.io.files import write_whole

FORMAT_VERSION = 2  # 1 had no origin, and another fingerprint


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.newest = path / "state.pt"
        self.previous = path / "state.previous.pt"
        self.newest_is_sound = True
        self.newest_step: int | None = None

    def save(self, state: dict[str, Any]) -> None:
        """At every moment, at least one whole state is on disk under a name that `load` tries."""
        content = io.BytesIO()
        torch.save({"format_version": FORMAT_VERSION, **state}, content)
        incoming = self.path / ".state.incoming"
        write_whole(incoming, content.getvalue())
        if self.newest.exists() and state["step"] != self.newest_step:  # else keep the older step
            aside = self.previous if self.newest_is_sound else self.path / "state.damaged.pt"
            self.newest.replace(aside)
        incoming.replace(self.newest)
        self.newest_is_sound, self.newest_step = True, state["step"]

    def load(self, say: Callable[[str], None]) -> dict[str, Any] | None:
        """The newest state that is whole, or None for a new run."""
        problems = []
        for path in (p for p in (self.newest, self.previous) if p.exists()):
            try:
                state = _read(path)
            except UserError as error:
                problems.append(str(error))
                self.newest_is_sound = False
                continue
            refuse_newer(state, FORMAT_VERSION, path)
            if path == self.previous:
                cause = problems[0] if problems else f"{self.newest} is missing."
                say(f"{cause} Falling back to {path.name}, at step {state['step']}.")
            else:
                self.newest_step = state["step"]
            return state
        weights = sorted(self.path.glob("*.safetensors"))
        if problems or weights:
            cause = " ".join(problems) or f"{self.path} holds weights but no state to resume from."
            hint = f", with train.init={weights[-1]} to start from its weights" if weights else ""
            raise UserError(f"{cause} Nothing was changed. Choose another output{hint}.")
        if (config := self.path / "config.yaml").exists():
            keys = {line.partition(b":")[0] for line in config.read_bytes().splitlines()}
            if any(key.encode() not in keys for key in Config.model_fields):  # a run's own has all
                raise UserError(f"{config} is in the way, and is not ours. Choose another output.")
        return None


def _read(path: Path) -> dict[str, Any]:
    with reading(path, "resume state"):
        with zipfile.ZipFile(path) as archive:  # torch itself does not verify the checksums
            if damaged := archive.testzip():
                raise ValueError(f"wrong checksum in {damaged}")
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        if "format_version" not in state:
            raise ValueError("no format version")
        return state
