"""torchvision's ImageNet backbones, for the perceptual loss and LPIPS."""

from pathlib import Path

import torch
from torch import nn

from evdeblur.data.errors import UserError
from evdeblur.runtime.state_dicts import load_tensors, read_tensors


def backbone_features(name: str, file: str | None, setting: str) -> nn.Sequential:
    """The frozen convolutional layers of torchvision's ImageNet `alexnet`, `vgg16` or `vgg19`.

    Args:
        file: Their weights; if None, they are downloaded.
        setting: What the user sets to give such a file, for the error message.
    """
    from torchvision import models

    if file is None:
        path = _downloaded(name, models.get_model_weights(name)["IMAGENET1K_V1"].url, setting)
    else:
        path = Path(file).expanduser()
    tensors = read_tensors(path)
    with torch.device("meta"):
        features: nn.Sequential = models.get_model(name).features
    tensors = {key: t for key, t in tensors.items() if key.startswith("features.")}
    holder = nn.ModuleDict({"features": features}).to_empty(device="cpu")
    load_tensors(holder, tensors, f"{path}, given as torchvision's {name},")
    return features.eval().requires_grad_(False)


def _downloaded(name: str, url: str, setting: str) -> Path:
    """The file in torchvision's own cache. Its name ends in the start of its SHA-256."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), path.stem.rpartition("-")[2])
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"The {name} weights cannot be downloaded ({error}). Fetch {url} on a "
            f"machine with a network, and give that file as {setting}."
        ) from error
    return path
