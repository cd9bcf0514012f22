"""Small models and data for the tests. Files are written with the libraries, not with our code."""

import json
import re
import shlex
import shutil
import socket
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.torch
import torch

from evdeblur.config.loading import load_config, shipped_configs
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.events import geometry
from evdeblur.data.events.arrays import Events
from evdeblur.data.events.views import Flips
from evdeblur.data.io.images import quantise, to_grey
from evdeblur.data.sampling.inputs import Inputs
from evdeblur.data.simulation.esim import EventCamera
from evdeblur.data.simulation.layers import render
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings
from evdeblur.models import MODELS

ROOT = Path(__file__).resolve().parents[1]
MODEL_NAMES = list(MODELS)
EPOCH = 1_615_007_563_376_030  # microseconds

NARROW_CMTA = [
    "model.widths=[8,8,8]",
    "model.slice_width=4",
    *(f"model.{part}_blocks=[0,0,1]" for part in ("encoder", "event", "align", "decoder")),
]
NARROW_STEDNET = [
    *("model.disp_width=4", "model.width=8", "model.groups=2", "model.stages=2"),
    *("model.rdb_layers=2", "model.rdb_growth=4", "model.up_width=4", "loss.perceptual=0"),
    "test.lpips=false",
]
_SCENES = [
    *("data.name=simulated", "data.simulated.size=[24,32]", "data.simulated.test_size=[24,32]"),
    *("data.simulated.train_scenes=3", "data.simulated.val_scenes=1", "data.simulated.frames=3"),
    *("data.simulated.test_scenes=3", "data.simulated.blur=[2,5]"),
    *("train.batch=2", "train.crop=16", "train.lr=1e-3", "train.warmup=0", "device=cpu"),
    "precision=float32",
]
TINY_CMTA = ["--config", "cmta/gopro", *NARROW_CMTA, *_SCENES]
TINY_STEDNET = [
    *("--config", "stednet/dsec", *NARROW_STEDNET, *_SCENES),
    *("model.max_disparity=8", "data.simulated.disparity=[0,6]"),
]


class Clip(NamedTuple):
    blurry: list
    sharp: list  # seven for each blurry frame
    exposures: list  # microseconds, with gaps between them
    events: Events

    def exposure_events(self, index):
        start, end = self.exposures[index]
        return self.events[(self.events.t >= start) & (self.events.t <= end)]


def make_clip(size=(40, 56), frames=4, number=0, **settings):
    settings = SceneSettings(test_size=size, frames=frames, **{"blur": (6, 9), **settings})
    recording = Scene(settings, "test", number).recording()
    events = Events.join([recording.exposure_events(k) for k in range(frames)])
    if settings.continuous:
        events = recording.events.between(*recording.events.span())
    return Clip(
        list(recording.frames),
        list(recording.sharp),
        [tuple(EPOCH + round(t * 48_000) for t in pair) for pair in recording.exposures],
        Events(EPOCH + np.rint(events.t * 48_000).astype(np.int64), events.x, events.y, events.p),
    )


def voxelise(events, start, end, window, encoding, rectify=None):
    job = events, (start, end), encoding, window, Flips()
    return geometry.in_place(*job) if rectify is None else geometry.rectified(rectify, *job)


def grid_of(recording, index, encoding, window=None):
    return Inputs(recording, encoding).events(index, window)


def save_image(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = rgb if rgb.ndim == 2 else rgb[..., ::-1]
    path.write_bytes(cv2.imencode(path.suffix, np.ascontiguousarray(image))[1].tobytes())


def load_image(path):
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    return image if image.ndim == 2 else image[..., ::-1]


def save_events(folder, events, **changes):
    fields = {"t": events.t, "x": events.x, "y": events.y, "p": (events.p > 0).astype(np.uint8)}
    np.savez_compressed(folder / "events.npz", **(fields | changes))


def write_plain(folder, clip):
    rows = ["file,start,end"]
    for k, (start, end) in enumerate(clip.exposures):
        save_image(folder / "frames" / f"{k:06d}.png", clip.blurry[k])
        save_image(folder / "sharp" / f"{k:06d}.png", clip.sharp[k][3])
        rows.append(f"{k:06d}.png,{start},{end}")
    (folder / "exposures.csv").write_text("\n".join(rows) + "\n")
    save_events(folder, clip.events)
    return folder


def assert_same_events(ours, expected, times=True):
    """Events at one instant may come in any order."""
    assert len(ours) == len(expected) > 0
    fields = "txyp" if times else "xyp"
    a, b = (
        sorted(zip(*(getattr(e, f).tolist() for f in fields), strict=True))
        for e in (ours, expected)
    )
    assert a == b


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean((a.astype(float) - b) ** 2), 1e-10))


