"""`evdeblur score`: any method's folder of images against the truth."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from evdeblur.data.datasets.catalog import DataSettings, Split, load_split
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.datasets.identity import describe_dataset, mark_of, truth_of
from evdeblur.data.errors import UserError
from evdeblur.data.formats.layouts import is_recording
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.files import contents, list_files, list_folders, partners, some
from evdeblur.data.io.images import IMAGE_SUFFIXES, Image, read_image
from evdeblur.data.io.lazy import Lazy
from evdeblur.data.io.white import White
from evdeblur.data.recording import Recording
from evdeblur.inference.output import read_report

from .metrics import is_still
from .results import Results, describe_scores
from .scorer import Scorer
from .scores import FrameScores, Scores


def _sequences(root: Path, folder: Path) -> dict[str, Path]:
    """Recordings and folders of images, by their path below `root`."""
    if list_files(folder, IMAGE_SUFFIXES) or is_recording(folder):
        return {folder.relative_to(root).as_posix(): folder}
    return {k: v for inner in list_folders(folder) for k, v in _sequences(root, inner).items()}


def white_of(paths: Sequence[Path], truth: White | None = None) -> White:
    """As `deblur` recorded it; or else the truth's, unless these images show another."""
    folder = paths[0].absolute().parent
    level = read_report(folder.parent if folder.name == "slow" else folder).get("output_white")
    white = White.of(map(read_image, paths), paths[0].parent, level)
    shared = truth and not level and truth.dtype == white.dtype and truth.level > white.level > 1
    return truth if truth and shared else white


class _Truth(NamedTuple):
    names: list[Path]  # as paths, for messages
    images: Sequence[Image]
    white: White | None
    blurry: Sequence[Image] = ()  # which shows the frames that have nothing to deblur

    @classmethod
    def of_files(cls, folder: Path) -> "_Truth":
        paths = list_files(folder, IMAGE_SUFFIXES)
        white = white_of(paths)
        return cls(paths, Lazy(lambda path: white.read(read_image(path)), paths), white)

    @classmethod
    def of(cls, recording: Recording, folder: Path, as_published: bool = False) -> "_Truth":
        names = [folder / "sharp" / f"{name}.png" for name in recording.names]
        images = Lazy(lambda index: recording.truth(index)[0], range(len(recording)))
        blurry = () if as_published else Lazy(recording.frame, range(len(recording)))
        return cls(names, images, recording.sharp_white, blurry)


def score_folders(
    predictions: Path, truth: Path, scorer: Scorer, method: str | None = None
) -> tuple[Results, Scores]:
    """Images pair by folder and name, whatever their file type. Any left over are an error."""
    if not (folders := _sequences(truth, truth)):
        raise UserError(f"{truth} holds no images. It holds: {contents(truth)}.")
    opened = {name: open_recording(f) for name, f in folders.items() if is_recording(f)}
    truths = {
        name: _Truth.of(opened[name], folder) if name in opened else _Truth.of_files(folder)
        for name, folder in folders.items()
    }
    dataset: dict[str, Any] = {"fingerprint": None}  # the inputs are not known
    if len(opened) == len(folders):
        dataset = describe_dataset(DataSettings(name="recording"), "test", list(opened.values()))
    return _score(
        predictions, truths, dataset | {"name": "folder", "root": str(truth)}, scorer, method
    )


def score_split(
    predictions: Path, data: DataSettings, split: Split, scorer: Scorer, method: str | None = None
) -> tuple[Results, Scores]:
    """Against a dataset: a folder for each sequence, or one for all if their names are unique."""
    recordings = data.degrade.for_test(load_split(data, split, required=True))
    published = data.name in PUBLISHED_COUNTS
    truths = {r.name: _Truth.of(r, data.folder / split / r.name, published) for r in recordings}
    return _score(predictions, truths, describe_dataset(data, split, recordings), scorer, method)


def _partners(predictions: Path, truths: dict[str, _Truth], root: str) -> dict[str, list[Path]]:
    if not (ours := _sequences(predictions, predictions)):
        raise UserError(f"{predictions} holds no images. It holds: {contents(predictions)}.")
    for folder in filter(is_recording, ours.values()):
        raise UserError(f"{folder} is a recording. Name the folder of the method's images.")
    if ours.keys() == truths.keys():
        return {name: partners(t.names, ours[name], IMAGE_SUFFIXES) for name, t in truths.items()}
    names = [name for truth in truths.values() for name in truth.names]
    if list(ours) != ["."] or len({name.stem for name in names}) < len(names):
        raise UserError(f"{predictions} has images in {some(ours)}, but {root} in {some(truths)}.")
    flat = dict(zip(names, partners(names, predictions, IMAGE_SUFFIXES), strict=True))
    return {sequence: [flat[name] for name in t.names] for sequence, t in truths.items()}


def require_same_size(result: Image, path: Path, truth: Image, source: Path) -> None:
    if result.shape[:2] != truth.shape[:2]:
        raise UserError(
            f"{path} is {result.shape[1]}x{result.shape[0]}, but {source} is "
            f"{truth.shape[1]}x{truth.shape[0]}."
        )


def _score(
    predictions: Path,
    truths: dict[str, _Truth],
    dataset: dict[str, Any],
    scorer: Scorer,
    method: str | None,
) -> tuple[Results, Scores]:
    paths = _partners(predictions, truths, dataset["root"] or dataset["name"])
    whites = {name: white_of(paths[name], truth.white) for name, truth in truths.items()}
    pairs = [(name, k) for name in truths for k in scorer.protocol.counted(len(paths[name]))]
    if not pairs:
        raise UserError(f"The {scorer.protocol.name} protocol leaves out all of these frames.")
    frames = []
    for name, k in tqdm(pairs, "Scoring", unit="frame", leave=False, delay=2, disable=None):
        result, truth = whites[name].read(read_image(paths[name][k])), truths[name].images[k]
        require_same_size(result, paths[name][k], truth, truths[name].names[k])
        stem, blurry = truths[name].names[k].stem, truths[name].blurry
        still = bool(blurry) and is_still(blurry[k], truth)
        values = scorer(result, truth)
        frames.append(FrameScores(name, stem, values, mark=mark_of(truth), still=still))
    scores = Scores(frames, scorer.missing)
    dataset = dataset | {"truth": truth_of([frame.mark for frame in scores.counted])}
    method = method or Path(os.path.abspath(predictions)).name
    return describe_scores(scores, scorer, method) | {"dataset": dataset}, scores
