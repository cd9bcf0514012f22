"""Deblurring frames as a camera delivers them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evdeblur.calibration.critic import Judge
from evdeblur.data.corrections import applied_to, uncorrected
from evdeblur.data.errors import UserError
from evdeblur.data.events.arrays import Events
from evdeblur.data.events.views import Flips, Window
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.images import Image
from evdeblur.data.io.white import White
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.inputs import Inputs, clip_indices
from evdeblur.models.checkpoints import Trust

from .deblurring import as_given, finished
from .judging import Judging
from .request import open_network


class Deblurrer:
    """Takes one frame at a time, and holds only the few that the model looks at together.

    It judges each frame as `deblur` does, but it does not calibrate: give `calibration=FILE`, or
    any other of `open_recording`'s corrections, among the `options`.
    """

    def __init__(
        self,
        checkpoint: str | Path | nn.Module = "cmta-small",
        *,
        config: str | Path | None = None,
        trust: Trust = None,
        device: str = "auto",
        precision: str = "auto",
        tile: int | None = None,
        allow_misfit: bool = False,
        **options: Any,
    ) -> None:
        self._network = network = open_network(checkpoint, config, trust, device, precision, tile)
        self._judging = Judging(Judge(network.device), network, guards=not allow_misfit)
        self._options = options
        self._start()

    def _start(self) -> None:
        self._held: dict[int, Recording] = {}  # each holds one frame
        self._events = Events.join([])
        self._pushed = self._done = 0
        self._load = lru_cache(self._network.traits.clip_length)(self._read)

    def push(self, frame: Any, events: Any, exposure: Any) -> list[Image]:
        """Add a frame, the events since the last one, and its exposure's (start, end).

        Returns the sharp frames that are ready, in order; a model waits for its later neighbours.
        """
        alone, last = from_arrays([frame], events, [exposure]), self._held.get(self._pushed - 1)
        assert alone.events is not None
        new, old = alone.events.between(*alone.events.span() or (0, 0)), self._events
        if last is not None:
            self._refuse_change(last, alone)
            old = old[old.t >= last.exposures[0][0]]
        joined = Events.join([old[old.t < new.t[0]], new]) if len(new) else old
        white: dict[str, Any] = {"white": last.white.level} if last and last.white else {}
        given = [np.array(frame)]  # a camera's driver fills its buffer again
        opened = open_recording(given, events=joined, exposures=[exposure], **white | self._options)
        late = applied_to(opened).calibration.time_offset != 0  # so its events may be yet to come
        if late and last is not None:
            before = [uncorrected(last).exposures[0]]
            again = open_recording(
                last.frames, events=joined, exposures=before, **white | self._options
            )
            self._held[self._pushed - 1] = replace(again, names=last.names)
        if last is None:
            self._run = self._network.runner(opened.size)
        self._held[self._pushed] = replace(opened, names=[f"{self._pushed:06d}"])
        self._events, self._pushed = joined, self._pushed + 1
        return self._ready(self._pushed - self._network.traits.clip_length // 2 - late)

    def flush(self) -> list[Image]:
        """The frames that are still waiting. The next push starts a new video."""
        rest = self._ready(self._pushed)
        self._start()
        return rest

    def _refuse_change(self, last: Recording, new: Recording) -> None:
        assert last.white is not None
        white, name = White.of(new.frames, "The frame"), f"Frame {self._pushed}"
        if new.size != last.size or white.dtype != last.white.dtype:
            raise UserError(
                f"{name} differs in size or type from those before it. Call flush() first."
            )
        if white.level > last.white.level and "white" not in self._options:
            raise UserError(
                f"{name} is brighter than the {last.white.level:g} that the first suggested for "
                "white. Give Deblurrer(white=LEVEL)."
            )
        if new.exposures[0][0] < uncorrected(last).exposures[0][0]:
            raise UserError(
                f"{name} starts before the one that was pushed last. Call flush() first."
            )

    def _read(self, index: int, window: Window, flips: Flips) -> list[Tensor]:
        inputs = Inputs(self._held[index], self._network.encoding)
        pair = inputs.frame(0, window, flips), torch.from_numpy(inputs.events(0, window, flips))
        return [*pair, *(x[None].to(self._network.device) for x in pair)]

    def _ready(self, until: int) -> list[Image]:
        length, images = self._network.traits.clip_length, []
        for index in range(self._done, until):
            recording, clip = self._held[index], clip_indices(index, length, self._pushed)
            prediction = self._network.predict_clip(recording, 0, clip, self._run, self._load)
            verdict = self._judging.verdict(recording, prediction)
            images.append(as_given(finished(recording, prediction, verdict, self._judging.guards)))
            self._done = index + 1
            self._held.pop(index - length // 2 - 1, None)
        return images
