"""The models, training and resuming on a real GPU. EVDEBLUR_TEST_DEVICE names another device."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    DEBLURRERS,
    TOY,
    assert_identical,
    load_image,
    psnr,
    results_in,
    toy_arguments,
    weights_of,
)
from torch.nn import functional as F

from cmta.extras.flow import smooth
from evdeblur.runtime.compiling import can_compile
from evdeblur.runtime.devices import choose_device
from stednet.extras.matching import local_mean

_FOUND = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None
DEVICE = os.environ.get("EVDEBLUR_TEST_DEVICE", _FOUND)
ON_IT = f"device={DEVICE}"


pytestmark = pytest.mark.skipif(DEVICE is None, reason="needs a GPU")


@pytest.fixture(autouse=True)
def _few_workers_and_no_lasting_determinism(monkeypatch):
    monkeypatch.setattr("evdeblur.training.loader.cpu_count", lambda: 3)
    yield
    torch.use_deterministic_algorithms(False)


def gradient_of(folder):
    state = torch.load(Path(folder, "state.pt"), "cpu")["learner"]["optimizer"]["state"]
    return torch.cat([moments["exp_avg"].flatten() for moments in state.values()])


@pytest.mark.parametrize("name", DEBLURRERS)
def test_gradients_and_scores_are_the_cpus_at_each_precision(name, cli, monkeypatch):
    monkeypatch.setattr("evdeblur.training.scaling.FIRST_SCALE", 64.0)  # one step cannot back off
    settings = [*toy_arguments(name), "train.steps=1"]
    cli("train", *settings, "output=cpu")
    cli("test", "--checkpoint", "cpu/last.safetensors", "device=cpu")
    for precision in ("float32", "bfloat16", "float16"):
        here = [ON_IT, f"precision={precision}", f"output={precision}"]
        cli("train", *settings, *here)
        assert F.cosine_similarity(gradient_of(precision), gradient_of("cpu"), dim=0) > 0.98
        cli("test", "--checkpoint", "cpu/last.safetensors", *here)
        ours, cpu = (results_in(folder)["metrics"]["psnr"] for folder in (precision, "cpu"))
        assert ours == pytest.approx(cpu, abs=0.01 if precision == "float32" else 0.2)


@pytest.mark.parametrize("mean", [smooth, local_mean])
@pytest.mark.parametrize("channels", [1, 4])
def test_local_means_have_the_gradient_of_the_cpus_padded_pooling(mean, channels):
    torch.manual_seed(0)
    x, weight = torch.randn(2, 2, 12, 20, channels).permute(0, 1, 4, 2, 3)  # channels-last
    pooled = F.avg_pool2d(x.requires_grad_(), 5, 1, 2, count_include_pad=False)
    ours = mean(x.to(DEVICE), 5).cpu()
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weight) for y in (ours, pooled)))


@pytest.mark.parametrize("name", DEBLURRERS)
def test_a_resumed_run_ends_like_an_unbroken_one_and_moves_to_the_cpu(name, cli):
    settings = [*toy_arguments(name), "train.schedule=constant", "train.final_lr=0"]
    settings += ["train.deterministic=true", "train.validate_every=2", ON_IT]
    cli("train", *settings, "train.steps=4", "output=whole")
    cli("train", *settings, "train.steps=2", "output=parts")
    assert "from step 2" in cli("train", *settings, "train.steps=4", "output=parts")
    assert_identical("whole", "parts")
    assert "from step 4" in cli("train", *settings, "train.steps=5", "device=cpu", "output=parts")


@pytest.mark.parametrize("name", DEBLURRERS)
def test_compiling_keeps_the_gradient(name, cli):
    if not can_compile(choose_device(DEVICE)):
        pytest.skip("needs Triton and a C compiler")
    for wish in ("false", "true"):
        settings = [ON_IT, "train.steps=4", f"train.compile={wish}", f"output={wish}"]
        cli("train", *toy_arguments(name), *settings, "train.accumulate=2")
        assert F.cosine_similarity(gradient_of(wish), gradient_of("false"), dim=0) > 0.99


@pytest.mark.skipif(DEVICE != "cuda", reason="needs CUDA")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cmta", ["train.optimizer=muon", "train.clip_lengths=[1,3]"]),
        ("stednet", ["train.optimizer=adam", "train.accumulate=2"]),
    ],
)
def test_graphs_learn_what_ordinary_steps_do(name, settings, cli):
    """The rate and the EMA's decay change at each step, which a graph must follow."""
    settings = [*toy_arguments(name), *settings, ON_IT, "precision=float32", "train.ema=0.9"]
    settings += ["train.steps=12", "train.schedule=linear", "train.milestones=[]", "train.warmup=0"]
    cli("train", *settings, "train.steps=1", "train.lr=1e-12", "train.final_lr=0", "output=start")
    moves = []
    for wish in ("false", "graphs"):
        cli("train", *settings, f"train.compile={wish}", f"output={wish}")
        start, end = weights_of("start"), weights_of(wish)
        moves.append(torch.cat([(end[key] - start[key]).flatten() for key in start]))
    assert (moves[0] - moves[1]).norm() < 0.05 * moves[0].norm()


@pytest.mark.parametrize("weights", ["cmta-small", "stednet-small"])
def test_bundled_weights_score_and_deblur_as_on_the_cpu(weights, cli, plain, clip):
    data = ["data.name=recording", f"data.root={plain}", "test.pictures=0"]
    for place, device in (("cpu", "cpu"), ("here", DEVICE)):
        cli("test", "--checkpoint", weights, *data, f"device={device}", f"output={place}")
    cpu = results_in("cpu")["metrics"]
    assert results_in("here")["metrics"] == pytest.approx(cpu, rel=1e-3)
    cli("deblur", plain, "-o", "sharp", "--checkpoint", weights, "--device", DEVICE)
    images = map(load_image, sorted(Path("sharp").glob("*.png")))
    found = [psnr(image, sharp[3]) for image, sharp in zip(images, clip.sharp, strict=True)]
    blurry = [psnr(image, sharp[3]) for image, sharp in zip(clip.blurry, clip.sharp, strict=True)]
    assert np.mean(found) > max(cpu["psnr"] - 1, np.mean(blurry))


def test_a_nan_step_changes_no_weight(cli, monkeypatch):
    monkeypatch.setenv("NAN_AT", "2")
    cli("train", *TOY, ON_IT, "train.steps=1", "output=one")
    assert "Step 2 was skipped" in cli("train", *TOY, ON_IT, "train.steps=2", "output=two")
    torch.testing.assert_close(weights_of("two"), weights_of("one"), atol=1e-5, rtol=0)


def test_a_rehearsal(cli):
    assert "Whole run" in cli("train", *TOY, ON_IT, "train.steps=9", "--rehearse", "--seconds=1")
