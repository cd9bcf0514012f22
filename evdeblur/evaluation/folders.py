"""`evdeblur score`: any method's images, sequences and disparities against the truth."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evdeblur.config import Config
from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.datasets.identity import describe_dataset, mark_of
from evdeblur.data.errors import UserError, some
from evdeblur.data.formats.layouts import is_recording
from evdeblur.data.formats.time_table import TIMES
from evdeblur.data.io.images import Array, Image
from evdeblur.runs.provenance import code_of_scoring
from evdeblur.runs.results_file import Results

from .channel_order import SWAPPED, has_swapped_colours
from .instants import pair_by_time
from .pairing import Paired, Pairing
from .predictions import Predicted
from .results import describe_scores
from .scorer import Scorer
from .scores import FrameScores, Scores, progress
from .truths import Truth, truths_in, truths_of_split


def score_images(
    images: Path,
    truth: Path | Config,
    scorer: Scorer,
    method: str | None = None,
    by_order: bool = False,
    per_frame: int = 1,
) -> tuple[Results, Scores]:
    """Against a folder, or against the split that a config tests."""
    scoring = _Scoring(scorer)
    timed = (images / TIMES).is_file()
    if timed and isinstance(truth, Path) and (is_recording(truth) or (truth / TIMES).is_file()):
        if by_order:
            raise UserError(f"{images / TIMES} pairs these images by time. Leave out --by-order.")
        instants, pairs = pair_by_time(images, truth)
        frames = [
            scoring.score(place, result, instants, k)
            for k, (place, result) in enumerate(progress(pairs))
        ]
        home = images.resolve().parent
        dataset: dict[str, Any] = {"name": "instants", "root": str(truth), "fingerprint": None}
    else:
        truths, dataset = _in_folder(truth) if isinstance(truth, Path) else _in_split(truth)
        source = str(dataset["root"] or dataset["name"])
        pairing = Pairing(images, truths, source, by_order, per_frame)
        paired = pairing.pair_all()
        scoring.notices += pairing.notices
        scoring.as_published = dataset["name"] in PUBLISHED_COUNTS
        frames = scoring.score_all(paired, truths)
        home = Path(os.path.abspath(images))
    scores = Scores(frames, scorer.missing)
    results = describe_scores(scores, scorer, method or home.name, dataset)
    results["notices"] = scoring.notices
    if scoring.swapped:
        count = f"{len(scoring.swapped)} of {len(frames)} frame(s)"
        results["notices"].append(f"{SWAPPED} It shows in {count}: {some(scoring.swapped, 3)}.")
    results["code"] = code_of_scoring(None if isinstance(truth, Path) else truth)
    return results, scores


def _in_folder(root: Path) -> tuple[dict[str, Truth], dict[str, Any]]:
    truths = truths_in(root)
    recordings = [truth.recording for truth in truths.values() if truth.recording]
    dataset: dict[str, Any] = {"fingerprint": None}  # the inputs are not known
    if len(recordings) == len(truths):
        dataset = describe_dataset(DataSettings(name="recording"), "test", recordings)
    return truths, dataset | {"name": "folder", "root": str(root)}


def _in_split(config: Config) -> tuple[dict[str, Truth], dict[str, Any]]:
    truths = truths_of_split(config.data, config.test.split)
    recordings = [truth.recording for truth in truths.values() if truth.recording]
    return truths, describe_dataset(config.data, config.test.split, recordings)


class _Scoring:
    """Gives files the scores that the `Evaluator` gives predictions."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.as_published = False  # every frame counts, as in the papers
        self.notices: list[str] = []
        self.swapped: list[Path] = []  # results whose red and blue seem to be exchanged

    def score_all(self, paired: Paired, truths: Mapping[str, Truth]) -> list[FrameScores]:
        _refuse_unlike_folders(paired)
        protocol = self.scorer.protocol
        places = [(name, k) for name in truths for k in protocol.counted(len(paired[name]))]
        if not places:
            raise UserError(f"The {protocol.name} protocol leaves out all of these frames.")
        frames = [self.score(s, paired[s][k], truths[s], k) for s, k in progress(places)]

        folder = next(iter(paired.values()))[0].folder
        if folder.maps and not any(frame.true_disparity for frame in frames):
            if not folder.has_images:
                raise UserError(f"{folder.path} has only disparities, and the truth has none.")
            self._notice("The disparities are not scored, since the truth has none.")
        return frames

    def score(self, sequence: str, result: Predicted, truth: Truth, index: int) -> FrameScores:
        sharp = truth.images[index]
        name = truth.names[index].stem
        scores = FrameScores(sequence, name, {}, mark=mark_of(sharp))
        blurry = None
        if not self.as_published:  # which spares reading the frames
            blurry = None if truth.blurry is None else truth.blurry[index]
            scores.still = None if blurry is None else self.scorer.equals_truth(blurry, sharp)
        if result.folder.has_images:
            image = result.image(sharp.shape[:2])
            self.scorer.check_colour(image, sharp, result.path, "--grey", blurry)
            if has_swapped_colours(image, sharp):
                self.swapped.append(result.path)
            scores.values = self._of_images(result, image, sharp, truth, index)
        known = truth.disparity(index) if result.folder.maps else None
        if known is not None:
            scores.add_disparity(self._disparity(result, known), known)
        return scores

    def _of_images(
        self, result: Predicted, image: Image, sharp: Image, truth: Truth, index: int
    ) -> dict[str, float]:
        count = result.folder.outputs
        truths = truth.sequence(index, count) if count > 1 else None
        if truths is None:
            if count > 1:
                self._notice(
                    f"Only the middle frames are scored, since the truth has no {count} frames "
                    "across each exposure."
                )
            return self.scorer(image, sharp)
        images = result.sequence(sharp.shape[:2])
        values = self.scorer.across(images, truths)
        if not np.array_equal(image, images[count // 2]):  # it has a single result besides
            values |= self.scorer(image, sharp)
        return values

    def _disparity(self, result: Predicted, known: Array) -> Array:
        disparity = result.disparity(known.shape)
        scored = disparity[np.isfinite(known)]
        if np.isnan(scored).any():
            self._notice("Pixels for which the method gives no disparity count as 0 px.")
        if np.sum(scored < 0) > scored.size / 2:
            self._notice("Some maps are mostly negative. A true disparity is positive.")
        return disparity

    def _notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)


def _refuse_unlike_folders(paired: Paired) -> None:
    """A mean over some of the sequences would pass for that of all."""

    def content(result: Predicted) -> str:
        folder = result.folder
        images = folder.outputs if folder.has_images else "no"
        return f"{images} image(s) and {'a' if folder.maps else 'no'} disparity for each frame"

    first, *others = (results[0] for results in paired.values())
    for other in others:
        if content(other) != content(first):
            raise UserError(
                f"{first.folder.path} has {content(first)}, but {other.folder.path} has "
                f"{content(other)}. All sequences must have the same."
            )
