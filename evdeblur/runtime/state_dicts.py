"""Other people's weights files, read without running code."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from evdeblur.data.errors import UserError, reading, some

from .legacy_weights import is_legacy, read_legacy

_WRAPPERS = ("params_ema", "params", "state_dict", "model_state_dict", "model")  # the first counts


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A state dict from safetensors, or from a PyTorch file that holds nothing but data."""
    with reading(path, "a weights file"):
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        try:
            if is_legacy(path):
                content = read_legacy(path)
            else:
                content = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise UserError(
                f"{path} is damaged, or holds Python objects besides tensors. It was not opened, "
                "since that could run code."
            ) from error
    if isinstance(content, Mapping):
        for key in _WRAPPERS:
            if isinstance(content.get(key), Mapping):
                content = content[key]
                break
    if not isinstance(content, Mapping) or not all(isinstance(t, Tensor) for t in content.values()):
        raise UserError(f"{path} does not hold a state dict of named tensors.")
    return dict(content)


def without_prefixes(tensors: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """DataParallel and torch.compile put one before each name."""
    names = model.state_dict().keys()
    while tensors and not tensors.keys() & names:
        heads = {name.partition(".")[0] for name in tensors}
        if heads not in ({"module"}, {"_orig_mod"}):
            break
        tensors = {name.partition(".")[2]: tensor for name, tensor in tensors.items()}
    return tensors


def load_tensors(model: nn.Module, tensors: dict[str, Tensor], source: object) -> None:
    tensors = without_prefixes(tensors, model)
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    check_tensors(tensors, shapes, source)
    model.load_state_dict(tensors)


def check_tensors(
    tensors: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]], source: object
) -> None:
    extra = [name for name in tensors if name not in shapes]
    missing = [name for name in shapes if name not in tensors]
    if missing:
        spare = f" It has others, which the model lacks: {some(extra)}." if extra else ""
        raise UserError(f"{source} lacks the tensors {some(missing)}.{spare}")
    if extra:
        raise UserError(f"{source} has tensors that the model lacks: {some(extra)}.")
    for name, shape in shapes.items():
        if tuple(tensors[name].shape) != tuple(shape):
            raise UserError(
                f"{source}: {name} has shape {tuple(tensors[name].shape)}, not {tuple(shape)}."
            )
