"""What stands in for eq. 15 under `log_residual`, since events measure ratios of brightness."""

from torch import Tensor

BLACK = 0.02  # added to a brightness in [0, 1] before the logarithm


def add_to_logarithm(blurry: Tensor, residual: Tensor) -> Tensor:
    return (blurry + BLACK) * residual.clamp(max=4).exp() - BLACK
