"""LPIPS (Zhang et al., CVPR 2018), by the `lpips` package."""

import warnings
from pathlib import Path

import torch
from torch import Tensor

from evdeblur.losses.backbones import backbone_features
from evdeblur.runtime.devices import true_float32
from evdeblur.runtime.state_dicts import read_tensors

from .metrics import Unavailable

SMALLEST = 32  # pixels a side that the backbones' pooling needs


class Lpips:
    def __init__(self, net: str, weights: str | None, device: torch.device) -> None:
        """`net` is `alex` or `vgg`; `weights` is a file of torchvision's AlexNet or VGG-16."""
        import lpips

        setting = "test.lpips_weights=FILE (or, to `score`, --lpips-weights FILE)"
        backbone = backbone_features({"alex": "alexnet", "vgg": "vgg16"}[net], weights, setting)
        # The package can only download a backbone, so it builds an empty one that is then filled.
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            self.model = lpips.LPIPS(net=net, pnet_rand=True, pretrained=False, verbose=False)
        # Its own loader cannot read its linear layers with torch 2.16.
        linear = read_tensors(Path(lpips.__file__).parent / "weights" / "v0.1" / f"{net}.pth")
        self.model.lins.load_state_dict({k.removeprefix("lin"): t for k, t in linear.items()})
        layers = backbone.state_dict()  # "<layer>.weight" there is "slice<k>.<layer>.weight" here
        self.model.net.load_state_dict(
            {k: layers[k.partition(".")[2]] for k in self.model.net.state_dict()}
        )
        self.model.to(device).eval()
        self.device = device

    def __call__(self, result: Tensor, truth: Tensor) -> float:
        """(3, H, W) RGB in [0, 1] each."""
        if min(result.shape[1:]) < SMALLEST:
            raise Unavailable(f"LPIPS needs frames of at least {SMALLEST}x{SMALLEST} pixels")
        result = result.float()[None].to(self.device)
        truth = truth.float()[None].to(self.device)
        with torch.no_grad(), true_float32():
            return float(self.model(result, truth, normalize=True))
