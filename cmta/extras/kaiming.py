"""Starting weights for Muon's high rates.

Under torch's own, the picture fades on its way to quarter size until the biases outweigh it. A few
large steps then switch those layers' ReLUs off for good. With He's, it keeps its strength, though
a long run at a rate of 2e-3 still loses many of them.
"""

from torch import nn

from ..blocks import ConvBlock, ResBlock


def start_like_kaiming(model: nn.Module) -> None:
    for block in model.modules():
        if isinstance(block, ConvBlock):
            block.keep_gain()
        elif isinstance(block, ResBlock):  # near the identity
            block.conv2.weight.data.mul_(0.1)
            for layer in (block.conv1, block.conv2):
                nn.init.zeros_(layer.get_parameter("bias"))
