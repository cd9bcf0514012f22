"""Reading the weights of the camera tool's own networks, the critic and the interpolator."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from evdeblur.data.errors import UserError
from evdeblur.data.settings import Settings, checked
from evdeblur.models.weights_file import PACKAGED, WeightsFile, read_weights
from evdeblur.runtime.devices import to_channels_last
from evdeblur.runtime.state_dicts import load_tensors


def require_weights(path: Path) -> WeightsFile:
    weights = read_weights(path)
    if weights is None:
        raise UserError(f"{path} was not written by evdeblur.")
    return weights


def bundled_network[S: Settings, N: nn.Module](
    name: str, settings: type[S], build: Callable[[S], N], device: torch.device
) -> N:
    """Frozen, and in eval mode. Of the file's config, only `model` is read."""
    path = PACKAGED / f"{name}.safetensors"
    weights = require_weights(path)
    with torch.random.fork_rng([]):  # building a network draws its starting weights
        network = build(checked(settings, weights.config["model"], path))
    load_tensors(network, dict(weights.tensors), path)
    return to_channels_last(network.eval().requires_grad_(False).to(device))
