"""What is settled before a frame is deblurred: the calibration, the method, any refusal."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path

from torch import nn
from tqdm import tqdm

from evdeblur.baselines.edi import EDI
from evdeblur.calibration.choosing import Chooser
from evdeblur.calibration.critic import Judge
from evdeblur.calibration.findings import Finding, why_blind
from evdeblur.calibration.jury import Jury
from evdeblur.calibration.tracking import Tracker
from evdeblur.calibration.verdicts import calibrated, misfit_of, require_exposures
from evdeblur.data.corrections import applied_to
from evdeblur.data.errors import UserError
from evdeblur.data.io.files import some
from evdeblur.data.recording import Recording
from evdeblur.models import MODELS
from evdeblur.models.building import Traits
from evdeblur.models.checkpoints import Trust, default_weights, encoding_of, open_weights
from evdeblur.runtime.devices import choose_device, choose_dtype

from .judging import Judging
from .method import Method
from .network import Network
from .screening import is_mosaic, is_still

Say = Callable[[str], None]


@dataclass(frozen=True)
class Job:
    recording: Recording  # as calibrated for most of its length
    method: Method
    name: str  # of the method
    judging: Judging
    tracker: Tracker
    tracks: bool  # whether the calibration may change along the recording
    finding: Finding | None
    empty: tuple[str, ...]  # the frames whose exposure holds no event

    def fitted(self) -> Recording:
        """For the method. The event weight is what the bundled weights want, so others get none."""
        now = self.tracker.current
        return now if self.judging.bundled else replace(now, event_weight=1)


def open_network(
    source: str | Path | nn.Module,
    config: str | Path | None,
    trust: Trust,
    device: str,
    precision: str,
    tile: int | None,
) -> Network:
    if tile is not None and not (isinstance(tile, Integral) and tile >= 64):
        raise UserError(f"A tile must have at least 64 pixels a side, not {tile!r}.")
    if not isinstance(source, nn.Module):
        weights = open_weights(source, config)
        if (spec := MODELS.get(weights.config.model["name"])) and not spec.deblurs:
            raise UserError(f"{source} does not deblur; it helps weights such as cmta-small.")
        model, encoding = weights.model(trust), weights.encoding(trust)
    elif config is None:
        raise UserError('With a model, name its event encoding too, as in config="cmta/small".')
    else:  # a copy, so that the user's own keeps its device and mode
        model, encoding = copy.deepcopy(source), encoding_of(config, trust)
    place = choose_device(device)
    return Network(model, encoding, place, choose_dtype(precision, place), tile, thrifty=True)


@dataclass(frozen=True)
class Request:
    """The arguments of `evdeblur.deblur`, but for the recording."""

    checkpoint: str | Path | nn.Module | None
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

    def prepare(self, given: Recording, say: Say, progress: bool = False) -> Job:
        """Refuse bad input before any result exists."""
        for note in given.notes:
            say(note)
        if is_mosaic(given.frame(len(given) // 2)):
            self._misfit(
                f"The frames of {given.name} are a raw colour mosaic (a Bayer pattern), which "
                "deblurring would smear. Demosaic them first, as with OpenCV's cvtColor.",
                say,
            )
        network = None if self.checkpoint is None else self._network(self.checkpoint)
        stereo_model = network is not None and network.traits.stereo
        jury = Jury(given, Judge(choose_device(self.device)), stereo_model)
        finding = self._examined(given, jury, say)
        recording = finding.recording if finding else given
        empty = self._empty_exposures(recording, say, progress)
        method: Method
        if self.method:
            threshold = self.threshold or applied_to(recording).calibration.threshold
            if threshold is None:
                threshold = (
                    jury.threshold(recording) if finding and finding.state == "fits" else 0.2
                )
            if self.threshold is None:
                say(f"EDI takes a contrast threshold of {threshold:g}.")
            method, name = EDI(Traits(output_frames=7), threshold), self.method
        else:
            name = str(self.checkpoint or default_weights(recording.stereo))
            name = "the model" if isinstance(self.checkpoint, nn.Module) else name
            method = network = network or self._network(name)
            if tile := network.tile_for(recording.size):
                reason = "as asked" if self.tile else "since a whole frame would not fit in memory"
                say(f"Running in overlapping tiles of {tile} px, {reason}.")
        if recording.stereo and not why_blind(recording):
            self._require_reach(recording, jury.disparities(recording)[1], method.traits, name, say)
        judging = Judging(jury.judge, method, guards=not self.allow_misfit)
        if recording.flicker:
            say("The light flickers, so what is common to the frame is taken out of the events.")
        if recording.event_weight != 1 and judging.bundled:
            say(f"To suit the weights, each event counts {recording.event_weight:g} times.")
        elif not (finding or why_blind(recording) or judging.bundled):  # for the critic alone
            recording = replace(Chooser(jury, given, ()).adapted(given), flicker=given.flicker)
        tracker = Tracker(given, recording, jury.judge, method.traits.stereo)
        tracks = finding is not None and len(recording) > 2 and not why_blind(recording)
        return Job(recording, method, name, judging, tracker, tracks, finding, empty)

    def _network(self, source: str | Path | nn.Module) -> Network:
        return open_network(source, self.config, self.trust, self.device, self.precision, self.tile)

    def _examined(self, recording: Recording, jury: Jury, say: Say) -> Finding | None:
        source = recording.events
        if source is not None and source.span() is None:
            require_exposures(recording)
            if not (self.allow_no_events or is_still(recording)):
                raise UserError(
                    f"{recording.name} has no events at all, so nothing can be deblurred. If the "
                    "scene really is still, give --allow-no-events."
                )
            return None
        spans = (recording.exposures[index] for index, _ in jury.places)
        idle = self.allow_no_events and source and not any(len(source.between(*s)) for s in spans)
        on_misfit = say if idle else partial(self._misfit, say=say)
        if self.calibrate:
            return calibrated(recording, jury, on_misfit, say)
        require_exposures(recording)
        if message := misfit_of(recording, jury, say):
            on_misfit(f"{message} Without --no-calibrate, what can be mended is.")
        return None

    def _require_reach(
        self, recording: Recording, needed: float, traits: Traits, name: str, say: Say
    ) -> None:
        limit = traits.max_disparity
        if needed > limit + 2 and (limit or not traits.stereo):
            self._misfit(
                f"{recording.name} is a stereo pair with disparities up to {needed:.0f} px, but "
                f"{name} handles {f'only {limit} px' if limit else 'no disparity'}, so the result "
                "would be wrong.",
                say,
            )

    def _misfit(self, message: str, say: Say) -> None:
        if not self.allow_misfit:
            raise UserError(f"{message} To go on regardless, give --allow-misfit.")
        say(message)

    def _empty_exposures(self, recording: Recording, say: Say, progress: bool) -> tuple[str, ...]:
        indices = tqdm(
            range(len(recording)),
            "Checking events",
            unit="frame",
            leave=False,
            delay=2,
            disable=not progress,
        )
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
        return tuple(empty)
