"""Motion deblurring with an event camera: CMTA and St-EDNet.

Names load when they are first used, so that `evdeblur --help` does not wait for torch.
"""

# ruff: noqa: F403, F405
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import *

__version__ = "0.3.0"
__all__ = [
    "Deblurrer", "UserError", "build_model", "calibrate", "dataset", "deblur", "frames_at",
    "load_encoding", "load_model", "open_recording", "score",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("evdeblur.api"), name)
    raise AttributeError(f"module 'evdeblur' has no attribute {name!r}")
