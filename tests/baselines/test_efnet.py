import zlib
from pathlib import Path

import layouts
import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import TOY, TOY_MODEL, load_image, make_clip, results_in, state_of, write_plain

import evdeblur
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Flips, Window
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.sampling.inputs import Inputs

NARROW = ["--config", "efnet/gopro", "model.width=4"]


def recipe_weights(model):
    """Each tensor is drawn from its own name, so a renamed or misplaced one changes the result."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(tensor.shape)
        if name.endswith("temperature") or ("norm" in name and name.endswith("weight")):
            z = 1 + 0.1 * z
        else:
            z = 0.5 * z / np.prod(z.shape[1:]) ** 0.5 if z.ndim > 1 else 0.1 * z
        tensors[name] = torch.tensor(z, dtype=torch.float32)
    return tensors


def pinned_outputs():
    torch.save({"params": recipe_weights(evdeblur.build_model("efnet/gopro"))}, "released.pth")
    model = evdeblur.load_model("released.pth", config="efnet/gopro")
    assert sum(p.numel() for p in model.parameters()) == 8_466_445
    x = torch.tensor(np.random.RandomState(0).rand(1, 1, 10, 16, 24), dtype=torch.float32)
    with torch.no_grad():
        out = model(x[:, :, :3], torch.cat([2 * x[:, :, 3:9] - 1, x[:, :, 9:].round()], 2))
    return torch.stack([out["stages"][0], out["frames"]])[..., [0, 9], [5, 23]].flatten().tolist()


def test_it_computes_what_it_did_when_it_matched_the_authors_network():
    expected = [
        0.860720, 0.861724, 0.540410, 0.919215, 0.231320, 0.065838,
        0.854805, 0.826409, 0.508600, 0.928809, 0.137834, 0.018393,
    ]  # fmt: skip
    assert pinned_outputs() == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("reverse", [False, True])
def test_scer_is_the_slow_sum_and_a_crop_is_normalised_as_its_frame(plain, clip, reverse):
    inputs, window = Inputs(open_recording(plain), Encoding("scer")), Window(3, 5, 9, 11)
    events = clip.exposure_events(1)
    sums, mask = layouts.slow_scer(events, *clip.exposures[1], (40, 56))
    expected = np.concatenate([sums[:: -1 if reverse else 1] / abs(sums).max(), mask[None]])
    ours = inputs.events(1, flips=Flips(reverse=reverse))
    # Backwards, an event on the very border of two sixths falls into the other.
    assert (abs(ours - expected) > 1e-6).mean() <= 2e-4 * reverse
    assert (inputs.events(1, window, Flips(reverse=reverse)) == ours[:, 3:12, 5:16]).all()


@pytest.fixture
def weights():
    model = evdeblur.build_model("efnet/gopro", ["model.width=4"])
    torch.save({"params": (tensors := recipe_weights(model))}, "net.pth")
    return tensors


def test_raw_events_and_stored_scer_give_the_same_scores(clip, weights, cli, refused):
    layouts.reblur(Path("raw"), "test", clip)
    layouts.scer(Path("six"), "test", clip)
    layouts.scer(Path("seven"), "test", clip, middle=True)
    test = ["test", "--checkpoint", "net.pth", *NARROW, "data.name=reblur"]
    for root in ("raw", "six", "seven"):
        printed = cli(*test, f"data.root={root}", f"output=on-{root}")
        assert results_in(f"on-{root}")["metrics"] == pytest.approx(results_in("on-raw")["metrics"])
    assert "Quoted for EFNet on REBlur: PSNR 38.12, SSIM 0.975. That is another" in printed
    other = ["test", "--checkpoint", "cmta-small", "data.name=reblur", "data.root=six"]
    assert "Download EFNet's REBlur_rawevents" in refused(*other)
    assert "is from REBlur. Set data.name=reblur" in refused(*test[:-1], "data.root=raw")


def test_stored_scer_is_checked_and_trained_on(clip, weights, cli, refused):
    layouts.scer(Path("six"), "train", clip)
    layouts.scer(Path("six"), "test", make_clip(number=1))
    cli("check", "efnet/gopro", "data.root=six")
    short = ["train.steps=1", "train.batch=2", "train.augment.reverse=true", "train.init=net.pth"]
    cli("train", *NARROW, *short, "data.root=six", "output=run")
    learned = safetensors.torch.load_file("run/last.safetensors")
    torch.testing.assert_close(learned, weights, atol=3e-4, rtol=0)
    assert state_of("run")["origin"]["init"]
    Path("theirs/train/GOPR0372/event-vox").mkdir(parents=True)
    assert "CMTA authors' GoPro" in refused("train", *NARROW, "data.root=theirs")


@pytest.mark.parametrize("wrapper", [None, "params", "params_ema", "state_dict"])
@pytest.mark.parametrize("prefix", ["", "module."])
def test_a_state_dict_loads_however_it_is_wrapped(weights, wrapper, prefix):
    Path("narrow.yaml").write_text("base: efnet/gopro\nmodel: {width: 4}")
    named = {prefix + name: tensor for name, tensor in weights.items()}
    torch.save({wrapper: named, "epoch": 3} if wrapper else named, "a.pth")
    safetensors.torch.save_file(named, "a.safetensors")
    for file in ("a.pth", "a.safetensors"):
        loaded = evdeblur.load_model(file, config="narrow.yaml").state_dict()
        torch.testing.assert_close(dict(loaded), weights, atol=0, rtol=0)


def test_weights_that_do_not_fit_are_named(weights, plain, refused):
    Path("narrow.yaml").write_text("base: efnet/gopro\nmodel: {width: 4}")
    deblur = ["deblur", plain, "-o", "out", "--checkpoint", "bad.pth", "--config", "narrow.yaml"]
    for content, message in (
        ({k: v for k, v in weights.items() if k != "last.bias"}, "lacks the tensors last.bias"),
        (weights | {"spare": torch.ones(1)}, "the model lacks: spare"),
        (weights | {"last.bias": torch.ones(4)}, "last.bias has shape (4,), not (3,)"),
        ({"params": Path("code")}, "could run code"),
    ):
        torch.save(content, "bad.pth")
        assert message in refused(*deblur)
    assert "Name its model with --config" in refused(*deblur[:-2])
    assert not Path("out").exists()


def test_it_deblurs_any_size_in_tiles_and_exports(weights, cli):
    Path("narrow.yaml").write_text("base: efnet/gopro\nmodel: {width: 4}")
    write_plain(Path("scene"), make_clip((75, 98), 2))
    given = ["--checkpoint", "net.pth", "--config", "narrow.yaml"]
    assert "tiles of 67" in cli(
        "deblur", "scene", "-o", "out", *given, "--tile", 67, "--no-calibrate"
    )
    assert (
        load_image(Path("out/000000.png")).shape
        == load_image(Path("scene/frames/000000.png")).shape
    )
    assert "ONNX Runtime differs" in cli("export", *given, "-o", "net.onnx")


def test_a_users_own_model_takes_a_bare_state_dict(cli):
    torch.save(
        evdeblur.build_model("cmta/gopro", [f"model.name={TOY_MODEL}"]).state_dict(), "toy.pt"
    )
    cli("test", "--checkpoint", "toy.pt", *TOY, "output=out")
    assert results_in("out")["checkpoint"]["step"] is None
