"""The pyramid encoder (section 4.1). One instance makes ℱ_k, another ε[k, k+1]."""

from collections.abc import Sequence

from torch import Tensor, nn

from .blocks import ConvBlock, Pyramid


class PyramidEncoder(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        sources = [inputs, *widths]
        self.scales = nn.ModuleList(
            ConvBlock(sources[s], widths[s], blocks[s], stride=2 if s else 1) for s in range(3)
        )

    def forward(self, x: Tensor) -> Pyramid:
        """(B, inputs, H, W) -> features at full, half and quarter size."""
        pyramid = []
        for scale in self.scales:
            x = scale(x)
            pyramid.append(x)
        return pyramid
