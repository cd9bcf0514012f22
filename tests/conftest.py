import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the two test processes, and theirs, share two cores

import pytest
import torch
from helpers import TINY_CMTA, TINY_STEDNET, make_clip, write_plain

from evdeblur.cli import main


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def cli(capsys):
    """Runs a command that must succeed, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.out + printed.err
        return printed.out

    return run


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail cleanly, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err
        return printed.out + printed.err

    return run


@pytest.fixture
def lasting_precision_undone():
    """For a test that sets torch's float32 switches, old or new."""
    yield
    backends = torch.backends
    torch.set_float32_matmul_precision("highest")
    for owner in (backends, backends.cudnn, backends.cuda.matmul, backends.mkldnn.matmul):
        owner.fp32_precision = "none"
    backends.cudnn.allow_tf32 = True


@pytest.fixture(scope="session")
def clip():
    return make_clip()


@pytest.fixture
def plain(tmp_path, clip):
    return write_plain(tmp_path / "my recording é", clip)


def _trained(factory, settings):
    output = factory.mktemp("run")
    assert main(["train", *settings, "train.steps=3", f"output={output}"]) == 0
    return output / "last.safetensors"


@pytest.fixture(scope="session")
def tiny_cmta(tmp_path_factory):
    return _trained(tmp_path_factory, TINY_CMTA)


@pytest.fixture(scope="session")
def tiny_stednet(tmp_path_factory):
    return _trained(tmp_path_factory, TINY_STEDNET)


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def vgg16():
    """torchvision's VGG-16 weights, as timm publishes them."""
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")
    except Exception as error:
        _lacking(f"timm/vgg16.tv_in1k from Hugging Face ({error})")


@pytest.fixture
def pdflatex():
    import shutil

    return shutil.which("pdflatex") or _lacking("pdflatex")


@pytest.fixture
def offline(monkeypatch, tmp_path_factory):
    """torchvision's downloads fail, without a connection being tried."""

    def fail(*_, **__):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
    monkeypatch.setattr("torch.hub.download_url_to_file", fail)
