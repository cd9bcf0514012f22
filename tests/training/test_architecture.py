"""The way from train.py to the model is short, and does not pass through the camera tool."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, TINY_CMTA

from cmta.encoder import PyramidEncoder

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
MOST_CALLS = 8
SOURCES = [ROOT / name for name in ("train.py", "evdeblur", "cmta", "stednet", "data")]


class Reached(BaseException):
    """Carries the stack out of the run, which need not go on."""


def calls_from_train_py_to_cmta(monkeypatch):
    """Each file and function of ours on the stack, from the script's first call to the model."""

    def hook(module, _inputs):
        if isinstance(module, PyramidEncoder):  # which runs inside CMTA.forward
            raise Reached([entry.frame.f_code for entry in reversed(inspect.stack(0))])

    monkeypatch.setattr(sys, "argv", ["train.py", *TINY_CMTA, "train.steps=1"])
    with (
        torch.nn.modules.module.register_module_forward_pre_hook(hook),
        pytest.raises(Reached) as reached,
    ):
        runpy.run_path(str(ROOT / "train.py"), run_name="__main__")
    calls = []
    for code in reached.value.args[0]:
        file = Path(code.co_filename).resolve()
        if any(file.is_relative_to(source) for source in SOURCES):
            calls.append((file.relative_to(ROOT).as_posix(), code.co_qualname))
    assert calls[0] == ("train.py", "<module>")
    return calls[1 : calls.index(("cmta/model.py", "CMTA.forward")) + 1]


def test_the_way_from_train_py_to_the_model_is_short_and_the_manual_walks_it(monkeypatch):
    calls = calls_from_train_py_to_cmta(monkeypatch)
    assert len(calls) <= MOST_CALLS, calls

    walked = re.findall(r"^\d+\. `([\w.]+)` in `([\w/.]+)`", PAGE, re.M)
    assert [(file, function) for function, file in walked] == calls


def test_the_manual_names_only_files_and_definitions_that_exist():
    paths = re.findall(r"`((?:evdeblur|cmta|stednet|data|configs|scripts|tests)/[\w/.-]*)`", PAGE)
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []

    definitions = re.findall(r"`([\w.]+)`,?\s+in\s+`([\w/]+\.py)`", PAGE)
    assert len(definitions) > 20
    for name, file in definitions:
        last = name.rpartition(".")[2]
        source = (ROOT / file).read_text(encoding="utf-8")
        assert re.search(rf"(def |class |^){last}\b", source, re.M), (name, file)


def test_the_trainer_and_the_test_loop_load_nothing_of_the_camera_tool():
    script = (
        "import sys\n"
        "import evdeblur.training.loop, evdeblur.training.trainer, evdeblur.training.rehearsal\n"
        "import evdeblur.evaluation.testing, evdeblur.evaluation.folders\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "evdeblur.evaluation.evaluator" in loaded
    assert [name for name in loaded if name.startswith("evdeblur.camera")] == []
