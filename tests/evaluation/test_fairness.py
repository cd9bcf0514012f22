"""Still frames, the user's own metrics, and data without truth."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TOY, on_recordings, psnr, results_in, weights_of

from evdeblur.config import load_config
from evdeblur.data.datasets.catalog import load_split

STILL = [
    *("data.simulated.test_scenes=10", "data.simulated.frames=1", "data.simulated.still=0.3"),
    *("data.simulated.test_size=[24,32]", "test.pictures=0"),
]


def test_still_frames_are_in_no_methods_mean(cli):
    scenes = load_split(load_config("demo", STILL).data, "test")
    each = np.array([psnr(scene.frame(0), scene.truth(0)[0]) for scene in scenes])
    still = (each > 99).sum()
    for method in ("blurry", "edi"):
        settings = [*STILL, "test.save_frames=true", f"output={method}"]
        printed = cli("test", "--config", "demo", "--method", method, *settings)
        assert 0 < still < 10 and f"{still} more frame(s) have nothing to deblur" in printed
    cli("score", "edi/predictions", "--config", "demo", *STILL[:-1], "-o", "scored")
    blurry, edi, scored = map(results_in, ("blurry", "edi", "scored"))
    assert blurry["metrics"]["psnr"] == pytest.approx(each[each < 99].mean())
    assert blurry["sequences"].keys() == edi["sequences"].keys() and edi["frames"] == 10 - still
    assert scored["metrics"] == pytest.approx(edi["metrics"])
    assert scored["dataset"]["truth"] == edi["dataset"]["truth"]
    with Path("edi/frames.csv").open() as file:
        assert [row["still"] == "1" for row in csv.DictReader(file)] == list(each > 99)


def test_a_published_dataset_keeps_its_still_frames(cli, clip):
    import layouts

    blurry = [*clip.blurry[:2], clip.sharp[2][3], clip.blurry[3]]
    layouts.gopro(Path("gopro"), "test", clip._replace(blurry=blurry))
    cli("test", "--config", "cmta/gopro", "--method", "blurry", "data.root=gopro", "output=out")
    expected = (psnr(blurry[1], clip.sharp[1][3]) + 100) / 2
    assert results_in("out")["metrics"]["psnr"] == pytest.approx(expected)


METRICS = """
class Error:
    higher_is_better = False

    def __init__(self, scale):
        self.scale = scale

    def __call__(self, result, truth):
        return self.scale * (result - truth).abs().mean()

def worst(result, truth):
    return (result - truth).abs().max().item()

def broken(result, truth):
    return float("nan")

def image(result, truth):
    return result
"""


def test_own_metrics_reach_the_results(cli, refused, plain, clip):
    Path("mine.py").write_text(METRICS)
    test = ["test", "--config", "demo", "--method", "blurry", "output=out"]
    test += ["data.name=recording", f"data.root={plain}"]
    named = "{name: mine.py:Error, scale: 255}, {name: mine.py:worst}, {name: mine.py:broken}"
    cli(*test, f"test.metrics=[{named}]")
    errors = abs(np.array(clip.blurry, float) - np.array(clip.sharp)[:, 3])
    results = results_in("out")
    assert results["metrics"]["Error"] == pytest.approx(errors.mean())
    assert results["metrics"]["worst"] == pytest.approx(errors.max((1, 2, 3)).mean() / 255)
    assert results["higher_is_better"] == {"Error": False} and "nan" in results["missing"]["broken"]
    assert "returned a Tensor" in refused(*test, "test.metrics=[{name: mine.py:image}]")
    assert "is taken" in refused(*test, "test.metrics=[{name: mine.py:worst, label: PSNR}]")


def test_a_checkpoint_alone_imports_no_metric(cli, refused):
    Path("mine.py").write_text(METRICS)
    metrics, small = "test.metrics=[{name: mine.py:worst}]", ["model.widths=[8,8,8]", *STILL]
    cli(
        "train", "--config", "demo", *small, "train.steps=1", "data.simulated.val_scenes=1", metrics
    )
    test = ["test", "--checkpoint", "runs/demo/last.safetensors"]
    assert "--trust" in refused(*test)
    assert "WORST" in cli(*test, metrics) and "WORST" in cli(*test, "--trust", "mine.py")


TERMS = """
from torch import nn

class Stays(nn.Module):
    def forward(self, out, batch):
        return (out["frames"] - batch["frames"] - batch["events"].mean()).square().mean()

class Needs(nn.Module):
    def forward(self, out, batch):
        return (out["frames"] - batch["sharp"]).square().mean()
"""


def test_a_recording_without_truth_trains_if_no_term_needs_it(cli, refused, plain):
    Path("terms.py").write_text(TERMS)
    shutil.rmtree(plain / "sharp")
    train = ["train", *on_recordings(TOY, plain), "train.steps=1", "data.allow_misfit=true"]
    assert "loss.pixel_weight needs" in refused(*train)
    train += ["loss.pixel_weight=0", "output=run"]
    both = "loss.terms=[{name: terms.py:Stays}, {name: terms.py:Needs}]"
    assert "terms.py:Needs needs 'sharp'" in refused(*train, both)
    train.append("loss.terms=[{name: terms.py:Stays}]")
    cli(*train)
    first = weights_of("run")["layers.3.weight"]
    cli(*train, "train.steps=2")
    assert (weights_of("run")["layers.3.weight"] != first).all()


@pytest.mark.parametrize("threshold", [0.1, 0.45])
def test_edi_finds_its_threshold_without_the_truth(cli, threshold):
    test = ["test", "--config", "demo", "--method", "edi", "test.pictures=0", "output=out"]
    test += ["data.simulated.test_scenes=1", "data.simulated.frames=2", "data.simulated.still=0"]
    test += ["data.simulated.test_size=[64,96]", "data.simulated.blur=[10,14]"]
    test.append(f"data.simulated.threshold=[{threshold},{threshold}]")
    scores = {}
    for given in (0.2, 0.8 * threshold, threshold, "auto"):
        cli(*test, f"test.edi_threshold={given}")
        scores[given] = results_in("out")["metrics"]["psnr"]
    assert scores["auto"] > max(max(scores.values()) - 0.3, scores[0.2])
    assert results_in("out")["edi_thresholds"]["test-00000"] == pytest.approx(threshold, rel=0.3)


def test_without_truth_deblurring_explains_the_input_better_than_doing_nothing(cli, plain):
    shutil.rmtree(plain / "sharp")
    data = ["data.name=recording", f"data.root={plain}", "test.pictures=0"]
    printed = cli("test", "--checkpoint", "cmta-small", *data, "output=ours")
    cli("test", "--config", "demo", "--method", "blurry", *data, "output=blurry")
    ours, blurry = (results_in(folder)["metrics"] for folder in ("ours", "blurry"))
    assert "but not that a result is sharp" in printed
    assert ours["reblur_psnr"] > blurry["reblur_psnr"] + 3
    assert ours["expected_gain"] > 2 and "expected_gain" not in blurry
    assert "critic knows only" in results_in("blurry")["missing"]["expected_gain"]
