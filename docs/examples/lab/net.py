import torch
from blocks import convs
from torch import nn


class TwoStage(nn.Module):
    def __init__(self, event_channels):
        super().__init__()
        self.first, self.second = convs(3 + event_channels), convs(3 + event_channels)

    def forward(self, frames, events):
        blurry, counts = frames[:, 0], events[:, 0]
        first = blurry * (1 + self.first(torch.cat([blurry, counts], dim=1)))
        second = first + self.second(torch.cat([first, counts], dim=1))
        return {"frames": second[:, None], "stages": [first[:, None]]}
