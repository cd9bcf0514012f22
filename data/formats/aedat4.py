"""iniVation's AEDAT4: events, and usually frames with their exposures, in Unix microseconds."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import UserError, reading
from ..events.arrays import Exposure
from ..events.columns import Columns
from ..events.intake import take_in
from ..io.scratch import StoredImages
from .containers import choose, choose_frames
from .contents import TOPICS, CameraOptions, Contents, import_extra


def read_aedat4(path: Path, options: CameraOptions) -> Contents:
    faery, frames = import_extra("faery", "cameras", path), StoredImages()
    exposures: list[Exposure] = []

    def packets() -> Iterator[Columns]:
        for track, packet in decoder:
            if track.id == events_id:
                yield packet["t"], packet["x"], packet["y"], packet["on"]
            elif track.id == frames_id:
                frames.append(packet.pixels, path)
                start, end = packet.exposure_start_t, packet.exposure_end_t
                exposures.append((start, end) if end > start else (packet.t, packet.t))

    with path.open("rb") as file:
        if (version := file.read(12)).startswith(b"#!AER-DAT") and version != b"#!AER-DAT4.0":
            raise UserError(
                f"{path} is AEDAT {version[9:].decode(errors='replace')}, which is not read. "
                "Convert it to AEDAT4 with iniVation's DV software, or to .mat with AedatTools."
            )
    with reading(path, "AEDAT4"), faery.aedat.Decoder(path) as decoder:
        streams, images = (
            {f"{kind}-{track.id}": track for track in decoder.tracks() if track.data_type == kind}
            for kind in ("events", "frame")
        )
        stream = None
        if options.events in (None, path):
            stream = streams.get(choose(streams, options.event_topic, path, "--event-topic"))
        image = images.get(choose_frames(images, path, options, ""))
        events_id, frames_id = (track and track.id for track in (stream, image))
        size, events = stream and stream.dimensions, take_in(packets(), path)
    found = stream and events, size and size[::-1], frames
    return Contents(*found, exposures=exposures, seconds=1e-6, options=TOPICS)
