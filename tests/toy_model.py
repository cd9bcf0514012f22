"""A user's model with dropout and BatchNorm, which misbehaves when the environment tells it to."""

import os
import signal

import torch
from torch import nn


class Toy(nn.Module):
    def __init__(self, event_channels):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3 + event_channels, 4, 3, padding=1),
            nn.BatchNorm2d(4),
            nn.Dropout(0.3),
            nn.Conv2d(4, 3, 1),
        )
        self.calls = 0

    def forward(self, frames, events):
        x = torch.cat([frames[:, 0], events[:, 0]], dim=1)
        self.calls += self.training
        if self.training and os.environ.get("RANK", "0") == os.environ.get("FAULTY_RANK", "0"):
            if str(self.calls) in os.environ.get("NAN_AT", "").split():
                x = x * torch.nan
            if str(self.calls) == os.environ.get("DIE_AT"):
                os.kill(os.getpid(), signal.SIGKILL)
            if str(self.calls) == os.environ.get("ALLOCATE_AT"):
                torch.empty(2**60, dtype=torch.uint8)
        return {"frames": frames + self.layers(x)[:, None]}