def results_in(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def use_blocks_of(count, monkeypatch):
    """So that a few events fill many blocks."""
    for module in ("array_files", "hdf5", "event_table"):
        monkeypatch.setattr(f"evdeblur.data.formats.{module}.BLOCK", count)
    for module in ("intake", "stores"):
        monkeypatch.setattr(f"evdeblur.data.events.{module}.BLOCK", count)


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


TOY_MODEL = f"{ROOT / 'tests' / 'toy_model.py'}:Toy"
TOY = ["--config", "cmta/gopro", *_SCENES, f"model.name={TOY_MODEL}", "train.schedule=constant"]


def state_of(folder, name="state.pt"):
    return torch.load(Path(folder, name), weights_only=True)


def weights_of(folder):
    return safetensors.torch.load_file(Path(folder, "last.safetensors"))


def assert_identical(a, b):
    """Two runs have the same weights, optimiser state, EMA and best weights, bit for bit."""
    torch.testing.assert_close(weights_of(a), weights_of(b), rtol=0, atol=0)
    ours, theirs = (state_of(run)["learner"] for run in (a, b))
    for state in (ours, theirs):
        state["optimizer"] = state["optimizer"]["state"]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert state_of(a)["best"] == state_of(b)["best"]


def files_shown_in(page):
    """Each fenced block that follows a line such as "`ours.yaml`:", by that name."""
    return dict(re.findall(r"^`([\w./-]+)`:\n\n```\w+\n(.*?)```", page, re.S | re.M))


def shell_lines_in(page):
    """The commands of a page's `sh` blocks, each on one line."""
    shell = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    return re.sub(r"\s*\\\n\s*", " ", shell).splitlines()


def write_page(name):
    """Saves the examples and each file that a page shows, and returns its `evdeblur` commands."""
    page = (ROOT / "docs" / name).read_text()
    shutil.copytree(ROOT / "docs" / "examples", ".", dirs_exist_ok=True)
    for path, text in files_shown_in(page).items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    return [shlex.split(line, comments=True)[1:] for line in shell_lines_in(page)]


def make_rig(
    number, size=(96, 128), frames=5, sensor=None, matrix=None, gap=0.25, places=None, **settings
):
    """A clip whose events never pause. `matrix` takes the sensor's pixels to the frame's, and
    `places` (H, W, 2) does so through a lens."""
    settings = SceneSettings(test_size=size, **{"blur": (6, 14), **settings})
    scene, border, steps = Scene(settings, "test", number), 16, 24
    setup, period = scene.setup, round(steps * (1 + gap))
    times = np.arange(-steps // 2, (frames - 1) * period + steps * 3 // 2 + 1) / steps
    wide = (size[0] + 2 * border, size[1] + 2 * border)
    video = render(setup.layers, times, wide)[0]
    seen = to_grey(render(setup.layers, times, wide, True)[0] if settings.disparity else video)
    sensor, matrix = sensor or size, np.eye(3) if matrix is None else matrix
    to_video = np.array([[1, 0, border], [0, 1, border], [0, 0, 1]]) @ matrix
    soft = max(abs(np.linalg.det(matrix[:2, :2])) - 1, 0) ** 0.5 * 0.3 + 0.01  # larger pixels
    flags = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    views = [
        cv2.warpPerspective(cv2.GaussianBlur(image, (0, 0), soft), to_video, sensor[::-1], **flags)
        for image in seen
    ]
    if places is not None:
        places = np.float32(places + border)
        flags = {"interpolation": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
        views = [cv2.remap(image, places, None, **flags).clip(0) for image in seen]
    e = EventCamera(setup.sensor, sensor, scene.rng(1)).watch(np.array(views), times)
    video = video[steps // 2 :, border:-border, border:-border]
    video = to_grey(video)[..., None] if setup.grey else video
    exposed = [video[k * period : k * period + steps + 1] for k in range(frames)]
    noise = setup.frame_noise * scene.rng(2).standard_normal(video.shape[1:])
    return Clip(
        [quantise(part.mean(0) + np.roll(noise, 7 * k, 0)) for k, part in enumerate(exposed)],
        [list(quantise(part[:: steps // 6])) for part in exposed],
        [(EPOCH + k * period * 2000, EPOCH + (k * period + steps) * 2000) for k in range(frames)],
        Events(EPOCH + np.rint(e.t * 48_000).astype(np.int64), e.x, e.y, e.p),
    )


def on_recordings(settings, root):
    """Tiny settings, with the user's recordings in place of the embedded scenes."""
    kept = [s for s in settings if not s.startswith("data.")]
    return [*kept, "data.name=recording", f"data.root={root}"]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def toy_arguments(model):
    """The command line for a built-in model's first paper config, made small by its spec."""
    names = (name for name in shipped_configs() if name.count("/") == 1)
    configs = ((name, load_config(name)) for name in names if name.startswith(f"{model}/"))
    paper = next(name for name, config in configs if config.data.name in PUBLISHED_COUNTS)
    return ["--config", paper, *_SCENES, *MODELS[model].toy]


def toy_config(model, *overrides):
    _, name, *settings = toy_arguments(model)
    return load_config(name, [*settings, *overrides])
