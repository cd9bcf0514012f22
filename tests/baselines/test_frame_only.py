import sys
from importlib import import_module
from pathlib import Path

import layouts
import numpy as np
import pytest
import safetensors.torch
import spandrel
import torch
from helpers import assert_identical, load_image, results_in, weights_of

import evdeblur
from evdeblur.baselines.frame_only.architectures import ARCHITECTURES, EXTRA, import_package
from evdeblur.baselines.frame_only.local_pooling import LocalMean
from evdeblur.runtime.devices import to_channels_last

spandrel_extra_arches = import_package(EXTRA, "This test")

SMALL = {
    "NAFNet": {"width": 4, "enc_blk_nums": [1, 2], "dec_blk_nums": [1, 1]},
    "FFTformer": {"dim": 4, "num_blocks": [1, 1, 1], "num_refinement_blocks": 1},
    "Uformer": {"embed_dim": 2, "depths": [1] * 9, "num_heads": [1] * 9},
    "Restormer": {"dim": 8, "num_blocks": [1, 1, 1, 1], "num_refinement_blocks": 1},
    "MPRNet": {"n_feat": 4, "scale_unetfeats": 4, "scale_orsnetfeats": 4, "num_cab": 1},
}


def small_network(name, **changes):
    """spandrel's own, without the zeros that make a new block do nothing."""
    torch.manual_seed(0)
    module = import_module(f"{ARCHITECTURES[name].package}.architectures.{name}")
    network = getattr(module, name)(**SMALL[name] | changes).eval()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return network


def save_as_released(name, file="net.pth", **changes):
    network = small_network(name, **changes)
    tensors = network.state_dict()
    if name in ("MPRNet", "Uformer"):
        parallel = {f"module.{key}": tensor for key, tensor in tensors.items()}
        optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9).state_dict()
        torch.save({"epoch": 9, "state_dict": parallel, "optimizer": optimizer}, file)
    elif name == "FFTformer":
        torch.save(tensors, file)
    else:
        torch.save({"params": tensors}, file)
    return network


def on(recording):
    return ["--config", "spandrel/gopro", "data.name=recording", f"data.root={recording}"]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_network_gives_what_spandrels_own_call_does_at_any_size(name):
    save_as_released(name)
    spandrel_extra_arches.install(ignore_duplicates=True)
    theirs = spandrel.ModelLoader().load_from_file("net.pth").eval()
    ours = to_channels_last(evdeblur.load_model("net.pth", config="spandrel/gopro"))
    assert ours.repeated_blocks()
    for size in ((1, 1), (21, 38)):
        frame = torch.rand(1, 3, *size)
        with torch.no_grad():
            result = ours(frame[:, None], None)["frames"][:, 0]
        torch.testing.assert_close(result.clamp(0, 1), theirs(frame), atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "millions"), [("NAFNet", 67.9), ("Restormer", 26.1), ("MPRNet", 20.1)]
)
def test_without_weights_a_network_has_its_papers_size(name, millions):
    with torch.device("meta"):
        model = evdeblur.build_model("spandrel/gopro", [f"model.architecture={name}"])
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == millions


def test_a_nafnet_gives_the_same_frames_in_a_test_as_when_called_directly(plain, clip, cli):
    network = save_as_released("NAFNet")
    cli("test", "--checkpoint", "net.pth", *on(plain), "test.save_frames=true", "output=out")
    for index, blurry in enumerate(clip.blurry):
        with torch.no_grad():
            direct = network(torch.tensor(blurry / 255).float().permute(2, 0, 1)[None])
        expected = 255 * direct[0].clamp(0, 1).permute(1, 2, 0).numpy()
        saved = load_image(next(Path("out/predictions").rglob(f"{index:06d}.png")))
        assert np.abs(saved - expected).max() < 0.501
    assert results_in("out")["parameters"] == sum(p.numel() for p in network.parameters())


def test_it_needs_no_raw_events(clip, cli):
    save_as_released("NAFNet")
    layouts.reblur(Path("raw"), "test", clip)
    layouts.scer(Path("stored"), "test", clip)
    for root in ("raw", "stored"):
        data = ["--config", "spandrel/gopro", "data.name=reblur", f"data.root={root}"]
        cli("test", "--checkpoint", "net.pth", *data, f"output=on-{root}")
    assert results_in("on-stored")["metrics"] == results_in("on-raw")["metrics"]


