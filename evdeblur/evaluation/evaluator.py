"""Scores any method on any recordings, on whole frames. Each frame counts once, on one rank."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from evdeblur.data.datasets.identity import mark_of
from evdeblur.data.errors import UserError
from evdeblur.data.io.images import Array, Image, write_image
from evdeblur.data.recording import Recording
from evdeblur.inference.method import Method, Prediction
from evdeblur.runtime.devices import true_float32
from evdeblur.runtime.overlap import overlapped
from evdeblur.runtime.ranks import World

from .metrics import disparity_errors, is_still, quantiles
from .pictures import pictures_of, to_image
from .scorer import Scorer
from .scores import FrameScores, Scores
from .without_truth import Checker


class _Frame(NamedTuple):
    """A prediction on its way through reading the truth, scoring and writing."""

    recording: Recording
    prediction: Prediction
    shown: bool
    scores: FrameScores
    truths: Sequence[Image] = ()
    disparity: Array | None = None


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

    def run(self, recordings: Sequence[Recording]) -> Scores:
        """The same scores on every rank."""
        protocol, world = self.scorer.protocol, self.world
        frames = [
            (r, i)
            for r, rec in enumerate(recordings)
            for i in (protocol.counted(len(rec)) if rec.sharp else range(len(rec)))
        ]
        if not frames:
            raise UserError(
                f"The {protocol.name} protocol leaves out {protocol.skipped_ends} frames at each "
                "end of a sequence, and so none here. Choose another test.protocol."
            )
        shown = {frames[k * len(frames) // self.pictures] for k in range(self.pictures)}
        # Neighbouring frames stay on one rank, which can then reuse their features.
        first, last = (len(frames) * rank // world.size for rank in (world.rank, world.rank + 1))
        mine = world.together(lambda: self._score_all(recordings, frames[first:last], shown))
        parts = world.gather((mine, self.scorer.missing))
        missing = {name: reason for _, reasons in parts for name, reason in reasons.items()}
        return Scores([frame for part, _ in parts for frame in part], missing)

    def _score_all(
        self,
        recordings: Sequence[Recording],
        frames: list[tuple[int, int]],
        shown: set[tuple[int, int]],
    ) -> list[FrameScores]:
        def predictions() -> Iterator[_Frame]:
            check = Checker(self.method, self.world.device, self.scorer.missing)
            for number, group in groupby(frames, key=lambda pair: pair[0]):
                recording = recordings[number]
                for p in self.method.predict(recording, [index for _, index in group]):
                    values = check(recording, p) if recording.sharp is None else {}
                    scores = FrameScores(
                        recording.name, recording.names[p.index], values, p.seconds
                    )
                    yield _Frame(recording, p, (number, p.index) in shown, scores)

        # A GPU scores in a moment, and would count a second thread's work as the model's time.
        scoring = overlapped if self.scorer.device.type == "cpu" else map
        done = overlapped(self._keep, scoring(self._score, overlapped(self._read, predictions())))
        quiet = not self.world.is_main or None
        with true_float32():  # so that no thread ends it for another
            return list(
                tqdm(
                    done,
                    "Scoring",
                    len(frames),
                    leave=False,
                    unit="frame",
                    disable=quiet,
                    delay=2,
                    position=0,
                )
            )

    def _read(self, frame: _Frame) -> _Frame:
        recording, prediction = frame.recording, frame.prediction
        if recording.sharp is None:
            return frame
        index = prediction.index
        truths = recording.truth(index, len(prediction.frames))
        middle, given = truths[len(truths) // 2], prediction.blurry
        still = not self.as_published and is_still(
            recording.frame(index) if given is None else given.permute(1, 2, 0).numpy(), middle
        )
        known = None if prediction.disparity is None else recording.true_disparity(index)
        scores = frame.scores._replace(mark=mark_of(middle), still=still)
        return frame._replace(scores=scores, truths=truths, disparity=known)

    def _score(self, frame: _Frame) -> _Frame:
        prediction, truths = frame.prediction, frame.truths
        if not truths:
            return frame
        results = prediction.frames if len(truths) > 1 else [prediction.middle]
        each = [
            self.scorer(result.permute(1, 2, 0).numpy(), truth)
            for result, truth in zip(results, truths, strict=True)
        ]
        values = dict(each[len(each) // 2])
        if len(each) > 1:
            common = [name for name in values if all(name in scores for scores in each)]
            values |= {f"{name}_sequence": fmean(s[name] for s in each) for name in common}
        disparities: list[float] = []
        if prediction.disparity is not None and frame.disparity is not None:
            values |= disparity_errors(prediction.disparity.numpy(), frame.disparity)
            disparities = quantiles(frame.disparity)
        return frame._replace(scores=frame.scores._replace(values=values, disparities=disparities))

    def _keep(self, frame: _Frame) -> FrameScores:
        recording, prediction = frame.recording, frame.prediction
        if self.frames_folder is not None:
            index = prediction.index
            name = recording.names[index] if self.flat else recording.label(index)
            path = self.frames_folder / f"{name}.png"
            write_image(path, np.ascontiguousarray(to_image(prediction.middle)))
        if frame.shown and self.show is not None:
            largest = self.method.traits.max_disparity
            for kind, picture in pictures_of(recording, prediction, largest).items():
                self.show(recording.label(prediction.index), kind, picture)
        return frame.scores
