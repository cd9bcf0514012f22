"""Benchmarks of the models. Untuned is eager float32 with torch's and glibc's defaults."""

import io
import time
import warnings
from contextlib import redirect_stderr
from statistics import median

import numpy as np
import torch
from _timing import Measure, peak_gigabytes, timed

import evdeblur
from evdeblur.config import load_config
from evdeblur.data import Encoding, Recording, Scene, SceneSettings, from_arrays
from evdeblur.inference.network import Network
from evdeblur.losses.settings import LossSettings
from evdeblur.losses.total import Loss
from evdeblur.runtime.devices import choose_dtype
from evdeblur.runtime.ranks import World
from evdeblur.training.compiling import can_compile
from evdeblur.training.learner import Learner


def _model(name: str, device: torch.device) -> torch.nn.Module:
    torch.manual_seed(0)
    return evdeblur.build_model(name).to(device).eval()


def _recording(size: tuple[int, int], frames: int) -> Recording:
    rng, count = np.random.default_rng(0), 2 * frames * size[0] * size[1]
    times = np.linspace(0, frames, count)
    events = times, *(rng.integers(n, size=count, dtype="i2") for n in (size[1], size[0], 2))
    images = rng.integers(256, size=(frames, *size, 3), dtype="u1")
    return from_arrays(list(images), events, [(k, k + 1) for k in range(frames)])


def stednet_frame(device: torch.device, repeats: int, precision: str | None) -> Measure:
    """`precision` None is the untuned model."""
    model, size = _model("stednet/dsec", device), (480, 640)
    if precision is None:
        inputs = [torch.rand(1, 1, channels, *size, device=device) for channels in (3, 36)]
        with torch.no_grad():
            return timed(lambda: model(*inputs), repeats, device)
    method = Network(model, Encoding(intervals=6, bins=6), device, choose_dtype(precision, device))
    recording, rounds = _recording(size, 1), range(repeats + 1)
    times = [next(method.predict(recording, [0])).seconds for _ in rounds]
    return Measure(median(times[1:]), peak_gigabytes(device))


class _Afresh(torch.nn.Module):
    """CMTA without its `stream`."""

    clip_length = 5

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: torch.Tensor, events: torch.Tensor) -> dict[str, torch.Tensor]:
        return self.model(frames, events)


def cmta_video(device: torch.device, repeats: int, stream: bool) -> Measure:
    """Frames in the middle of a video. Both sides have every other speed-up."""
    model, size = _model("cmta/gopro", device), (256, 256) if device.type == "cpu" else (720, 1280)
    recording, middle = _recording(size, repeats + 6), range(2, repeats + 4)
    method = Network(model if stream else _Afresh(model), Encoding(), device)
    predictions = list(method.predict(recording, middle))
    measure = Measure(median(p.seconds for p in predictions[2:]), peak_gigabytes(device))
    if not stream:
        return measure._replace(note=f"{size[1]}x{size[0]}")
    (fresh,) = Network(_Afresh(model), Encoding(), device).predict(recording, middle[-1:])
    difference = (fresh.frames - predictions[-1].frames).abs().max()
    return measure._replace(note=f"differs from afresh by {difference:.0e}")


def training_step(device: torch.device, repeats: int, name: str, mode: str) -> Measure:
    """The paper's model on 256 crops with the pixel loss. `mode`: untuned, tuned or compiled."""
    model, config = _model(name, device).train(), load_config(name)
    count, channels = 1 if device.type == "cpu" else 4, model.event_channels
    batch = {
        "frames": torch.rand(count, model.clip_length, 3, 256, 256, device=device),
        "events": torch.randn(count, model.clip_length, channels, 256, 256, device=device),
        "sharp": torch.rand(count, model.output_frames, 3, 256, 256, device=device),
    }
    loss = Loss(LossSettings())
    if mode == "untuned":
        optimizer = torch.optim.Adam(model.parameters(), 1e-4)

        def step() -> None:
            loss(model(batch["frames"], batch["events"]), batch)["total"].backward()
            optimizer.step()
            optimizer.zero_grad()

        return timed(step, repeats, device)._replace(note=f"batch {count}")
    torch.backends.cudnn.benchmark = True
    learner = Learner(model, loss, config, World(device), mode == "compiled" or can_compile(device))
    return timed(lambda: learner.step([batch], 1e-4, 0), repeats, device)


def large_frame(device: torch.device, _repeats: int) -> Measure:
    """Two neighbouring windows, so that what the stream keeps is at its largest."""
    method = Network(_model("cmta/gopro", device), Encoding(), device, tile=2000)
    *_, second = method.predict(_recording((1224, 1632), 6), [2, 3])
    return Measure(second.seconds, peak_gigabytes(device), note="whole frames")


def long_recording(device: torch.device, _repeats: int, frames: int) -> Measure:
    """All of `evdeblur.deblur` with cmta-small; the scene is simulated as it is read."""
    for length in (2, frames):  # the first warms up
        scene = Scene(SceneSettings(test_size=(128, 192), frames=length), "test", 0).recording()
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            for _ in evdeblur.deblur(scene, device=str(device)):
                pass
    return Measure(time.perf_counter() - began, peak_gigabytes(device))
