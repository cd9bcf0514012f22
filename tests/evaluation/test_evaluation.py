import csv
import hashlib
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import (
    TINY_CMTA,
    TINY_STEDNET,
    grid_of,
    load_image,
    psnr,
    results_in,
    save_events,
    save_image,
)
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch.utils.flop_counter import FlopCounterMode

import evdeblur
from evdeblur.baselines.edi import EDI
from evdeblur.baselines.method import Traits
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings
from evdeblur.evaluation.metrics import SSIM_FORMS, disparity_errors
from evdeblur.evaluation.protocols import PROTOCOLS, choose_protocol
from evdeblur.evaluation.scorer import Scorer
from evdeblur.inference.network import Network

CPU = torch.device("cpu")


def ssim_by_filter(a, b, mean):
    mu_a, mu_b = mean(a), mean(b)
    var_a, var_b, cov = mean(a * a) - mu_a**2, mean(b * b) - mu_b**2, mean(a * b) - mu_a * mu_b
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return (2 * mu_a * mu_b + c1) * (2 * cov + c2) / (mu_a**2 + mu_b**2 + c1) / (var_a + var_b + c2)


def test_each_protocols_scores_against_an_independent_answer(clip):
    result, truth = clip.blurry[0], clip.sharp[0][3]
    a, b = result.astype(float), truth.astype(float)

    def gaussian(sigma):
        return lambda x: ndimage.gaussian_filter(x, sigma, mode="nearest", radius=5)

    per_channel = ssim_by_filter(a, b, gaussian((1.5, 1.5, 0)))[5:-5, 5:-5].mean()
    expected = {
        "efnet": ssim_by_filter(a, b, gaussian(1.5)).mean(),
        "gaussian": per_channel,
        "full-window": per_channel,
        "skimage": structural_similarity(result, truth, channel_axis=2),
    }
    for name, protocol in PROTOCOLS.items():
        scores = Scorer(protocol)(result, truth)
        assert scores == pytest.approx(
            {"psnr": peak_signal_noise_ratio(truth, result), "ssim": expected[name]}, abs=1e-5
        )


@pytest.mark.parametrize("form", SSIM_FORMS)
def test_a_gpus_ssim_is_the_cpus(form, monkeypatch):
    """A CPU takes a frame in strips, and a GPU whole."""
    monkeypatch.setattr("evdeblur.evaluation.metrics.STRIP_PIXELS", 100)
    sizes = [(11, 11), (13, 40), (27, 40)]
    if form == "3d":
        sizes.append((1, 2))
    for size in sizes:
        pair = torch.rand(2, 3, *size, dtype=torch.float64).cumsum(3) / size[1]
        expected = SSIM_FORMS[form](*pair)
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "is_cpu", False)
            assert SSIM_FORMS[form](*pair) == pytest.approx(expected, abs=1e-12)


def test_rounding_and_clamping():
    truth = np.full((12, 12, 3), 255, "u1")
    for result, unrounded in ((254.6 / 255, 20 * np.log10(255 / 0.4)), (7.0, 100)):
        image = np.full((12, 12, 3), result, "f4")
        assert Scorer(PROTOCOLS["efnet"])(image, truth)["psnr"] == 100
        assert Scorer(PROTOCOLS["full-window"])(image, truth)["psnr"] == pytest.approx(
            unrounded, abs=1e-3
        )


