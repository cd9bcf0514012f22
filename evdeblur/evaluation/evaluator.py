"""Scores any method on any recordings, on whole frames. Each frame counts once, on one rank."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean

from evdeblur.data.datasets.identity import mark_of
from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Array, Image, write_image
from evdeblur.data.overlap import overlapped
from evdeblur.data.recording import Recording
from evdeblur.inference.method import Method, Prediction
from evdeblur.runtime.devices import true_float32
from evdeblur.runtime.ranks import World

from .metrics import disparity_errors, quantiles
from .pictures import pictures_of, to_image
from .protocols import Protocol
from .scorer import Scorer
from .scores import FrameScores, Scores, in_common, progress
from .without_truth import Checker

Place = tuple[int, int]  # a recording's number, and a frame's index in it


@dataclass
class _Frame:
    """A prediction on its way through reading the truth, scoring and writing."""

    recording: Recording
    prediction: Prediction
    shown: bool
    scores: FrameScores
    truths: Sequence[Image] = ()
    disparity: Array | None = None


def frames_to_score(recordings: Sequence[Recording], protocol: Protocol) -> list[Place]:
    counted = (protocol.counted(len(r)) if r.sharp else range(len(r)) for r in recordings)
    if frames := [(number, k) for number, indices in enumerate(counted) for k in indices]:
        return frames
    raise UserError(
        f"The {protocol.name} protocol leaves out {protocol.skipped_ends} frames at each end of "
        "a sequence, and so none here. Choose another test.protocol."
    )


@dataclass
class Evaluator:
    method: Method
    scorer: Scorer
    world: World
    pictures: int = 0  # how many frames, evenly spread, are shown
    show: Callable[[str, str, Image], None] | None = None  # takes the frame, the kind, the picture
    frames_folder: Path | None = None  # where every result is written, if anywhere
    flat: bool = False  # ... and without a folder for each sequence
    as_published: bool = False  # frames with nothing to deblur count like any other
    checks_colour: bool = False  # grey against colour is refused, which must not end a training run

    def run(self, recordings: Sequence[Recording]) -> Scores:
        """The same scores on every rank."""
        world, frames = self.world, frames_to_score(recordings, self.scorer.protocol)
        shown = {frames[k * len(frames) // self.pictures] for k in range(self.pictures)}
        # Neighbouring frames stay on one rank, which can then reuse their features.
        first, last = (len(frames) * rank // world.size for rank in (world.rank, world.rank + 1))
        mine = world.together(lambda: self._score_all(recordings, frames[first:last], shown))
        parts = world.gather((mine, self.scorer.missing))
        missing = {name: reason for _, reasons in parts for name, reason in reasons.items()}
        return Scores([frame for part, _ in parts for frame in part], missing)

    def _score_all(
        self, recordings: Sequence[Recording], frames: list[Place], shown: set[Place]
    ) -> list[FrameScores]:
        def predictions() -> Iterator[_Frame]:
            check = Checker(self.method, self.world.device, self.scorer.missing)
            for number, group in groupby(frames, key=lambda pair: pair[0]):
                recording = recordings[number]
                for p in self.method.predict(recording, [index for _, index in group]):
                    checks = check(recording, p) if recording.sharp is None else {}
                    scores = FrameScores(
                        recording.name, recording.names[p.index], checks, p.seconds
                    )
                    yield _Frame(recording, p, (number, p.index) in shown, scores)

        # A GPU scores in a moment, and would count a second thread's work as the model's time.
        scoring = overlapped if self.scorer.device.type == "cpu" else map
        done = overlapped(self._keep, scoring(self._score, overlapped(self._read, predictions())))
        quiet = not self.world.is_main or None
        with true_float32():  # so that no thread ends it for another
            return list(progress(done, total=len(frames), disable=quiet, position=0))

    def _read(self, frame: _Frame) -> _Frame:
        recording, prediction, index = frame.recording, frame.prediction, frame.prediction.index
        if recording.sharp is None:
            return frame
        frame.truths = recording.truth(index, len(prediction.frames))
        middle, given = frame.truths[len(frame.truths) // 2], prediction.blurry
        frame.scores.mark = mark_of(middle)
        blurry = recording.frame(index) if given is None else given.permute(1, 2, 0).numpy()
        if not self.as_published:
            frame.scores.still = self.scorer.is_still(blurry, middle)
        if self.checks_colour:
            result = prediction.middle.permute(1, 2, 0).numpy()
            name = f"The result for {recording.label(index)}"
            self.scorer.check_colour(result, middle, name, "test.grey=true", blurry)
        if prediction.disparity is not None:
            frame.disparity = recording.true_disparity(index)
        return frame

    def _score(self, frame: _Frame) -> _Frame:
        prediction, truths, values = frame.prediction, frame.truths, frame.scores.values
        if not truths:
            return frame
        results = prediction.frames if len(truths) > 1 else prediction.middle[None]
        pairs = zip(results.permute(0, 2, 3, 1).numpy(), truths, strict=True)
        each = [self.scorer(result, truth) for result, truth in pairs]
        values |= each[len(each) // 2]
        if len(each) > 1:
            values |= {f"{name}_sequence": fmean(v) for name, v in in_common(each).items()}
        if prediction.disparity is not None and frame.disparity is not None:
            values |= disparity_errors(prediction.disparity.numpy(), frame.disparity)
            frame.scores.disparities = quantiles(frame.disparity)
        return frame

    def _keep(self, frame: _Frame) -> FrameScores:
        recording, prediction, index = frame.recording, frame.prediction, frame.prediction.index
        if self.frames_folder is not None:
            name = recording.names[index] if self.flat else recording.label(index)
            write_image(self.frames_folder / f"{name}.png", to_image(prediction.middle))
        if frame.shown and self.show is not None:
            largest = self.method.traits.max_disparity
            for kind, picture in pictures_of(recording, prediction, largest).items():
                self.show(recording.label(index), kind, picture)
        return frame.scores
