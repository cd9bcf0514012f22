"""What a run will train on, checked before any of it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from evdeblur.config import Config
from evdeblur.data.datasets.catalog import load_split
from evdeblur.data.datasets.identity import fingerprint
from evdeblur.data.errors import UserError
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.io.files import some
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.clips import Clips
from evdeblur.data.sampling.order import PoolOrder, SampleOrder
from evdeblur.models.building import Traits

from .schedule import total_steps


@dataclass(frozen=True)
class Plan:
    clips: Clips
    order: SampleOrder
    steps: int
    validation: list[Recording]
    watched: list[tuple[Recording, int]]  # training frames, scored if there is no validation
    fingerprint: str  # of the training data

    def sample_names(self, step: int) -> list[str]:
        located = (self.clips.locate(key.number) for key in self.order.step(step))
        return [self.clips.recordings[which].label(index) for which, index in located]


def training_clips(config: Config, traits: Traits) -> Clips:
    train, recordings = config.train, load_split(config.data, "train", required=True)
    breaking = [f"train.augment.{n}" for n in ("hflip", "transpose") if getattr(train.augment, n)]
    if breaking and (traits.stereo or any(recording.stereo for recording in recordings)):
        raise UserError(
            f"{' and '.join(breaking)} would break the stereo geometry, in which the event camera "
            "is to the right. Use only vflip and reverse."
        )
    if config.loss.disparity and config.data.degrade.shift:
        raise UserError("data.degrade.shift moves the events off loss.disparity's truth. Drop one.")
    return Clips(
        recordings,
        Encoding(**config.events),
        train.crop,
        train.augment,
        traits.output_frames,
        config.data.degrade,
        disparity=bool(config.loss.disparity or config.loss.terms),
    )


def make_plan(config: Config, traits: Traits, ranks: int) -> Plan:
    train, clips = config.train, training_clips(config, traits)
    recordings = clips.recordings
    _check(config, traits, recordings, ranks)
    order = len(clips), train.batch, config.seed, train.clip_lengths or [traits.clip_length]
    validation = config.data.degrade.for_test(
        [r for r in load_split(config.data, "val") if r.sharp is not None]
    )
    count = 0 if validation or not clips.outputs else min(train.watch_frames, len(clips))
    spread = [clips.locate((2 * k + 1) * len(clips) // (2 * count)) for k in range(count)]
    watched = config.data.degrade.for_test([recordings[which] for which, _ in spread])
    return Plan(
        clips=clips,
        order=PoolOrder(*order, train.pool, len(recordings[0]))
        if train.pool
        else SampleOrder(*order),
        steps=total_steps(train, len(clips)),
        validation=validation,
        watched=[(recording, i) for recording, (_, i) in zip(watched, spread, strict=True)],
        fingerprint=fingerprint(recordings, config.data, "train"),
    )


def _check(config: Config, traits: Traits, recordings: Sequence[Recording], ranks: int) -> None:
    """Refuse what would train without an error but learn the wrong thing."""
    train = config.train
    if train.batch % (ranks * train.accumulate):
        raise UserError(
            f"train.batch={train.batch} is the global batch, so it must be a multiple of "
            f"{ranks} rank(s) x train.accumulate={train.accumulate}."
        )
    if train.pool and config.data.name != "simulated":
        raise UserError("train.pool is for data.name=simulated. Other data has data.cache.")
    if max(train.clip_lengths, default=1) > traits.clip_length:
        raise UserError(f"train.clip_lengths passes the model's {traits.clip_length} frame(s).")
    lacking = [recording.name for recording in recordings if recording.sharp is None]
    if lacking and (keys := [k for k in ("pixel_weight", "perceptual") if getattr(config.loss, k)]):
        raise UserError(
            f"{some(lacking)} has no sharp frames, which loss.{keys[0]} needs. Add them; or set "
            f"loss.{keys[0]}=0, and give loss.terms that need none."
        )
