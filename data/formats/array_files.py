"""numpy and MATLAB files: events, perhaps with frames and their times."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..events.columns import columns_of
from ..events.intake import Columns, take_in
from ..io.hdf5 import arrays_of, open_hdf5
from ..io.scratch import StoredImages
from .containers import Arrays, find_events, find_frames
from .contents import TOPICS, CameraOptions, Contents
from .matlab import matlab_arrays
from .numpy_files import Stored, numpy_arrays, stored_pieces

ARRAY_FILES = (".npz", ".npy", ".mat")


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    if path.suffix.lower() == ".mat":
        yield matlab_arrays(path)
    elif path.suffix.lower() in ARRAY_FILES:
        with numpy_arrays(path) as arrays:
            yield arrays
    else:
        with open_hdf5(path) as file:
            yield arrays_of(file)


def array_pieces(path: Path, topic: str | None) -> Iterator[Columns]:
    with open_arrays(path) as arrays:
        yield from _pieces(arrays, find_events(arrays, path, topic), path)


def _pieces(arrays: Arrays, names: list[str], path: Path) -> Iterator[Columns]:
    columns = [arrays[name] for name in names]
    if not any(column.size for column in columns):
        return iter(())
    if isinstance(columns[0], Stored):
        return stored_pieces(columns)
    return iter([columns if len(columns) > 1 else columns_of(columns[0], path)])


def read_array_file(path: Path, options: CameraOptions) -> Contents:
    with open_arrays(path) as arrays:
        wanted = options.events in (None, path)
        names = find_events(arrays, path, options.event_topic) if wanted else []
        found = find_frames(arrays, path, options, names)
        frames, sharp = StoredImages(), StoredImages()
        for images, keys in ((frames, found.keys), (sharp, found.sharp)):
            for name, index in keys:
                images.append(arrays[name][index], path)
        events = take_in(_pieces(arrays, names, path), path) if wanted else None
    return Contents(events, None, frames, sharp, found.exposures, options=TOPICS)
