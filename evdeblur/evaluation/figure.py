"""`evdeblur figure`: several methods side by side, each with zoomed crops and its scores."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from evdeblur.config import Config
from evdeblur.data.datasets.catalog import load_split
from evdeblur.data.errors import UserError, some
from evdeblur.data.events.views import Window
from evdeblur.data.io.images import Image, quantise, read_image, to_grey, to_rgb
from evdeblur.data.recording import Recording
from evdeblur.models.checkpoints import Trust
from evdeblur.runtime.devices import choose_device
from evdeblur.runtime.ranks import join_world

from .drawing import new_figure, save
from .scorer import Scorer
from .subjects import Subject, on_shared_data
from .testing import method_for
from .truths import white_of

COLOURS = ("#ffc800", "#00c8ff", "#ff4080", "#40e040")  # of the crops, in turn
GAP = 2  # pixels


def read_panels(files: Sequence[Path]) -> list[Image]:
    """They share the white level of the last, unless they show another."""
    return [white_of([file], white_of(files[-1:])).read(read_image(file)) for file in files]


def predict_frame(
    subjects: Sequence[Subject], shared: Config, trust: Trust, frame: str | None
) -> tuple[Recording, int, list[Image]]:
    """What each makes of one frame of the test data; by default the first sequence's middle one."""
    with join_world(choose_device(shared.device), shared.train.timeout) as world:
        for subject in (s for s in subjects if not isinstance(s, str)):  # before any is imported
            subject.require_trust(shared.own_parts("model", "events", "data"), trust)
        shared = shared.model_copy(update={"test": shared.test.model_copy(update={"metrics": ()})})
        methods = [method_for(on_shared_data(s, shared), s, trust, world) for s in subjects]
        found = load_split(shared.data, shared.test.split, required=True)
        recordings = shared.data.degrade.for_test(found)
        places = {r.label(k): (r, k) for r in recordings for k in range(len(r))}
        wanted = frame or recordings[0].name
        middles = {r.name: (r, len(r) // 2) for r in recordings}
        named = [place for label, place in places.items() if label.endswith(f"/{wanted}")]
        if not (place := (middles | places).get(wanted, named[0] if len(named) == 1 else None)):
            raise UserError(f"--frame {frame} is not one frame of the data. It has {some(places)}.")
        recording, index = place
        results = (next(method.predict(recording, [index])).middle for method in methods)
        return recording, index, [result.permute(1, 2, 0).numpy() for result in results]


def write_comparison(
    path: Path,
    methods: Sequence[tuple[str, Image]],
    truth: Image | None,
    crops: Sequence[Window],
    scorer: Scorer,
    width: int,
) -> None:
    """Scores are of whole frames. The default crop is where the first and last differ most."""
    labels, images = zip(*methods, *[("Truth", truth)] * (truth is not None), strict=True)
    size = images[0].shape[:2]
    for label, image in zip(labels, images, strict=True):
        if image.shape[:2] != size:
            raise UserError(f"The image of {label} differs in size from that of {labels[0]}.")
    if truth is not None:
        for label, image in methods:
            scorer.check_colour(image, truth, f"The image of {label}", "--grey")
    crops = crops or [_most_changed(images[0], images[-1])]
    for crop in crops:
        if min(crop[:2]) < 0 or min(crop[2:]) < 1 or (np.add(crop[:2], crop[2:]) > size).any():
            raise UserError(f"The crop does not lie within the {size[1]}x{size[0]} frame.")

    whole = max(round(size[0] * width / size[1]), 1)
    zoom = max((width + GAP) // len(crops) - GAP, 1)
    zooms = [max(round(crop.height * zoom / crop.width), 1) for crop in crops]
    line = max(width // 20, 13)
    font = line * 0.55
    cell = whole + GAP + max(zooms) + 2 * line + 4 * GAP, width + 2 * GAP
    columns = len(images) if len(images) <= 5 else (len(images) + 1) // 2
    sheet = -(-len(images) // columns) * cell[0], columns * cell[1] - 2 * GAP
    with new_figure(labels, ((sheet[1] + 1e-3) / 100, (sheet[0] + 1e-3) / 100)) as figure:
        for k, (label, image) in enumerate(zip(labels, images, strict=True)):
            top, left = k // columns * cell[0], k % columns * cell[1]
            rgb, vector = quantise(to_rgb(image)), path.suffix == ".pdf"
            axes = _show(figure, rgb, Window(top, left, whole, width), vector)
            for n, (crop, tall, colour) in enumerate(zip(crops, zooms, cycle(COLOURS))):
                outline = partial(Rectangle, fill=False, edgecolor=colour, linewidth=1.4)
                axes.add_patch(outline((crop.left, crop.top), crop.width, crop.height))
                place = Window(top + whole + GAP, left + n * (zoom + GAP), tall, zoom)
                inset = _show(figure, crop.cut(rgb), place, vector)
                if len(crops) > 1:
                    inset.add_patch(outline((0, 0), crop.width, crop.height))
            scores = scorer(image, images[-1]) if truth is not None and k < len(methods) else {}
            caption = " / ".join(
                f"{v:.2f} dB" if name == "psnr" else f"{name.upper()} {v:.4f}"
                for name, v in scores.items()
            )
            for row, words in enumerate((label, caption), 1):
                x, y = left + width / 2, top + whole + GAP + max(zooms) + row * line
                text = figure.text(x / sheet[1], 1 - y / sheet[0], words, ha="center", size=font)
                text.set_fontsize(font * min(width / (text.get_window_extent().width + 4), 1))
        save(figure, path)


def _show(figure: Figure, image: Image, place: Window, vector: bool) -> Axes:
    """A PDF keeps the image's own pixels. The axes count in those."""
    (width, height), extent = np.round(figure.bbox.size), (0, image.shape[1], len(image), 0)
    if not vector:
        how = cv2.INTER_AREA if place.width < image.shape[1] else cv2.INTER_NEAREST
        image = cv2.resize(image, place.size[::-1], interpolation=how)
    left, bottom = place.left / width, (height - place.top - place.height) / height
    axes = figure.add_axes((left, bottom, place.width / width, place.height / height))
    axes.imshow(image, interpolation="none", extent=extent, aspect="auto")
    axes.set_axis_off()
    return axes


def _most_changed(first: Image, last: Image) -> Window:
    height, width = (max(side // 4, 1) for side in first.shape[:2])
    change = np.abs(to_grey(first) - to_grey(last))
    means = cv2.blur(change, (width, height), anchor=(0, 0))
    means = means[: 1 - height or None, : 1 - width or None]
    top, left = np.unravel_index(means.argmax(), means.shape)
    return Window(int(top), int(left), height, width)
