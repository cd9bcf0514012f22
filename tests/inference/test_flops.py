"""FLOPs against their formulas."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.ops import DeformConv2d

from evdeblur.data.events.encodings import Encoding
from evdeblur.inference.flops import flops_of_a_frame
from evdeblur.inference.network import Network
from evdeblur.inference.tiling import tiles

HEIGHT, WIDTH = 21, 50
PIXELS = HEIGHT * WIDTH


class Model(nn.Module):
    def __init__(self, work):
        super().__init__()
        self.conv, self.deformable = nn.Conv2d(3, 3, 1), DeformConv2d(3, 3, 3, padding=1, groups=3)
        self.work = work

    def forward(self, frames, events):
        return {"frames": self.work(self, self.conv(frames[:, 0]))[:, None]}


class Kernel(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return torch.from_numpy(x.detach().numpy() * 2)


def deform(model, x):
    return model.deformable(x, x.new_zeros(1, 18, *x.shape[2:]))


def attend(_, x):
    tokens = x.flatten(2).mT[:, None].contiguous()
    return F.scaled_dot_product_attention(tokens, tokens, tokens)[:, 0].mT.reshape(x.shape)


def flops(work, size=(HEIGHT, WIDTH), **options):
    return flops_of_a_frame(Network(Model(work), Encoding(), torch.device("cpu"), **options), size)


@pytest.mark.parametrize(
    ("work", "multiply_adds", "proportional"),
    [(deform, 27 * PIXELS, True), (attend, 2 * 3 * PIXELS**2, False)],
)
def test_what_can_be_counted_is(work, multiply_adds, proportional):
    found = flops(work)
    assert found.count == 2 * (9 * PIXELS + multiply_adds)
    assert (found.proportional, found.uncounted) == (proportional, [])


@pytest.mark.parametrize(
    ("work", "name"),
    [(lambda _, x: torch.fft.fft2(x).abs(), "fft"), (lambda _, x: Kernel.apply(x), "Kernel")],
)
def test_what_cannot_is_named(work, name):
    found = flops(work)
    assert found.count == 2 * 9 * PIXELS
    assert [name in uncounted for uncounted in found.uncounted] == [True]


def test_flips_and_the_overlap_of_tiles_count_as_they_do_in_the_time():
    pixels = sum(weight.numel() for _, weight in tiles((100, 300), 64))
    assert pixels > 100 * 300
    assert flops(lambda _, x: x, (100, 300), tile=64, ensemble=True).count == 4 * 2 * 9 * pixels