def test_disparity_errors_count_only_known_pixels():
    errors = disparity_errors(np.array([99, 1, 12, 14, 16.0]), np.array([np.nan, 0, 10, 10, 10]))
    assert errors == {
        "epe": 3.25,
        "over_1px": 75,
        "over_3px": 50,
        "over_5px": 25,
    }
    assert disparity_errors(np.ones(2), np.full(2, np.nan)) == {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("net", ["vgg", "alex"])
def test_lpips_is_the_packages(net, clip, vgg16, monkeypatch):
    """AlexNet's weights are random here: that still shows each layer to be in its place."""
    import lpips
    from torchvision import models

    name = {"vgg": "vgg16", "alex": "alexnet"}[net]
    with torch.device("meta" if net == "vgg" else "cpu"):
        backbone = models.get_model(name)
    if net == "vgg":
        backbone.load_state_dict(safetensors.torch.load_file(vgg16), strict=False, assign=True)
    else:
        torch.save(backbone.features.state_dict(prefix="features."), "alexnet.pth")
    scorer = Scorer(choose_protocol("efnet", net))
    scorer.add_lpips(vgg16 if net == "vgg" else "alexnet.pth", CPU)
    monkeypatch.setattr(models, name, lambda **_: backbone)
    pair = [
        torch.tensor(x / 127.5 - 1).float().permute(2, 0, 1)[None]
        for x in (clip.blurry[0], clip.sharp[0][3])
    ]
    # The package's own linear layers are in a format that torch 2.16 reads in no other way.
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    expected = lpips.LPIPS(net=net, verbose=False)(*pair).item()
    assert scorer(clip.blurry[0], clip.sharp[0][3])["lpips"] == pytest.approx(expected, rel=1e-4)
    assert scorer.protocol.name == {"vgg": "efnet+lpips-vgg", "alex": "efnet"}[net]


def test_a_metric_that_cannot_be_had_is_missing_with_the_reason(cli, offline):
    printed = cli("test", *TINY_STEDNET, "--method", "blurry", "test.lpips=true", "output=out")
    results = results_in("out")
    assert set(results["metrics"]) == {"psnr", "ssim", "psnr_sequence", "ssim_sequence"}
    assert "test.lpips_weights=FILE" in results["missing"]["lpips"]
    assert "LPIPS is missing" in printed


def test_edi_against_its_formula():
    """A pixel brightens by two thresholds at 30% of the exposure."""
    levels = np.array([0.3, 0.3, *[0.3 * np.exp(0.5)] * 5])
    blurry = np.full((1, 2), 0.3 * levels[0] + 0.7 * levels[-1])
    recording = from_arrays([blurry], ([300, 300], [1, 1], [0, 0], [1, 1]), [(0, 1000)])
    (prediction,) = EDI(Traits(output_frames=7), 0.25).predict(recording, [0])
    np.testing.assert_allclose(prediction.frames[:, 0, 0, 1], levels, atol=1e-3)
    np.testing.assert_allclose(prediction.frames[:, 0, 0, 0], blurry[0, 0], atol=1e-6)


def test_results_explain_themselves(cli, tiny_cmta, plain, clip):
    cli(
        "test",
        "--checkpoint",
        tiny_cmta,
        "data.name=recording",
        f"data.root={plain}",
        "output=out",
        "test.save_frames=true",
    )
    results, model = results_in("out"), evdeblur.load_model(tiny_cmta)
    saved = [load_image(path) for path in sorted(Path("out/predictions").rglob("*.png"))]
    each = [psnr(image, sharp[3]) for image, sharp in zip(saved, clip.sharp, strict=True)]
    rows = list(csv.DictReader(Path("out/frames.csv").read_text().splitlines()))
    assert [float(row["psnr"]) for row in rows] == pytest.approx(each)
    assert results["metrics"]["psnr"] == pytest.approx(np.mean(each))
    assert results["sequences"][plain.name] == {"frames": 4, "metrics": results["metrics"]}
    assert results["checkpoint"]["sha256"] == hashlib.sha256(tiny_cmta.read_bytes()).hexdigest()
    assert results["parameters"] == sum(p.numel() for p in model.parameters())
    stream = model.stream()
    for first in range(4):  # the last clip is one in the middle of a video
        frames, grids = ([torch.rand(1, channels, 40, 56)] * 5 for channels in (3, 16))
        with FlopCounterMode(display=False) as counter:
            stream(range(first, first + 5), frames, grids)
    assert results["flops"] == pytest.approx(counter.get_total_flops(), rel=1e-3)
    assert results["cost"] == {"streamed": True, "proportional": True, "uncounted": []}
    assert results["options"] == {"precision": "float32", "ensemble": False, "tile": None}
    assert (results["protocol"]["name"], results["protocol"]["ssim"]) == ("efnet", "3d")
    assert results["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert results["seconds_per_frame"] > 0
    picture = load_image(sorted(Path("out/pictures").iterdir())[0])
    assert (picture[:40, :56] == clip.blurry[0]).all()

    scored = json.loads(
        cli("score", Path("out/predictions") / plain.name, plain / "sharp", "--json")
    )
    assert (scored["metrics"], scored["frames"], scored["protocol"]) == (
        results["metrics"],
        4,
        results["protocol"],
    )


def test_stereo_scores_and_pictures(cli, tiny_stednet):
    cli("test", "--checkpoint", tiny_stednet, "output=out", "test.pictures=1")
    metrics = results_in("out")["metrics"]
    assert {"psnr_sequence", "epe", "over_1px", "over_3px", "over_5px"} <= set(metrics)
    assert {p.stem.rpartition("-")[2] for p in Path("out/pictures").iterdir()} == {
        "compare",
        "sequence",
        "stereo",
    }
    cli("test", *TINY_STEDNET, "--method", "blurry", "output=blurry")
    settings = SceneSettings(**results_in("blurry")["dataset"]["preparation"][0])
    scenes = [Scene(settings, "test", k).recording() for k in range(3)]
    known = np.array([list(scene.disparity) for scene in scenes])
    assert metrics["constant_epe"] == pytest.approx(abs(known - np.median(known)).mean(), abs=0.01)
    each = np.array(
        [[psnr(s.frames[i], truth) for truth in s.sharp[i]] for s in scenes for i in range(3)]
    )
    metrics = results_in("blurry")["metrics"]
    assert (metrics["psnr"], metrics["psnr_sequence"]) == pytest.approx(
        (each[:, 3].mean(), each.mean())
    )


def test_a_protocol_decides_which_frames_count(cli, refused):
    settings = ["test", *TINY_CMTA, "--method", "blurry", "test.protocol=full-window", "output=out"]
    assert "leaves out 2 frames" in refused(*settings)
    cli(*settings, "data.simulated.frames=6")
    assert results_in("out")["frames"] == 3 * 2


def test_testing_again_keeps_the_earlier_results(cli, refused, plain, clip):
    settings = [
        "test",
        "--config",
        "demo",
        "data.name=recording",
        f"data.root={plain}",
        "output=out",
    ]
    cli(*settings, "--method", "blurry")
    for _ in range(2):
        cli(*settings, "--method", "edi")
    save_events(plain, clip.events, x=clip.events.x + 9)
    refused(*settings, "--method", "edi")
    folders = ("out/other-results/1", "out/earlier-results/1", "out")
    assert [results_in(folder)["method"] for folder in folders] == ["blurry", "edi", "edi"]


@pytest.mark.parametrize(
    ("fixture", "axes"), [("tiny_cmta", [[], [-1], [-2], [-1, -2]]), ("tiny_stednet", [[], [-2]])]
)
def test_the_ensemble_is_the_mean_over_the_valid_flips(fixture, axes, request, clip):
    model = evdeblur.load_model(request.getfixturevalue(fixture))
    encoding = Encoding(bins=model.event_channels)
    recording = from_arrays(clip.blurry[:1], clip.events, clip.exposures[:1])
    (prediction,) = Network(model, encoding, CPU, ensemble=True).predict(recording, [0])
    frames = torch.tensor(clip.blurry[0] / 255).float().permute(2, 0, 1)[None, None]
    events = torch.from_numpy(grid_of(recording, 0, encoding))[None, None]
    each = [model(frames.flip(a), events.flip(a))["frames"].flip(a)[0] for a in axes]
    torch.testing.assert_close(prediction.frames, torch.stack(each).mean(0))


def test_score_refuses_what_does_not_match(cli, refused, plain, clip):
    for sequence in ("a", "=b"):
        shutil.copytree(plain / "frames", f"ours/{sequence}")
        shutil.copytree(plain / "sharp", f"truth/{sequence}")
    assert "8 frame(s), efnet protocol" in cli("score", "ours", "truth", "-o", "out")
    assert "\n'=b,000000," in Path("out/frames.csv").read_text()
    save_image(Path("ours/a/000003.png"), clip.blurry[0][:30])
    assert "is 56x30, but" in refused("score", "ours", "truth")
    Path("ours/a/000003.png").rename("ours/a/000009.png")
    assert "no file for 000003.png" in refused("score", "ours", "truth")
    shutil.copy(plain / "frames/000003.png", "ours/a")
    assert "no frame for 000009.png" in refused("score", "ours", "truth")
    shutil.rmtree("ours/a")
    assert "ours has images in =b, but truth in =b, a" in refused("score", "ours", "truth")


def test_the_figure_zooms_into_the_crop(cli, refused, plain, clip):
    command = [
        "figure",
        f"Blurry={plain}/frames/000000.png",
        "--truth",
        plain / "sharp/000000.png",
        "--width",
        112,
    ]
    cli(*command, "--crop", 8, 4, 14, 10, "-o", "figure.png")
    figure = load_image(Path("figure.png"))
    for left, image in ((0, clip.blurry[0]), (116, clip.sharp[0][3])):
        assert (figure[82:162:8, left : left + 112 : 8] == image[4:14, 8:22]).all()
    assert "does not lie within" in refused(*command, "--crop", 50, 4, 14, 10, "-o", "figure.png")
