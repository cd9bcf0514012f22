"""The deblurring networks of `spandrel`: where each lies, and what sizes of frame it takes."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from evdeblur.data.errors import UserError

MAIN = "spandrel"
EXTRA = "spandrel_extra_arches"

_HOW_TO_INSTALL = {
    MAIN: 'pip install -e ".[spandrel]" in a clone, or pip install spandrel.',
    EXTRA: f"pip install {EXTRA}. Its licence allows only non-commercial use.",
}


@dataclass(frozen=True)
class Architecture:
    package: str
    block: str  # the name of the class that it repeats
    for_gopro: dict[str, Any]  # the authors' hyperparameters, where spandrel's defaults differ
    multiple: int = 1  # of the frame's height and width
    square: bool = False


ARCHITECTURES = {
    "NAFNet": Architecture(  # it pads for itself, with zeros
        MAIN, "NAFBlock", {"width": 64, "enc_blk_nums": [1, 1, 1, 28], "dec_blk_nums": [1, 1, 1, 1]}
    ),
    "FFTformer": Architecture(MAIN, "TransformerBlock", {}, multiple=32),
    "Uformer": Architecture(
        MAIN,
        "LeWinTransformerBlock",
        {"depths": [1, 2, 8, 8, 2, 8, 8, 2, 1], "modulator": True},
        multiple=128,
        square=True,
    ),
    "Restormer": Architecture(EXTRA, "TransformerBlock", {}, multiple=8),
    "MPRNet": Architecture(
        EXTRA, "CAB", {"n_feat": 96, "scale_unetfeats": 48, "scale_orsnetfeats": 32}, multiple=8
    ),
}


def import_package(package: str, needed_by: object) -> Any:
    # Networks that we do not use warn, and one is decorated with what torch 2.16 no longer has.
    quiet = warnings.catch_warnings(action="ignore", category=FutureWarning)
    unscripted = patch.object(torch.jit, "script", lambda function: function, create=True)
    try:
        with quiet, unscripted:
            return import_module(package)
    except ImportError as error:
        raise UserError(f"{needed_by} needs {package}: {_HOW_TO_INSTALL[package]}") from error


def build_network(name: str, hyperparameters: dict[str, Any]) -> nn.Module:
    """Untrained. It takes and gives (B, 3, H, W); MPRNet gives its three stages, the last first."""
    architecture = ARCHITECTURES[name]
    import_package(architecture.package, name)
    module = import_module(f"{architecture.package}.architectures.{name}")
    try:
        return getattr(module, name)(**architecture.for_gopro | hyperparameters)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise UserError(f"model.hyperparameters do not suit spandrel's {name}: {error}.") from error
