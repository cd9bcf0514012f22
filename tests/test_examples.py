"""What docs/examples shows, as it is written. test_guides.py runs the small paper."""

import json
import runpy

import matplotlib
import pytest
import torch
from helpers import ROOT
from torch.utils.data import DataLoader

import evdeblur
from cmta.dynamic_filter import DynamicFilter
from evdeblur.runtime.devices import autocast

EXAMPLES = ROOT / "docs" / "examples"


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg")
def test_the_notebook():
    matplotlib.use("agg")
    names = {}
    for cell in json.loads((EXAMPLES / "tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    blurry, sharp, tuned = (
        evdeblur.score(names[images], names["truth"])["psnr"]
        for images in ("blurry", "sharp", "tuned")
    )
    assert min(sharp, tuned) > blurry + 2 and sharp != tuned


@pytest.mark.parametrize("config", ["demo", "demo-stereo"])
def test_basicsrs_shape_gives_the_models_own_result(config):
    example = runpy.run_path(EXAMPLES / "for_basicsr.py")
    overrides = ["data.simulated.test_size=[24,40]"]
    options = {"name": "scenes", "phase": "val", "config": config, "overrides": overrides}
    loader, network = DataLoader(example["EventDataset"](options)), example["EventNetwork"](config)
    for parameter in network.parameters():  # an untrained model may return its input
        torch.nn.init.normal_(parameter, std=0.05)
    batch, sample = next(iter(loader)), evdeblur.dataset(config, "val", overrides)[0]
    frames = network.model(sample["frames"][None], sample["events"][None])["frames"]
    torch.testing.assert_close(network(batch["lq"]), frames[:, frames.shape[1] // 2])
    assert batch["gt"].shape == (1, 3, 24, 40) and batch["lq_path"] == ["000000.png"]
    assert loader.dataset.opt["name"] == "scenes"


def test_the_papers_block_starts_as_the_identity_also_in_mixed_precision():
    deformable = runpy.run_path(EXAMPLES / "paper/deformable.py")["Deformable"]
    block = deformable(DynamicFilter(4, 3), size=5)
    x = torch.randn(1, 4, 6, 7).bfloat16()
    with autocast(torch.device("cpu"), torch.bfloat16):
        assert block(x).equal(x.float())
