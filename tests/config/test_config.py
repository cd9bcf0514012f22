import tomllib
from pathlib import Path

import pytest
import torch
from helpers import ROOT

import evdeblur
from evdeblur import UserError
from evdeblur.config import load_config, shipped_configs


def from_text(text, *overrides):
    Path("mine.yaml").write_bytes(text.encode())
    return load_config("mine.yaml", overrides)


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_config_builds_into_its_own_folder(name):
    assert load_config(name).output == f"runs/{name}"
    with torch.device("meta"):
        assert isinstance(evdeblur.build_model(f"configs/{name}.yaml"), torch.nn.Module)


def test_inheritance_and_overrides():
    text = (
        "\ufeffbase: cmta/gopro\r\ntrain:\r\n  lr: 3e-5\r\n  augment: {hflip: false}\r\nloss:\r\n"
    )
    config = from_text(text, "train.crop=[32,48]", "data.root=007", "data.val_sequences=[00010]")
    assert (config.train.lr, config.train.epochs, config.train.crop) == (3e-5, 600, (32, 48))
    assert (config.train.augment.hflip, config.train.augment.vflip) == (False, True)
    assert (config.data.root, config.data.val_sequences) == ("007", ("00010",))
    assert config.output == "runs/mine"
    assert from_text("model: {name: 'm.py:Net', rate: 1e-4}").model["rate"] == 1e-4
    assert load_config("demo", ["model.name=stednet"]).model["width"] == 72


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stpes=3", "unknown key train.stpes. Did you mean train.steps?"),
        ("trian.lr=1", "Did you mean train?"),
        ("lr=1", "Did you mean train.lr?"),
        ("train.learning_rate=1", "Did you mean train.lr?"),
        ("train.batch_size=1", "Did you mean train.batch?"),
        ("model.widht=[8,8,8]", "Did you mean model.widths?"),
        ("model.name=cmat", "cmta, stednet"),
        ("model.filter_size=4", "filter_size must be odd"),
        ("train.lr=fast", "train.lr: Input should be a valid number"),
        ("train.steps=0", "train.steps"),
        ("data.name=gorpo", "gopro, reblur, highrev"),
        ("data.rot=x", "unknown key data.rot. Did you mean data.root?"),
        ("events.bin=3", "Did you mean events.bins?"),
        ("events.name=counts", "voxel"),
        ("loss.pixel=l2", "l1, mse, rmse, psnr"),
        ("loss.terms=[{name: edges}]", "file.py:Name"),
        ("train.final_lr=1", "must not be above lr"),
        ("train.lr", "key=value"),
        ("base=demo", "give --config"),
    ],
)
def test_a_mistake_gets_its_fix(override, message, refused):
    assert message in refused("train", "--config", "demo", override)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: mine.yaml", "in a circle"),
        ("base: cmta/gorpo", "Did you mean cmta/gopro"),
        ("seed: 1\nseed: 2", "line 2.*seed is given twice"),
        ("train:\n\tlr: 1", "spaces, not tabs"),
        ("train.lr: 1", "nested sections"),
        ("- 1", "key: value"),
        ("seed: !!python/object/apply:os.mkdir [sprung]", "not valid YAML"),
        ("a: &a [*a]", "refers to itself"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(UserError, match=message):
        from_text(text)
    assert not Path("sprung").exists()


def test_the_papers_schedule():
    train = load_config("stednet/dsec").train
    assert train.total_steps(960) == 120 * 160
    rates = [train.learning_rate(epoch * 160, 960) / 1e-4 for epoch in (0, 39, 40, 59, 60, 80, 119)]
    assert rates == [1, 1, 0.5, 0.5, 0.25, 0.125, 0.0625]


def test_warm_up_and_decay():
    for schedule, at_three_quarters in (("cosine", 0.14645), ("linear", 0.25), ("constant", 1)):
        train = load_config(
            {"train": {"steps": 100, "lr": 1, "warmup": 3, "schedule": schedule}}
        ).train
        assert train.learning_rate(0, 10) == 0.25
        assert train.learning_rate(75, 10) == pytest.approx(at_three_quarters, abs=1e-5)


@pytest.mark.parametrize(
    ("schedule", "theirs"),
    [
        ("cosine", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 50, 1e-5)),
        ("linear", lambda o: torch.optim.lr_scheduler.LinearLR(o, 1, 0.05, 50)),
    ],
)
def test_a_final_rate_is_torchs(schedule, theirs):
    keys = {"steps": 50, "lr": 2e-4, "final_lr": 1e-5, "schedule": schedule}
    train, optimizer = load_config({"train": keys}).train, torch.optim.SGD([torch.zeros(1)], 2e-4)
    scheduler = theirs(optimizer)
    for step in range(50):
        assert train.learning_rate(step, 10) == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def test_requirements_are_the_projects_dependencies():
    listed = (ROOT / "requirements.txt").read_text().splitlines()[1:]
    assert listed == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
