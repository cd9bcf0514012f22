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


def spoken(seconds: float) -> str:
    """A length of time in a unit that suits it."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.3g} s"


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
    paced_from = 0.0  # the end of the first step, which may have compiled
    next_line = 0.0

    def __post_init__(self) -> None:
        self.pending: dict[int, dict[str, Tensor]] = {}
        self.plain, main, first = not sys.stderr.isatty(), self.world.is_main, self.steps.start
        self.bar = tqdm(
            desc="Training",
            total=self.steps.stop,
            initial=first,
            unit="step",
            smoothing=0.05,
            dynamic_ncols=True,
            disable=self.plain or not main,
            mininterval=1,
        )
        self.board = None
        if main:  # purging hides what an interrupted run logged past its last save
            self.board = SummaryWriter(str(self.folder / "tensorboard"), purge_step=first + 1)

    def mute(self) -> None:
        """No progress, for a run that will not go to its end."""
        self.bar.leave = self.plain = False
        self.bar.close()

    def add(self, step: int, scalars: dict[str, Tensor], waited: float) -> None:
        self.pending[step] = scalars
        self.waited += waited
        self.bar.update()
        if step == self.steps.start:
            self.paced_from = time.monotonic()

    def flush(self, lr: float) -> None:
        if not self.pending:
            return
        rows = list(self.pending.values())
        table = torch.stack([torch.stack(list(row.values())) for row in rows]).cpu()
        columns = dict(zip(rows[0], table.T, strict=True))
        skipped = columns.pop("skipped") > 0
        notes = []
        for step, bad in zip(self.pending, skipped.tolist(), strict=True):
            self.streak = self.streak + 1 if bad else 0
            self.longest_streak = max(self.longest_streak, self.streak)
            if bad:
                names = ", ".join(self.samples(step))
                notes.append(f"Step {step + 1} was skipped: non-finite loss or gradient on {names}")
        means = {name: values[~skipped].mean().item() for name, values in columns.items()}
        wait, last = self.waited / len(self.pending), max(self.pending) + 1
        self.pending, self.waited = {}, 0.0
        self._show_progress(last, f"loss {means['total']:.4f}, data wait {1000 * wait:.0f} ms")
        means |= {"lr": lr, "data_wait_seconds": wait}
        self.world.on_main(lambda: self._write(last, means, notes))

    def _show_progress(self, step: int, status: str) -> None:
        now, paced = time.monotonic(), step - self.steps.start - 1
        self.bar.set_postfix_str(status, False)
        if self.plain and paced and now >= self.next_line:
            self.next_line, pace = now + LINE_EVERY, (now - self.paced_from) / paced
            self.world.say(
                f"Step {step} of {self.steps.stop}: {status}, {spoken(pace)} a step, "
                f"{spoken(pace * (self.steps.stop - step))} left"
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