@pytest.mark.parametrize("name", ["NAFNet", "MPRNet"])
def test_a_fine_tuned_rival_resumes_and_opens_without_the_original_file(name, plain, cli):
    network = save_as_released(name)
    recipe = ["train.init=net.pth", "train.batch=1", "train.crop=16", "train.warmup=0"]
    recipe += ["train.schedule=constant", "train.watch_frames=0", "train.workers=0"]
    cli("train", *on(plain), *recipe, "train.steps=2", "output=whole")
    cli("train", *on(plain), *recipe, "train.steps=1", "output=run")
    Path("net.pth").unlink()
    cli("train", *on(plain), *recipe, "train.steps=2", "output=run")
    assert_identical("run", "whole")

    learned = {key.removeprefix("network."): value for key, value in weights_of("run").items()}
    changes = [(learned[key] - value).abs().max() for key, value in network.state_dict().items()]
    assert 0 < max(changes) < 3e-4
    network.load_state_dict(learned)
    frame = torch.rand(1, 3, 16, 24)
    expected = network(frame)
    for config in (None, "spandrel/gopro"):
        out = evdeblur.load_model("run/last.safetensors", config=config)(frame[:, None], None)
        if name == "MPRNet":
            ours = [out["frames"], *reversed(out["stages"])]
            torch.testing.assert_close([each[:, 0] for each in ours], list(expected))
        else:
            torch.testing.assert_close(out["frames"][:, 0], expected)


def test_a_file_that_is_not_the_network_asked_for_is_refused(plain, refused):
    test = ["test", "--checkpoint", "net.pth", *on(plain)]
    tensors = save_as_released("NAFNet").state_dict()
    assert "holds NAFNet, but" in refused(*test, "model.architecture=Restormer")
    assert "hyperparameters.width: 4 -> 8" in refused(*test, "model.hyperparameters.width=8")
    for content, message in (
        ({"params": Path("code")}, "could run code"),
        ({"weight": torch.ones(1)}, "none of the frame-only networks"),
        ({k: v for k, v in tensors.items() if k != "ending.bias"}, "not a whole NAFNet"),
        (small_network("NAFNet", img_channel=1).state_dict(), "from 1 channels"),
    ):
        torch.save(content, "net.pth")
        assert message in refused(*test)
    save_as_released("MPRNet")
    assert "MPRNet -> NAFNet" in refused(*test, "model.architecture=NAFNet")
    assert "local_pooling is for NAFNet" in refused(*test, "model.local_pooling=384")
    assert "do not suit spandrel's NAFNet" in refused(
        "train", *on(plain), "model.hyperparameters.depth=2"
    )


def test_a_missing_package_is_named(plain, refused, monkeypatch):
    safetensors.torch.save_file(small_network("Restormer").state_dict(), "net.safetensors")
    test = ["test", "--checkpoint", "net.safetensors", *on(plain)]
    monkeypatch.setattr(spandrel, "MAIN_REGISTRY", spandrel.ArchRegistry())
    monkeypatch.setitem(sys.modules, "spandrel_extra_arches", None)
    assert "pip install spandrel_extra_arches" in refused(*test)
    monkeypatch.setitem(sys.modules, "spandrel", None)
    assert 'pip install -e ".[spandrel]"' in refused(*test)


@pytest.mark.parametrize("seed", range(12))
def test_a_local_mean_is_that_of_the_nearest_window_inside_the_frame(seed):
    rng = np.random.default_rng(seed)
    height, width, window = rng.integers(1, 12, 3).tolist()
    x = torch.tensor(rng.random((1, 2, height, width), np.float32))
    rows, columns = min(window, height), min(window, width)
    means = torch.nn.functional.avg_pool2d(x, (rows, columns), stride=1)
    borders = ((columns - 1) // 2, columns // 2, (rows - 1) // 2, rows // 2)
    expected = torch.nn.functional.pad(means, borders, "replicate")
    torch.testing.assert_close(LocalMean(window).eval()(x), expected)
    torch.testing.assert_close(LocalMean(window)(x), x.mean((2, 3), keepdim=True))


def test_local_pooling_keeps_far_pixels_out_and_halves_with_each_level():
    network = save_as_released("NAFNet")
    Path("local.yaml").write_text("base: spandrel/gopro\nmodel: {local_pooling: 16}")
    model = evdeblur.load_model("net.pth", config="local.yaml")
    windows = {n: m.window for n, m in model.network.named_modules() if isinstance(m, LocalMean)}
    assert windows == {
        "encoders.0.0.sca.0": 16, "encoders.1.0.sca.0": 8, "encoders.1.1.sca.0": 8,
        "middle_blks.0.sca.0": 4, "decoders.0.0.sca.0": 8, "decoders.1.0.sca.0": 16,
    }  # fmt: skip
    frame = torch.rand(1, 3, 16, 256)
    changed = torch.cat([frame[..., :128], torch.zeros(1, 3, 16, 128)], 3)
    with torch.no_grad():
        ours = [model(x[:, None], None)["frames"][..., :16] for x in (frame, changed)]
        assert torch.equal(*ours)
        assert not torch.equal(network(frame)[..., :16], network(changed)[..., :16])
        small = frame[..., :16]
        torch.testing.assert_close(model(small[:, None], None)["frames"][:, 0], network(small))
