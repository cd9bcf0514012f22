"""What is settled before a frame is deblurred: the calibration, the method, any refusal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from pathlib import Path

from tqdm import tqdm

from evdeblur.baselines.edi import EDI
from evdeblur.calibration.findings import Finding
from evdeblur.calibration.frames import is_still
from evdeblur.calibration.verdicts import calibrated, has_events, misfit_of, require_exposures
from evdeblur.data import (
    Recording,
    UserError,
    applied_to,
    some,
)
from evdeblur.models.building import Traits
from evdeblur.models.checkpoints import Trust, default_weights, open_weights
from evdeblur.runtime.devices import choose_device, choose_dtype

from .method import Method
from .network import Network

Say = Callable[[str], None]


@dataclass(frozen=True)
class Job:
    recording: Recording  # as calibrated
    method: Method
    name: str  # of the method
    finding: Finding | None
    empty: list[str]  # the frames whose exposure holds no event


@dataclass(frozen=True)
class Request:
    """The arguments of `evdeblur.deblur`, but for the recording."""

    checkpoint: str | Path | None
    method: str | None
    threshold: float | None
    device: str
    precision: str
    tile: int | None
    trust: Trust
    calibrate: bool
    allow_no_events: bool
    allow_misfit: bool
    config: str | Path | None

    def __post_init__(self) -> None:
        if self.method is not None and (self.method != "edi" or self.checkpoint is not None):
            raise UserError('Give either a checkpoint or method="edi".')
        if self.config is not None and self.checkpoint is None:
            raise UserError("A config names the model of a checkpoint: add --checkpoint FILE.")
        if self.threshold is not None and self.method is None:
            raise UserError("Only EDI takes a threshold: add --method edi, or leave it out.")
        if self.threshold is not None and not 0 < self.threshold < 10:
            raise UserError(f"The threshold must lie between 0 and 10, not {self.threshold}.")
        if self.tile is not None and not (isinstance(self.tile, Integral) and self.tile >= 64):
            raise UserError(f"A tile must have at least 64 pixels a side, not {self.tile!r}.")

    def prepare(self, recording: Recording, say: Say) -> Job:
        """Refuse bad input before any result exists."""
        for note in recording.notes:
            say(note)
        network = cache(self._network)
        stereo_model = self.checkpoint is not None and network(self.checkpoint).traits.stereo
        recording, finding = self._fitted(recording, stereo_model, say)
        empty = self._empty_exposures(recording, say)
        method: Method
        if self.method:
            threshold = self.threshold or applied_to(recording).calibration.threshold or 0.2
            if self.threshold is None:
                say(f"EDI takes a contrast threshold of {threshold:g}.")
            method, name = EDI(Traits(output_frames=7), threshold), self.method
        else:
            name = str(self.checkpoint or default_weights(recording.stereo))
            method = network(self.checkpoint or name)
            if tile := method.tile_for(recording.size):
                reason = "as asked" if self.tile else "since a whole frame would not fit in memory"
                say(f"Running in overlapping tiles of {tile} px, {reason}.")
        needed, limit = (finding and finding.disparity) or (0, 0), method.traits.max_disparity
        if needed[1] > limit + 2 and (limit or not method.traits.stereo):
            self._misfit(
                f"{recording.name} is a stereo pair with disparities up to {needed[1]:.0f} px, but "
                f"{name} handles {f'only {limit} px' if limit else 'no disparity'}, so the result "
                "would be wrong.",
                say,
            )
        return Job(recording, method, name, finding, empty)

    def _network(self, name: str | Path) -> Network:
        weights, place = open_weights(name, self.config), choose_device(self.device)
        model, dtype = weights.model(self.trust), choose_dtype(self.precision, place)
        return Network(model, weights.encoding(self.trust), place, dtype, self.tile, thrifty=True)

    def _fitted(
        self, recording: Recording, stereo_model: bool, say: Say
    ) -> tuple[Recording, Finding | None]:
        if recording.events is not None and recording.events.span() is None:
            require_exposures(recording)
            if not (self.allow_no_events or is_still(recording)):
                raise UserError(
                    f"{recording.name} has no events at all, so nothing can be deblurred. If the "
                    "scene really is still, give --allow-no-events."
                )
            return recording, None
        idle = self.allow_no_events and not has_events(recording)
        on_misfit = say if idle else partial(self._misfit, say=say)
        if self.calibrate:
            return calibrated(recording, on_misfit, say, stereo_model)
        require_exposures(recording)
        if message := misfit_of(recording, False, stereo_model):
            on_misfit(f"{message} Without --no-calibrate, what can be mended is.")
        return recording, None

    def _misfit(self, message: str, say: Say) -> None:
        if not self.allow_misfit:
            raise UserError(f"{message} To go on regardless, give --allow-misfit.")
        say(message)

    def _empty_exposures(self, recording: Recording, say: Say) -> list[str]:
        indices = tqdm(range(len(recording)), "Checking events", unit="frame", leave=False, delay=2)
        empty = [recording.names[k] for k in indices if not len(recording.exposure_events(k))]
        span = recording.events and recording.events.span()
        if len(empty) == len(recording) and span and not self.allow_no_events:
            raise UserError(
                f"No exposure of {recording.name} holds any event, so nothing can be deblurred: "
                f"the exposures run from {recording.exposures[0][0]} to "
                f"{recording.exposures[-1][1]}, the events from {span[0]} to {span[1]}. If the "
                "scene really is still, give --allow-no-events."
            )
        if empty:
            say(f"{len(empty)} exposure(s) hold no event, and are taken as still: {some(empty)}.")
        return empty
