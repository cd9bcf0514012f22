"""What a run reports: a progress bar or plain lines, TensorBoard, and the log of skipped steps."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from evdeblur.data.io.images import Image
from evdeblur.runtime.ranks import World

LINE_EVERY = 30  # seconds between lines of progress, where there is no terminal


def format_duration(seconds: float) -> str:
    """A length of time in a unit that suits it."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{round(seconds, 4):.3g} s"


@dataclass
class Logger:
    """Collects each step's scalars on the device, and reads them only when flushed."""

    folder: Path
    world: World
    steps: range
    samples: Callable[[int], list[str]]  # names those of a step
    streak: int  # skipped steps in a row
    longest_streak = 0
    waited = 0.0
    first_step_ended = 0.0  # that step may have compiled, so it is in no mean
    next_line = 0.0

    def __post_init__(self) -> None:
        self.pending: dict[int, dict[str, Tensor]] = {}
        self.prints_lines = not sys.stderr.isatty()  # in place of the bar
        first = self.steps.start
        self.bar = tqdm(
            desc="Training",
            total=self.steps.stop,
            initial=first,
            unit="step",
            smoothing=0.05,
            dynamic_ncols=True,
            disable=self.prints_lines or not self.world.is_main,
            mininterval=1,
        )
        self.board = None
        if self.world.is_main:  # purging hides what an interrupted run logged past its last save
            self.board = SummaryWriter(str(self.folder / "tensorboard"), purge_step=first + 1)

    def mute(self) -> None:
        """No progress, for a run that will not go to its end."""
        self.prints_lines = False
        self.bar.leave = False
        self.bar.close()

    def add(self, step: int, scalars: dict[str, Tensor], waited: float) -> None:
        self.pending[step] = scalars
        self.waited += waited
        self.bar.update()
        if step == self.steps.start:
            self.first_step_ended = time.monotonic()

    def flush(self, lr: float) -> None:
        if not self.pending:
            return
        rows = list(self.pending.values())
        table = torch.stack([torch.stack(list(row.values())) for row in rows]).cpu()
        columns = dict(zip(rows[0], table.T, strict=True))
        skipped = columns.pop("skipped") > 0
        notes = []
        for step, bad in zip(self.pending, skipped.tolist(), strict=True):
            if not bad:
                self.streak = 0
                continue
            self.streak += 1
            self.longest_streak = max(self.longest_streak, self.streak)
            names = ", ".join(self.samples(step))
            notes.append(f"Step {step + 1} was skipped: non-finite loss or gradient on {names}")
        means = {name: values[~skipped].mean().item() for name, values in columns.items()}
        wait = self.waited / len(self.pending)
        last = max(self.pending) + 1
        self.pending = {}
        self.waited = 0.0
        self._show_progress(last, f"loss {means['total']:.4f}, data wait {1000 * wait:.0f} ms")
        means |= {"lr": lr, "data_wait_seconds": wait}
        self.world.on_main(lambda: self._write(last, means, notes))

    def _show_progress(self, step: int, status: str) -> None:
        now = time.monotonic()
        self.bar.set_postfix_str(status, refresh=False)
        timed_steps = step - self.steps.start - 1
        if not self.prints_lines or timed_steps == 0 or now < self.next_line:
            return
        self.next_line = now + LINE_EVERY
        step_seconds = (now - self.first_step_ended) / timed_steps
        seconds_left = step_seconds * (self.steps.stop - step)
        self.world.say(
            f"Step {step} of {self.steps.stop}: {status}, {format_duration(step_seconds)} a step, "
            f"{format_duration(seconds_left)} left"
        )

    def _write(self, step: int, scalars: dict[str, float], notes: list[str]) -> None:
        self.scalars("train", scalars, step)
        for note in notes:
            self.world.say(note)
            with (self.folder / "skipped.log").open("a", encoding="utf-8") as log:
                print(note, file=log)

    def scalars(self, group: str, values: dict[str, float], step: int) -> None:
        if self.board is not None:
            for name, value in values.items():
                self.board.add_scalar(f"{group}/{name}", value, step)

    def picture(self, name: str, image: Image, step: int) -> None:
        if self.board is not None:
            self.board.add_image(name, image, step, dataformats="HWC")

    def close(self) -> None:
        self.bar.close()
        if self.board is not None:
            self.board.close()
