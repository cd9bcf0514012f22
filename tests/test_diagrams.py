"""The boxes of the manual's diagrams name the networks' real modules, and the files of those."""

import inspect
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from helpers import ROOT

from evdeblur import build_model
from evdeblur.camera.critic.network import CriticConfig, CriticNetwork
from evdeblur.camera.slow_motion.interpolator import Interpolator, InterpolatorConfig

DIAGRAMS = ROOT / "docs" / "diagrams"
NETWORKS = {
    "cmta": lambda: build_model("cmta/gopro"),
    "stednet": lambda: build_model("stednet/dsec"),
    "efnet": lambda: build_model("efnet/gopro"),
    "rednet": lambda: build_model("rednet/dsec"),
    "critic": lambda: CriticNetwork(CriticConfig()),
    "interpolator": lambda: Interpolator(InterpolatorConfig()),
}


def lines_of(box, kind):
    return [text.text for text in box.findall(f"{{*}}text[@class='{kind}']")]


def home_of(network, name):
    """The file of a module's class. For one of torch's own, it is that of the module around it."""
    file = Path(inspect.getfile(type(network.get_submodule(name))))
    if file.is_relative_to(Path(torch.__file__).parent):
        return holder_of(network, name)
    return file.resolve().relative_to(ROOT).as_posix()


def holder_of(network, name):
    """The file of the code that builds a module."""
    return home_of(network, name.rpartition(".")[0])


def outermost_matches(network, glob):
    names = [name for name, _ in network.named_modules() if fnmatchcase(name, glob)]
    return [name for name in names if name.count(".") == glob.count(".")]


def test_every_diagram_is_checked():
    assert {path.stem for path in DIAGRAMS.glob("*.svg")} == set(NETWORKS)


@pytest.mark.parametrize("diagram", NETWORKS)
def test_boxes_name_real_modules_and_their_files(diagram):
    with torch.device("meta"):
        network = NETWORKS[diagram]()
    drawn = []
    for box in ElementTree.parse(DIAGRAMS / f"{diagram}.svg").findall("{*}g[@class='box']"):
        files = set(lines_of(box, "file"))
        globs = [glob for line in lines_of(box, "module") for glob in line.split(", ")]
        assert files and all((ROOT / file).is_file() for file in files)

        fitting = set()
        for glob in globs:
            names = outermost_matches(network, glob)
            assert names, f"{glob} matches no module"
            for name in names:
                places = {home_of(network, name), holder_of(network, name)}
                assert places & files, f"{name} is in {places}, not in {files}"
                fitting |= places
            drawn += names
        assert not globs or files <= fitting

    inside_a_box = tuple(f"{name}." for name in drawn)
    weights = [name for name, _ in network.named_parameters()]
    assert [name for name in weights if not name.startswith(inside_a_box)] == []
