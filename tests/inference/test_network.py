import pytest
import torch

from evdeblur.data.events.encodings import Encoding
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.sampling.inputs import Inputs, image_tensor
from evdeblur.inference.network import Network


class Neighbours(torch.nn.Module):
    clip_length = 3

    def forward(self, frames, events):
        return {"frames": frames[:, :1] + 2 * frames[:, 2:] + events[:, 1:2, :1]}


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize("indices", [[0, 1, 2, 3], [0, 3], [2], []])
def test_a_prediction_comes_from_its_own_clip_and_carries_its_inputs(clip, indices, ensemble):
    recording, encoding = from_arrays(clip.blurry, clip.events, clip.exposures), Encoding(bins=2)
    network = Network(Neighbours(), encoding, torch.device("cpu"), ensemble=ensemble)
    frames = [image_tensor(image) for image in clip.blurry]
    for k, found in zip(indices, network.predict(recording, indices), strict=True):
        grid = torch.from_numpy(Inputs(recording, encoding).events(k))
        assert torch.equal(found.blurry, frames[k]) and torch.equal(found.grid, grid)
        expected = frames[max(k - 1, 0)] + 2 * frames[min(k + 1, 3)] + grid[:1]
        torch.testing.assert_close(found.middle, expected)
