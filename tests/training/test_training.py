import errno
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from helpers import (
    TINY_CMTA,
    TINY_STEDNET,
    TOY,
    TOY_MODEL,
    assert_identical,
    cut_off,
    on_recordings,
    results_in,
    snapshot,
    state_of,
    weights_of,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional as F

import evdeblur
from evdeblur.config import load_config
from evdeblur.config.loss import LossSettings
from evdeblur.inference.probes import LiveBytes
from evdeblur.losses.total import Loss
from evdeblur.runtime.ranks import World
from evdeblur.training.learner import Learner
from evdeblur.training.loop import train_step


def test_a_run_writes_what_it_promises(tiny_cmta):
    folder = tiny_cmta.parent
    assert load_config(folder / "config.yaml").model["widths"] == [8, 8, 8]
    board = EventAccumulator(str(folder / "tensorboard")).Reload().Tags()
    assert {"train/total", "train/lr", "train/data_wait_seconds", "val/psnr"} <= set(
        board["scalars"]
    )
    assert {"train/sample", "val/compare"} <= set(board["images"])
    model = evdeblur.load_model(folder / "best.safetensors")
    assert not model.training
    assert {(p.dtype, p.device.type) for p in model.parameters()} == {(torch.float32, "cpu")}


def test_only_validation_picks_the_best(cli):
    cli("train", *TOY, "train.steps=2", "data.simulated.val_scenes=0", "output=none")
    assert not Path("none/best.safetensors").exists()
    printed = cli(
        "train", *TOY, "train.steps=6", "train.validate_every=1", "train.lr=0.1", "output=run"
    )
    scores = [float(score) for score in re.findall(r"validation PSNR (\S+) dB", printed)]
    cli("test", "--checkpoint", "run/best.safetensors", "--trust", TOY_MODEL, "test.split=val")
    assert len(set(scores)) == 6
    assert results_in("run")["metrics"]["psnr"] == pytest.approx(max(scores), abs=0.005)


@pytest.mark.parametrize("extra", [[], ["train.optimizer=muon"], ["precision=float16"]])
def test_more_steps_equal_one_longer_run(cli, extra):
    """The toy model has dropout, so this needs the random state too."""
    settings = [*TOY, "train.ema=0.9", "train.validate_every=1", *extra]
    cli("train", *settings, "train.steps=7", "output=whole")
    cli("train", *settings, "train.steps=3", "output=parts")
    assert "from step 3" in cli("train", *settings, "train.steps=7", "output=parts")
    assert_identical("whole", "parts")
    before = snapshot(Path("parts"))
    assert "Nothing to do" in cli("train", *settings, "train.steps=7", "output=parts")
    assert snapshot(Path("parts")) == before


def test_a_changed_recipe_is_refused_with_the_difference(cli, refused, plain, clip):
    settings = [*on_recordings(TOY, plain), "train.steps=2", "output=run"]
    cli("train", *settings)
    before = snapshot(Path("run"))
    assert "train.lr: 0.001 -> 0.5" in refused("train", *settings, "train.lr=0.5")
    assert "events.bins: 16 -> 4" in refused("train", *settings, "events.bins=4")
    assert "train.steps: 2 -> 1" in refused("train", *settings, "train.steps=1")
    shutil.copytree(plain, "other")
    shutil.copy("other/sharp/000001.png", "other/sharp/000000.png")
    assert "is not what it was" in refused("train", *settings, "data.root=other")
    assert snapshot(Path("run")) == before
    plain.rename("moved")
    assert "from step 2" in cli("train", *settings, "data.root=moved", "train.steps=3")


@pytest.mark.parametrize("damage", ["cut", "flipped byte", "gone"])
def test_a_damaged_state_falls_back_to_the_previous(cli, damage):
    settings = [*TOY, "train.save_every=2", "train.validate_every=2"]
    cli("train", *settings, "train.steps=6", "output=whole")
    cli("train", *settings, "train.steps=4", "output=run")
    path = Path("run/state.pt")
    if damage == "flipped byte":
        weights = state_of("run")["learner"]["model"]["layers.3.bias"].numpy().tobytes()
        path.write_bytes(path.read_bytes().replace(weights, bytes([weights[0] ^ 1]) + weights[1:]))
    else:
        cut_off(path) if damage == "cut" else path.unlink()
    assert "Falling back to state.previous.pt, at step 2" in cli(
        "train", *settings, "train.steps=4", "output=run"
    )
    assert state_of("run", "state.previous.pt")["step"] == 2  # the damaged one did not replace it
    cli("train", *settings, "train.steps=6", "output=run")
    assert_identical("whole", "run")


def test_weights_without_a_sound_state_are_never_overwritten(cli, refused):
    settings = ["train", *TOY, "train.steps=2", "output=run"]
    cli(*settings)
    weights, states = Path("run/last.safetensors").read_bytes(), list(Path("run").glob("*.pt"))
    for path in states:
        cut_off(path)
    assert "state.previous.pt cannot be read" in refused(*settings)
    for path in states:
        path.unlink()
    assert "train.init=run/last.safetensors" in refused(*settings)
    assert Path("run/last.safetensors").read_bytes() == weights


@pytest.mark.parametrize("name", ["config", "last", "state"])
def test_a_full_disk_loses_nothing(cli, refused, monkeypatch, name):
    cli("train", *TOY, "train.steps=2", "output=run")

    def fsync(_):
        if list(Path("run").glob(f".*{name}*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert re.search(
            "Cannot write .*No space left", refused("train", *TOY, "train.steps=9", "output=run")
        )
    assert state_of("run")["step"] == 2
    assert not list(Path("run").glob(".*partial"))
    evdeblur.load_model("run/last.safetensors", trust=TOY_MODEL)
    assert "from step 2" in cli("train", *TOY, "train.steps=9", "output=run")


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_nan_step_changes_nothing_and_names_its_samples(cli, monkeypatch, optimizer):
    settings = [*TOY, "train.ema=0.9", "train.clip_norm=1", f"train.optimizer={optimizer}"]
    cli("train", *settings, "train.steps=2", "output=two")
    monkeypatch.setenv("NAN_AT", "3")
    printed = cli("train", *settings, "train.steps=3", "output=three")
    assert_identical("two", "three")
    assert re.search(r"Step 3 was skipped.* on train-\d+/\d+, train-\d+/\d+", printed)
    assert "Step 3" in Path("three/skipped.log").read_text()


def test_a_run_of_nan_steps_stops_with_the_last_good_state(refused, monkeypatch):
    monkeypatch.setenv("NAN_AT", "2 5 6 7 8")
    settings = [*TOY, "train.steps=20", "train.max_skipped=3", "train.save_every=4", "output=run"]
    assert "4 steps in a row" in refused("train", *settings)
    assert state_of("run")["step"] == 4
    assert all(tensor.isfinite().all() for tensor in weights_of("run").values())


def test_out_of_memory_names_the_settings_and_they_can_then_be_changed(cli, refused, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("ALLOCATE_AT", "1")
        assert "train.checkpoint_activations=true" in refused("train", *TOY, "train.steps=1")
    cli("train", *TOY, "train.steps=1", "train.batch=1")


@pytest.mark.parametrize("settings", [TINY_CMTA, TINY_STEDNET], ids=["cmta", "stednet"])
@pytest.mark.parametrize("change", ["train.accumulate=2", "train.checkpoint_activations=true"])
def test_saving_memory_leaves_the_gradients_alone(cli, settings, change):
    for name, extra in (("plain", []), ("lean", [change])):
        cli("train", *settings, "train.steps=1", *extra, f"output={name}")
    plain, lean = (state_of(name)["learner"]["optimizer"]["state"] for name in ("plain", "lean"))
    torch.testing.assert_close(lean, plain, atol=1e-8, rtol=1e-3)


@pytest.mark.parametrize("name", ["cmta/gopro", "stednet/dsec"])
def test_the_papers_models_take_a_step_and_checkpointing_halves_their_memory(name):
    peaks = []
    for lean in (False, True):
        overrides = [f"train.checkpoint_activations={lean}", "precision=float32"]
        config, model = load_config(name, overrides), evdeblur.build_model(name)
        learner = Learner(model, Loss(LossSettings()), config, World(torch.device("cpu")))
        frames = torch.rand(1, model.clip_length, 3, 32, 32)
        batch = {
            "frames": frames,
            "events": torch.randn(1, model.clip_length, model.event_channels, 32, 32),
            "sharp": frames[:, :1] / 2,
        }
        with LiveBytes(list(model.parameters())) as live:
            kept = model(batch["frames"], batch["events"])
        peaks.append(live.now)
        del kept
    losses = [train_step(learner, [batch], 1e-5, step)["total"] for step in range(2)]
    assert losses[1] < losses[0]
    assert peaks[1] < peaks[0] / 2


@pytest.mark.parametrize("settings", [TINY_CMTA, TINY_STEDNET], ids=["cmta", "stednet"])
def test_mixed_precision_gives_nearly_the_float32_gradient(cli, settings):
    for precision in ("float32", "bfloat16"):
        cli("train", *settings, "train.steps=1", f"precision={precision}", f"output={precision}")
    states = (state_of(name)["learner"]["optimizer"]["state"] for name in ("float32", "bfloat16"))
    exact, mixed = (torch.cat([s["exp_avg"].flatten() for s in state.values()]) for state in states)
    assert 0.98 < F.cosine_similarity(exact.double(), mixed.double(), dim=0) < 1 - 1e-12


@pytest.mark.parametrize(("optimizer", "moment"), [("adamw", "exp_avg"), ("muon", "momentum")])
def test_the_betas_reach_the_optimiser(cli, optimizer, moment):
    settings = [*TOY, "train.clip_norm=1e-3", "train.steps=1", f"train.optimizer={optimizer}"]
    cli("train", *settings, "train.betas=[0.6,0.7]", "output=run")
    states = list(state_of("run")["learner"]["optimizer"]["state"].values())
    first = torch.cat([state[moment].flatten() for state in states])
    assert first.norm() == pytest.approx(0.4 * 1e-3, rel=1e-3)
    second = states[-1]["square" if optimizer == "muon" else "exp_avg_sq"]
    torch.testing.assert_close(second, 0.3 * (states[-1][moment] / 0.4) ** 2, rtol=1e-4, atol=0)


def test_clipping_and_the_ema_follow_their_formulas(cli):
    settings = [*TOY, "train.clip_norm=1e-3", "train.ema=0.15", "train.save_every=1"]
    cli("train", *settings, "train.steps=1", "output=run")
    moments = state_of("run")["learner"]["optimizer"]["state"].values()
    assert torch.cat([s["exp_avg"].flatten() for s in moments]).norm() == pytest.approx(
        1e-4, rel=1e-3
    )
    before = weights_of("run")["layers.0.weight"]
    cli("train", *settings, "train.steps=2", "output=run")
    now = state_of("run")["learner"]["model"]["layers.0.weight"]
    torch.testing.assert_close(
        weights_of("run")["layers.0.weight"], 0.15 * before + 0.85 * now, atol=1e-7, rtol=0
    )


def test_fine_tuning_starts_from_the_weights(cli, refused, tiny_cmta):
    settings = [*TINY_CMTA, f"train.init={tiny_cmta}", "train.steps=1", "seed=5", "output=run"]
    assert "events.normalize: none -> max" in refused("train", *settings, "events.normalize=max")
    cli("train", *settings, "train.lr=1e-7", "model.neighbours=3")
    torch.testing.assert_close(weights_of("run"), weights_of(tiny_cmta.parent), atol=1e-6, rtol=0)


def test_the_warp_follows_the_weights(cli):
    cli("train", *TINY_STEDNET, "model.warp=released", "train.steps=1", "output=theirs")
    cli("test", *TINY_STEDNET, "--checkpoint", "theirs/last.safetensors", "output=out")
    assert results_in("out")["config"]["model"]["warp"] == "released"
    tuning = ["train", *TINY_STEDNET, "train.init=theirs/last.safetensors", "output=run"]
    cli(*tuning, "train.steps=1")
    shutil.rmtree("theirs")  # resuming does not need it
    cli(*tuning, "train.steps=2")
    assert evdeblur.load_model("run/last.safetensors").config.warp == "released"


def test_a_key_that_the_starting_weights_would_overrule_is_refused(tiny_stednet, cli, refused):
    settings = [*TINY_STEDNET, f"train.init={tiny_stednet}", "train.steps=1"]
    assert "model.warp would have no effect" in refused("train", *settings, "model.warp=released")
    cli("train", *settings, "model.warp=exact")


@pytest.mark.parametrize("name", ["hflip", "transpose"])
def test_stereo_refuses_augmentation_that_breaks_its_geometry(refused, name):
    assert "stereo geometry" in refused("train", *TINY_STEDNET, f"train.augment.{name}=true")


def test_without_vgg_weights_training_stops_before_it_starts(cli, refused, offline, vgg16):
    settings = ["train", *TINY_STEDNET, "loss.perceptual=0.002", "train.steps=1", "output=run"]
    assert re.search(r"Fetch https://\S+vgg19\S+ .*loss.vgg_weights=FILE", refused(*settings))
    assert "given as torchvision's vgg19, lacks" in refused(*settings, f"loss.vgg_weights={vgg16}")
    assert not Path("run/state.pt").exists()
    cli(*settings, f"loss.vgg_weights={vgg16}", "loss.vgg=vgg16")


def rewritten(source, change):
    with safetensors.safe_open(source, "pt") as file:
        about = json.loads(file.metadata()["evdeblur"])
    change(about)
    safetensors.torch.save_file(
        safetensors.torch.load_file(source), "x.safetensors", {"evdeblur": json.dumps(about)}
    )
    return "x.safetensors"


def test_a_checkpoint_cannot_have_code_imported_or_choose_the_output(
    tiny_cmta, cli, refused, plain
):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    path = rewritten(tiny_cmta, lambda about: about["config"].update(model={"name": "trap.py:Net"}))
    assert "--trust" in refused("test", "--checkpoint", path)
    assert "--trust" in refused("deblur", plain, "-o", "out", "--checkpoint", path)
    assert "--trust" in refused("export", path, "-o", "x.onnx")
    assert "does not fit" in refused("test", "--checkpoint", path, *TINY_CMTA)
    assert "does not fit" in refused("train", *TINY_CMTA, f"train.init={path}")
    with pytest.raises(evdeblur.UserError, match="trust"):
        evdeblur.load_model(path, trust="other.py:Net")
    assert not Path("sprung").exists()
    cli(
        "test",
        "--checkpoint",
        rewritten(tiny_cmta, lambda about: about["config"].update(output="elsewhere")),
    )
    assert not Path("elsewhere").exists()


def test_checkpoints_that_do_not_fit(tiny_cmta, refused):
    test = ["test", "--checkpoint"]
    assert "model.widths: [8, 8, 8] -> [16, 24, 32]" in refused(
        *test, tiny_cmta, "--config", "demo"
    )
    assert "events.intervals: 1 -> 2" in refused(
        *test, tiny_cmta, "events.intervals=2", "events.bins=8"
    )
    assert "last.safetensors" in refused(*test, tiny_cmta.parent)
    assert "newer evdeblur" in refused(
        *test, rewritten(tiny_cmta, lambda a: a.update(format_version=4))
    )
    cut_off(Path("x.safetensors"))
    assert "x.safetensors cannot be read" in refused(*test, "x.safetensors")
