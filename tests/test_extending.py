"""A user's own model, encoding, loss terms and dataset."""

import fnmatch
import multiprocessing
import re
import shutil
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    ROOT,
    TINY_CMTA,
    TOY,
    on_recordings,
    results_in,
    save_events,
    weights_of,
    write_page,
    write_plain,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader

import evdeblur
from evdeblur.cli import main
from evdeblur.config import load_config
from evdeblur.data.datasets.catalog import load_split
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.parts import OwnCode
from evdeblur.data.sampling.clips import Augmentation, ClipKey, Clips


def test_the_pages_subclass_of_cmta_keeps_its_stream(cli):
    write_page("extending.md")
    settings = ["--config", "cmta/gopro", "model.name=with_head.py:WithHead", *TINY_CMTA[2:]]
    cli("train", *settings, "train.steps=1", "output=run")
    cli("test", *settings, "--checkpoint", "run/last.safetensors", "output=run")
    assert results_in("run")["cost"]["streamed"]
    assert results_in("run")["config"]["model"]["query_residual"] is False


def test_the_pages_replacement_and_the_attributes_that_it_promises():
    write_page("extending.md")
    model = evdeblur.build_model("gated.yaml")
    assert [ctfa.filter.gate.weight.shape[1:] for ctfa in model.ecitfa.ctfa] == [
        (width, 3, 3) for width in model.config.widths
    ]
    frames = torch.rand(1, 1, 3, 8, 8)
    assert model(frames, torch.rand(1, 1, 16, 8, 8))["frames"].shape == frames.shape

    promised = {
        "demo": {
            "crife": "width event_channels",
            "*encoder": "inputs widths",
            "ecitfa": "widths",
            "decoder": "widths",
            "ecitfa.ctfa.?": "width scale",
            "*.filter": "width size",
            "*.fuse": "width heads",
            "*.attention": "width heads",
            "encoder.scales.?": "inputs width stride",
            "*.mlp": "width",
        },
        "demo-stereo": {"d???net": "width event_channels", "*_path": "inputs width levels"},
        "efnet/demo": {"down_path_?.?": "inputs width", "*_transformer": "width heads"},
    }
    for config, attributes in promised.items():
        modules = dict(evdeblur.build_model(config).named_modules())
        for glob, names in attributes.items():
            blocks = [modules[name] for name in fnmatch.filter(modules, glob)]
            assert blocks and all(set(names.split()) <= vars(block).keys() for block in blocks)


def test_the_page_shows_the_examples_parts_as_they_are():
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    section = page.partition("## The other parts")[2].partition("\n## ")[0]
    for language, file in (("python", "lab/parts.py"), ("yaml", "lab.yaml")):
        blocks = re.findall(rf"```{language}\n(.*?)```", section, re.S)
        example = (ROOT / "docs/examples" / file).read_text()
        assert len(blocks) >= 4 and all(block in example for block in blocks)


def test_the_page_as_written(cli, refused):
    commands = write_page("extending.md")
    with Path("my_model.yaml").open("a") as config:
        config.write("data: {simulated: {train_scenes: 100, val_scenes: 1, test_size: [48, 64]}}")
    for config in (Path("my_model.yaml"), Path("lab.yaml")):
        config.write_text(config.read_text().replace("steps: 200", "steps: 60"))
    for command in commands:
        assert "no gradient" not in cli(*command)
    for name in ("my_model", "lab"):
        cli("test", "--config", f"{name}.yaml", "--method", "blurry", "output=blurry")
        ours, blurry = (results_in(f)["metrics"]["psnr"] for f in (f"runs/{name}", "blurry"))
        assert ours > blurry + 1
    assert 0 < results_in("runs/lab")["metrics"]["worst"] < 1
    logged = EventAccumulator("runs/lab/tensorboard").Reload().Tags()["scalars"]
    assert {"train/pixel", "train/Edges"} <= set(logged)

    test = ["test", "--checkpoint", "runs/lab/last.safetensors", "output=trusted"]
    assert "'lab/parts.py:Counts', 'lab/parts.py:load'" in refused(*test, "--trust", "lab/net.py")
    trust = ["--trust", "lab/net.py:TwoStage", "--trust", "lab/parts.py:Counts"]
    trust += ["--trust", "lab/parts.py:worst"]
    assert "code 'lab/parts.py:load'," in refused(*test, *trust)
    cli(*test, *trust, "data.name=recording")  # which drops the loader's own keys
    assert results_in("trusted")["metrics"] == results_in("runs/lab")["metrics"]
    with pytest.raises(evdeblur.UserError, match="Counts"):
        evdeblur.load_model("runs/lab/last.safetensors", trust="lab/net.py:TwoStage")


