"""`evdeblur score` on a slow/ folder: its frames pair with the truth by their times."""

import csv
from pathlib import Path

import numpy as np
from tqdm import tqdm

from evdeblur.data.datasets.identity import mark_of, truth_of
from evdeblur.data.errors import UserError, reading
from evdeblur.data.formats.layouts import is_recording
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.formats.time_table import TIMES, read_times
from evdeblur.data.io.images import Image, image_files, read_image
from evdeblur.data.io.lazy import Lazy
from evdeblur.interpolation.timeline import exposure_of

from .folders import require_same_size, white_of
from .results import Results, describe_scores
from .scorer import Scorer
from .scores import FrameScores, Scores

NEAR = 0.02  # of the usual time between two truths; within it, two times are the same


def pairs_by_time(predictions: Path, truth: Path) -> bool:
    return (predictions / TIMES).is_file() and (is_recording(truth) or (truth / TIMES).is_file())


def _truth(folder: Path) -> tuple[list[float], Lazy[Image], float]:
    """Times, images, and the usual time between two: of instants/, or else of sharp frames."""
    place = folder / "instants" if is_recording(folder) else folder
    if (place / TIMES).is_file():
        times, paths = read_times(place / TIMES), image_files(place)
        if len(times) != len(paths):
            raise UserError(f"{place} has {len(paths)} images, but {len(times)} times.")
        white, step = white_of(paths), (max(times) - min(times)) / len(times)
        return times, Lazy(lambda path: white.read(read_image(path)), paths), step
    recording = open_recording(folder)
    count, (start, end) = recording.sharp_count, exposure_of(recording, 0)
    shares = np.linspace(0, 1, count) if count > 1 else [0.5]
    spans = [exposure_of(recording, k) for k in range(len(recording))]
    times = [a + (b - a) * share for a, b in spans for share in shares]
    images = Lazy(lambda k: recording.truth(k // count, count)[k % count], range(len(times)))
    return times, images, (end - start) / count


def score_instants(
    slow: Path, truth: Path, scorer: Scorer, method: str | None = None
) -> tuple[Results, Scores]:
    """The results' "sequences" are the instants inside exposures, and those between."""
    times, images, step = _truth(truth)
    with reading(slow / TIMES, "slow motion's table"), (slow / TIMES).open(newline="") as file:
        rows = [(slow / r["file"], float(r["time"]), r["exposure"]) for r in csv.DictReader(file)]
    known = np.array(times, np.float64)
    nearest = [int(abs(known - time).argmin()) for _, time, _ in rows]
    for (path, time, _), k in zip(rows, nearest, strict=True):
        if abs(known[k] - time) > NEAR * step:
            raise UserError(
                f"{truth} has no truth at {time:.16g}, the time of {path}; the nearest is at "
                f"{known[k]:.16g}. Make it with `simulate --instants`, and give `deblur` "
                f"--at {truth / 'instants' / TIMES}."
            )
    white, frames = white_of([path for path, _, _ in rows]), []
    for (path, _, place), k in zip(tqdm(rows, "Scoring", delay=2), nearest, strict=True):
        result, true = white.read(read_image(path)), images[k]
        require_same_size(result, path, true, truth)
        frames.append(FrameScores(place, path.stem, scorer(result, true), mark=mark_of(true)))
    scores = Scores(frames, scorer.missing)
    marks = truth_of([frame.mark for frame in frames])
    dataset = {"name": "instants", "root": str(truth), "fingerprint": None, "truth": marks}
    name = method or slow.resolve().parent.name
    return describe_scores(scores, scorer, name) | {"dataset": dataset}, scores
