"""An HDF5 file: events, perhaps with frames and their times, or with Prophesee's trigger edges."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..events.arrays import EventSource
from ..io.hdf5 import arrays_of, open_hdf5, read_array
from ..io.images import Image, from_bgr
from ..io.lazy import Lazy
from .containers import Key, find_events, find_frames
from .contents import TOPICS, CameraOptions, Contents, Exposure
from .hdf5 import Hdf5Events
from .prophesee import CONVERT, through_evlib
from .triggers import Triggers

ECF = 0x8ECF  # the filter of Prophesee's compression


def read_hdf5(path: Path, options: CameraOptions) -> Contents:
    with open_hdf5(path) as file:
        arrays, wanted = arrays_of(file), options.events in (None, path)
        names = find_events(arrays, path, options.event_topic) if wanted else []
        frames, sharp, exposures = find_frames(arrays, path, options, names)
        attached = [exposure_of(arrays[name]) for name, index in frames if index == ()]
        sensor = file.attrs.get("sensor_resolution")
        edges = file["EXT_TRIGGER/events"][()] if "EXT_TRIGGER/events" in file else None
        events = _events(arrays, names, path) if wanted else None
    read = partial(_read_image, path)
    found = Contents(
        events,
        None if sensor is None else (int(sensor[0]), int(sensor[1])),
        Lazy(read, frames),
        Lazy(read, sharp),
        [exposure for exposure in attached if exposure] or exposures,
        options=TOPICS,
    )
    if edges is None:
        return found
    return replace(Triggers.of_records(edges, path).add_to(found, options), seconds=1e-6)


def _events(arrays: dict[str, Any], names: list[str], path: Path) -> EventSource:
    first = arrays[names[0]]
    if not first.id.get_create_plist().get_filter_by_id(ECF):
        return Hdf5Events.of(arrays, names, path).checked()
    events = through_evlib(path, "Prophesee's compressed HDF5")
    if events.count != len(first):
        raise UserError(
            f"evlib read {events.count:,} of the {len(first):,} events of {path}. {CONVERT}"
        )
    return events


def exposure_of(image: Any) -> Exposure | None:
    for names in (("exposure_start", "exposure_end"), ("timestamp", "timestamp")):
        if all(name in image.attrs for name in names):
            start, end = (image.attrs[name].item() for name in names)
            return start, end
    return None


def read_frame(path: Path, key: str) -> Image:
    return from_bgr(read_array(path, key))


def _read_image(path: Path, key: Key) -> Image:
    """Single images are BGR, as event_utils stores them. A stack is taken as RGB."""
    if key[1] == ():
        return read_frame(path, key[0])
    image = read_array(path, *key)
    return image.reshape(*image.shape[:2], -1)[..., :3]