ARRAYS = """
import numpy as np
import evdeblur
from .noise import Frames

def load(root, split, count=2):
    events = {"t": np.arange(99), "x": np.arange(99) % 9, "y": np.arange(99) % 7, "p": np.ones(99)}
    return [
        evdeblur.open_recording(Frames(k), events=events, exposures=[(0, 50)], sharp=Frames(9))
        for k in range(count)
    ]
"""
NOISE = """
import numpy as np

class Frames:
    def __init__(self, seed):
        self.seed = seed
    def __len__(self):
        return 1
    def __getitem__(self, index):
        return np.random.default_rng(self.seed).random((1, 16, 16))[index]
"""


def test_a_spawned_worker_finds_the_users_classes():
    write_page("extending.md")
    Path("lab/data.py").write_text(ARRAYS)
    Path("lab/noise.py").write_text(NOISE)
    config = load_config("demo", ["data.name=lab/data.py:load", "data.root=lab", "data.count=3"])
    recordings = load_split(config.data, "train")
    assert [r.name for r in recordings] == ["arrays-0", "arrays-1", "arrays-2"]
    clips = Clips(
        recordings, Encoding("lab/parts.py:Counts", parts=2), (12, 12), Augmentation(hflip=True)
    )
    keys = [ClipKey(0, 0, number, 1) for number in range(3)]
    loader = DataLoader(clips, None, sampler=keys, num_workers=1, multiprocessing_context="spawn")
    torch.testing.assert_close(list(loader), [clips[key] for key in keys], atol=0, rtol=0)


def test_each_file_gets_its_own_siblings_and_its_latest_text():
    def width(folder):
        return evdeblur.build_model("demo", [f"model.name={folder}/cmta.py:make"]).out_features

    for folder, value in (("a", 3), ("b", 4)):
        Path(folder).mkdir()
        Path(folder, "sizes.py").write_text(f"WIDTH = {value}")
        Path(folder, "cmta.py").write_text(
            "import sizes, torch\ndef make(): return torch.nn.Linear(1, sizes.WIDTH)"
        )
    assert [width("a"), width("b"), width("a")] == [3, 4, 3]
    Path("a/sizes.py").write_text("WIDTH = 5")
    assert width("a") == 5


def test_a_file_named_like_our_package_does_not_hide_it_in_a_spawned_process():
    Path("lab").mkdir()
    Path("lab/cmta.py").write_text("from cmta import CMTA\nclass Mine(CMTA): pass")
    evdeblur.build_model("demo", ["model.name=lab/cmta.py:Mine"])
    worker = multiprocessing.get_context("spawn").Process(target=id, args=(OwnCode(),))
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def toy_with(overrides):
    own_data = overrides[0].startswith("data.name")
    return [
        *(s for s in TOY if not (own_data and s.startswith("data."))),
        "train.steps=1",
        *overrides,
    ]


BAD = """
import numpy as np, torch

class Net(torch.nn.Conv2d):
    def __init__(self, give="{'frames': y}"):
        super().__init__(3, 3, 1)
        self.give, self.head = give, torch.nn.Linear(1, 1)
    def forward(self, frames, events):
        y = super().forward(frames[:, 0])[:, None]
        return eval(self.give)

class Code:
    channels = 2
    def __init__(self, give="None"):
        self.give = give
    def __call__(self, events, size):
        return eval(self.give)

class Term(torch.nn.Module):
    def __init__(self, give="None"):
        super().__init__()
        self.give, self.scale = give, torch.nn.Parameter(torch.ones(()))
    def forward(self, out, batch):
        return eval(self.give)

def load(split, give="None"):
    return eval(give)
"""


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.name=none.py:Net"], "model.name: there is no file"),
        (["events.name=no.such:Code"], "events.name: cannot import no.such:Code"),
        (["events.name=bad.py:Cod"], "bad.py:Cod is no class or function that bad.py defines"),
        (["events.name=bad.py:Net"], "channels = None. It must be a class with a whole number"),
        (["events.name=bad.py:Code", "events.bins=3"], "bad.py:Code takes give, but"),
        (["events.name=bad.py:Code"], "bad.py:Code returned None, not (2, 16, 16)"),
        (["events.name=bad.py:Code", "events.give=np.ones((*size, 2))"], "shape (16, 16, 2), not"),
        (["model.name=bad.py:Code"], "bad.py:Code gave a Code. It must be a class or function"),
        (["model.name=bad.py:Net", "model.give=y"], "Net returned a Tensor of shape (2, 1, 3, 16"),
        (["model.name=bad.py:Net", "model.give=dict(frames=y[:, 0])"], "(B, M, 3, H, W) with M"),
        (["model.name=bad.py:Net", "model.give=dict(frames=y, stages=[y[0]])"], 'out["stages"]'),
        (["model.name=bad.py:Net", "model.give=dict(frames=y.detach())"], "nothing can learn"),
        (["loss.terms=[{name: 'bad.py:Code'}]"], "loss.terms: bad.py:Code gave a Code"),
        (["loss.terms=[{name: 'bad.py:Term', give: '1.0'}]"], "bad.py:Term returned a float"),
        (["data.name=bad.py:load"], "data.name: bad.py:load returned None for the train split"),
        (["data.name=bad.py:load", "data.give='[1]'"], "a list of recordings"),
    ],
)
def test_a_bad_part_is_named_with_what_was_expected(overrides, message, refused):
    Path("bad.py").write_text(BAD)
    assert message in refused("train", *toy_with(overrides))


