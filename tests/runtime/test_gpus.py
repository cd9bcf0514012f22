"""A GPU that torch cannot use, with a stand-in for nvidia-smi."""

import os
from pathlib import Path

import pytest
import torch
from helpers import TOY

from evdeblur import UserError
from evdeblur.runtime.devices import choose_device
from evdeblur.runtime.gpus import unusable_gpu

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def set_up(listed, cuda="13.0", starts=None):
        """`starts` is the GPU's capability, if CUDA starts at all."""
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{listed}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(starts))
        if starts:
            monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
            monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
            monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: starts)
            monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: listed.split(",")[0])

    return set_up


@pytest.mark.parametrize(
    ("listed", "cuda", "starts", "cause"),
    [
        ("A100, 535.104.05", "13.0", None, "driver 535.104.05.: its CUDA 13.0 does not start"),
        ("V100, 580.65.06", "13.0", (7, 0), "no kernels for compute capability 7.0"),
        ("RTX 4090, 581.15", None, None, "built without CUDA"),
    ],
)
def test_the_cause_and_the_cure_are_named(machine, listed, cuda, starts, cause):
    machine(listed, cuda, starts)
    problem = unusable_gpu()
    assert all(words in problem for words in (listed.split(",")[0], "pytorch.org/get-started"))
    assert choose_device("auto").type == "cpu"
    with pytest.raises(UserError, match=cause):
        choose_device("cuda")


def test_a_usable_a_missing_and_a_hidden_gpu_are_no_problem(machine, monkeypatch):
    for capability in ((8, 9), (13, 0)):  # by a binary of its generation, and by PTX
        machine("L40, 580.65.06, 8.9", starts=capability)
        assert unusable_gpu() is None
    machine("No devices were found")
    assert unusable_gpu() is None
    machine("A100, 535.104.05, 8.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert unusable_gpu() is None


def test_only_a_long_run_stops_and_device_cpu_lets_it_go_on(machine, cli, refused, monkeypatch):
    machine("A100, 535.104.05, 8.0")
    monkeypatch.setattr("evdeblur.training.trainer.LONG_RUN", 3)
    cli("train", *TOY, "device=auto", "train.steps=2", "output=short")
    long = ["train", *TOY, "train.steps=3", "output=long"]
    printed = refused(*long, "device=auto")
    assert "pip command" in printed and "device=cpu" in printed
    assert not Path("long/state.pt").exists()
    cli(*long, "device=cpu")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "device=cpu" in refused("train", *TOY, "device=auto", "train.steps=2")
