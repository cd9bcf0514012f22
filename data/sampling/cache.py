"""Exposures in files from which a crop is quick to read. A sample is the same without them.

Each exposure has one memory-mapped safetensors file, which is whole or absent. It holds the frame,
the truth and the encoded events, by tile. Where a crop's encoding is not a part of the whole
frame's, as under a homography or random damage, it holds the events themselves.
"""

import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..degrading import Degrade
from ..events.arrays import Events, EventSource, Time
from ..events.encodings import Encoding
from ..events.views import Flips, Window
from ..io.images import Array
from ..io.lazy import Lazy
from ..recording import Recording
from . import tiles
from .inputs import Inputs

Entry = dict[str, Array]


@dataclass(frozen=True)
class Cache:
    folder: Path
    recordings: Sequence[Recording]
    encoding: Encoding
    degrade: Degrade
    outputs: int  # sharp frames for each exposure; 0 for none
    disparity: bool
    reverse: bool  # whether samples may run backwards in time
    durable: bool = True  # whether its files must outlast a crash of the machine

    def path(self, which: int, index: int) -> Path:
        return self.folder / f"{which}-{index}.safetensors"

    def inputs(self, which: int, faults: np.random.Generator) -> Inputs:
        """Of recording number `which`, for one sample."""
        recording, read = self.recordings[which], lru_cache(None)(partial(self.read, which))

        def each(take: Callable[[Entry], object]) -> Lazy:  # type: ignore[type-arg]
            return Lazy(lambda index: take(read(index)), range(len(recording)))

        cached = replace(
            recording,
            frames=each(lambda entry: entry["frame"]),
            sharp=each(lambda entry: [entry[f"sharp{k}"] for k in range(self.outputs)]),
            sharp_count=self.outputs,
            disparity=each(lambda entry: entry.get("disparity")),
            white=None,
            sharp_white=None,
        )
        if self._holds_grids(recording):
            return Inputs(cached, self.encoding, ready=partial(_window_of, read))
        if recording.events is not None:
            cached = replace(cached, events=_Exposures(recording.events, recording.exposures, read))
        return Inputs(self.degrade.for_sample(cached, faults), self.encoding)

    def read(self, which: int, index: int) -> Entry:
        """A file that is not there is made now, and kept if there is a place for it."""
        try:
            with safetensors.safe_open(self.path(which, index), "pt") as file:  # maps, not copies
                return {name: file.get_tensor(name).numpy() for name in file.keys()}  # noqa: SIM118
        except (OSError, RuntimeError, safetensors.SafetensorError):
            entry = self.make(which, index)
        with suppress(OSError):
            self.write(which, index, entry)
        return entry

    def make(self, which: int, index: int) -> Entry:
        recording = self.recordings[which]
        truth = recording.truth(index, self.outputs) if self.outputs else []
        entry = {"frame": recording.frame(index)} | {f"sharp{k}": x for k, x in enumerate(truth)}
        if self.disparity and (known := recording.true_disparity(index)) is not None:
            entry["disparity"] = known
        if self._holds_grids(recording):
            inputs = Inputs(recording, self.encoding)
            for reverse in range(1 + self.reverse):
                packed = tiles.pack(inputs.to_cut_from(index, bool(reverse)))
                entry |= {f"{name}{reverse}": array for name, array in packed.items()}
        elif recording.events is not None:
            entry |= vars(recording.events.between(*recording.exposures[index]))
        return {name: np.ascontiguousarray(array) for name, array in entry.items()}

    def write(self, which: int, index: int, entry: Entry) -> None:
        """Several processes may write one file at once, so each has a hidden file of its own."""
        hidden = self.folder / f".{uuid.uuid4().hex}.partial"
        try:
            with hidden.open("wb") as file:
                file.write(safetensors.numpy.save(entry))
                if self.durable:
                    file.flush()
                    os.fsync(file.fileno())
            hidden.replace(self.path(which, index))
        finally:
            hidden.unlink(missing_ok=True)

    def _holds_grids(self, recording: Recording) -> bool:
        resampled = recording.homography is not None or recording.flicker
        return self.encoding.pixelwise and not (resampled or self.degrade.amounts())


def _window_of(read: Callable[[int], Entry], index: int, window: Window, flips: Flips) -> Array:
    entry, way = read(index), int(flips.reverse)
    values, places, bounds = (entry[f"{name}{way}"] for name in ("values", "places", "bounds"))
    return tiles.unpack(values, places, bounds, window, flips)


@dataclass(frozen=True)
class _Exposures:
    """An exposure's events come from the cache, and those of any other window from the source."""

    source: EventSource
    exposures: Sequence[tuple[Time, Time]]
    read: Callable[[int], Entry]

    @cached_property
    def _indices(self) -> dict[tuple[Time, ...], int]:
        return {tuple(exposure): index for index, exposure in enumerate(self.exposures)}

    def between(self, start: Time, end: Time) -> Events:
        if (index := self._indices.get((start, end))) is None:
            return self.source.between(start, end)
        return Events(*(self.read(index)[name] for name in "txyp"))

    def span(self) -> tuple[Time, Time] | None:
        return self.source.span()