@pytest.mark.parametrize(
    ("text", "overrides", "kind"),
    [
        ("import no_such_library", ["model.name=bad.py:Net"], ModuleNotFoundError),
        ("open('lost')", ["model.name=bad.py:Net"], FileNotFoundError),
        ("", ["data.name=bad.py:load", "data.give=open('lost')"], FileNotFoundError),
        ("", ["events.name=bad.py:Code", "events.give=int('x')"], ValueError),
    ],
)
def test_an_error_in_the_users_code_keeps_its_traceback(text, overrides, kind):
    Path("bad.py").write_text(BAD + text)
    with pytest.raises(kind) as caught:
        main(["train", *toy_with(overrides)])
    assert 'bad.py", line' in "".join(traceback.format_exception(caught.value))


def test_a_loss_term_sees_every_output_and_what_does_not_learn_is_named(cli):
    Path("bad.py").write_text(BAD)
    model = ["model.name=bad.py:Net", "model.give=dict(frames=y, extra=self.head(y[..., :1]))"]
    printed = cli("train", *TOY, *model, "train.steps=2", "output=unused")
    assert printed.count("no gradient, so they do not learn: head.weight, head.bias") == 1
    term = "loss.terms=[{name: 'bad.py:Term', give: \"out['extra'].mean()\"}]"
    printed = cli("train", *TOY, *model, term, "train.steps=2", "output=used")
    assert "no gradient" not in printed
    assert "The parameters of bad.py:Term stay fixed" in printed
    assert weights_of("used")["head.bias"] < weights_of("unused")["head.bias"]


def test_a_folder_with_a_homography_means_the_same_to_every_command(cli, clip):
    e = clip.events
    save_events(write_plain(Path("rig"), clip), e, x=60 - e.x, y=e.y + 3)
    Path("rig/homography.txt").write_text("-1 0 60\n0 1 -3\n0 0 1\n")
    write_plain(Path("aligned"), clip)
    for name in ("rig", "aligned"):
        data = ["data.name=recording", f"data.root={name}"]
        cli("test", "--checkpoint", "cmta-small", *data, f"output=test-{name}")
        cli("train", *on_recordings(TINY_CMTA, name), "train.steps=2", f"output=train-{name}")
    cli("deblur", "rig", "-o", "sharp", "--precision", "float32")
    cli("score", "sharp", "rig", "-o", "scored")
    assert results_in("test-rig")["metrics"] == results_in("scored")["metrics"]
    assert results_in("test-rig")["metrics"] == pytest.approx(results_in("test-aligned")["metrics"])
    torch.testing.assert_close(weights_of("train-rig"), weights_of("train-aligned"))


def test_the_truth_may_be_given_as_a_folder_or_as_arrays(plain, clip):
    shutil.move(plain / "sharp", "truth")
    from_folder = evdeblur.open_recording(plain, sharp="truth")
    arrays = {"events": clip.events, "exposures": clip.exposures}
    sevens = evdeblur.open_recording(clip.blurry, **arrays, sharp=clip.sharp)
    assert (from_folder.truth(2)[0] == clip.sharp[2][3]).all()
    assert (np.array(sevens.truth(2, 7)) == clip.sharp[2]).all()
    with pytest.raises(evdeblur.UserError, match="4 frames but 3 sharp"):
        evdeblur.open_recording(plain, sharp=clip.blurry[:3])
