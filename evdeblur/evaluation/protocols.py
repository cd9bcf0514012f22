"""Named protocols: the choices that make two scores comparable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from evdeblur.data import Array, Image, quantise, to_rgb
from evdeblur.errors import UserError

from .metrics import SSIM_FORMS, Unavailable, psnr


@dataclass(frozen=True)
class Protocol:
    """Under all of them, results are clamped to [0, 1], and a score is the mean over frames."""

    name: str
    rounding: Literal["uint8", "none"]
    ssim: Literal["3d", "gaussian", "skimage"]
    lpips: str  # the network
    skipped_ends: int  # frames at each end of a sequence that do not count

    def counted(self, frames: int) -> range:
        return range(self.skipped_ends, frames - self.skipped_ends)


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("efnet", "uint8", "3d", "alex", 0),
        Protocol("gaussian", "uint8", "gaussian", "alex", 0),
        Protocol("skimage", "uint8", "skimage", "alex", 0),
        Protocol("full-window", "none", "gaussian", "alex", 2),
    )
}


def choose_protocol(name: str, lpips_net: str | None = None) -> Protocol:
    """Another LPIPS network makes another protocol, and its name says so."""
    protocol = PROTOCOLS[name]
    if lpips_net in (None, protocol.lpips):
        return protocol
    return replace(protocol, name=f"{name}+lpips-{lpips_net}", lpips=str(lpips_net))


class Scorer:
    """Scores pairs of images. `missing` says why a metric could not be computed."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.missing: dict[str, str] = {}
        self.metrics: dict[str, Callable[[Array, Array], float]] = {
            "psnr": psnr,
            "ssim": SSIM_FORMS[protocol.ssim],
        }

    def add_lpips(self, weights: str | None, device: torch.device) -> None:
        from .perceptual import Lpips

        try:
            self.metrics["lpips"] = Lpips(self.protocol.lpips, weights, device)
        except (UserError, ImportError) as error:
            self.missing["lpips"] = str(error)

    def __call__(self, result: Image, truth: Image) -> dict[str, float]:
        pair = [self._prepare(image) for image in (result, truth)]
        scores = {}
        for name, metric in self.metrics.items():
            try:
                scores[name] = metric(*pair)
            except Unavailable as reason:
                self.missing[name] = str(reason)
        return scores

    def _prepare(self, image: Image) -> Array:
        image = np.ascontiguousarray(to_rgb(image))
        if self.protocol.rounding == "uint8":
            return quantise(image) / 255
        return image.clip(0, 1).astype(np.float64)
