"""Benchmarks of the models. Plain torch is eager float32 with torch's and glibc's defaults."""

import io
import time
import warnings
from contextlib import redirect_stderr
from functools import partial
from statistics import median

import numpy as np
import torch
from _pipeline_cases import toy_model
from _timing import Measure, peak_gigabytes, timed

import evdeblur
from evdeblur.config import load_config
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.recording import Recording
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings
from evdeblur.inference.network import Network
from evdeblur.losses.settings import LossSettings
from evdeblur.losses.total import Loss
from evdeblur.runtime.devices import choose_dtype
from evdeblur.runtime.ranks import World
from evdeblur.training.learner import Learner


def _model(name: str, device: torch.device, toy: bool = False) -> torch.nn.Module:
    if toy:  # it only traces, since writing kernels for a CPU takes minutes
        torch.compile = partial(torch.compile, backend="eager")
    torch.manual_seed(0)
    return evdeblur.build_model(name, toy_model(name) * toy).to(device).eval()


def _recording(size: tuple[int, int], frames: int) -> Recording:
    rng, count = np.random.default_rng(0), 2 * frames * size[0] * size[1]
    times = np.linspace(0, frames, count)
    events = times, *(rng.integers(n, size=count, dtype="i2") for n in (size[1], size[0], 2))
    images = rng.integers(256, size=(frames, *size, 3), dtype="u1")
    return from_arrays(list(images), events, [(k, k + 1) for k in range(frames)])


def inference(
    device: torch.device, repeats: int, name: str, mode: str, toy: bool = False
) -> Measure:
    """A frame of the paper's size, in a video. `mode`: plain, float32 or eager."""
    model, encoding = _model(name, device, toy), Encoding(**load_config(name).events)
    size = (32, 48) if toy else (480, 640) if name.endswith("dsec") else (720, 1280)
    length, note = model.clip_length, f"{size[1]}x{size[0]}"
    if mode == "plain":
        inputs = [torch.rand(1, length, c, *size, device=device) for c in (3, encoding.channels)]
        with torch.no_grad():
            return timed(lambda: model(*inputs), repeats, device)._replace(note=note)
    dtype = choose_dtype("float32" if mode == "float32" else "auto", device)
    method, count = Network(model, encoding, device, dtype, tile=max(size)), repeats + length
    predictions = method.predict(_recording(size, count + length // 2), range(count))
    seconds = median([prediction.seconds for prediction in predictions][-repeats:])
    return Measure(seconds, peak_gigabytes(device), f"{note}, {dtype}")


class _Afresh(torch.nn.Module):
    """A model without its `stream`."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.clip_length = model, model.clip_length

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


def training_step(
    device: torch.device, repeats: int, name: str, mode: str, toy: bool = False
) -> Measure:
    """The config's crop, with the pixel loss. `mode`: plain, eager, compiled or graphs."""
    model, config = _model(name, device, toy).train(), load_config(name)
    count, channels = 1 if device.type == "cpu" else config.train.batch, model.event_channels
    size = (32, 32) if toy else config.train.crop
    if config.data.name == "simulated":
        size = tuple(map(min, size, config.data.simulated.size))
    batch = {
        "frames": torch.rand(count, model.clip_length, 3, *size, device=device),
        "events": torch.randn(count, model.clip_length, channels, *size, device=device),
        "sharp": torch.rand(count, model.output_frames, 3, *size, device=device),
    }
    loss = Loss(LossSettings())
    if mode == "plain":
        optimizer = torch.optim.Adam(model.parameters(), 1e-4)

        def step() -> None:
            loss(model(batch["frames"], batch["events"]), batch)["total"].backward()
            optimizer.step()
            optimizer.zero_grad()

        return timed(step, repeats, device)._replace(note=f"batch {count}")
    torch.backends.cudnn.benchmark = True
    wish = {"eager": False, "compiled": True, "graphs": "graphs"}[mode]
    learner = Learner(model, loss, config, World(device), wish)
    steps = []
    measure = timed(lambda: steps.append(learner.step([batch], 1e-4, 0)), repeats, device)
    if steps[-1]["skipped"]:
        raise RuntimeError("The loss or its gradient is not finite.")
    return measure._replace(note=str(learner.dtype))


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
