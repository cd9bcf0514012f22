"""Prophesee's RAW (EVT2, EVT2.1, EVT3) and DAT. They hold no frames; RAW may hold trigger edges."""

import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from ..errors import UserError, reading
from ..events.columns import Columns
from ..events.intake import take_in
from ..events.stores import BlockEvents
from .contents import CameraOptions, Contents, import_extra
from .evt21 import decode_words
from .triggers import Edge, with_edges

_ANY_SIZE = (2048, 2048)  # all that the formats can address; older headers state no size
CONVERT = "Convert it with Metavision: metavision_file_to_dat -i FILE."
_UNREAD = f"which is not read. {CONVERT}"


def read_prophesee(path: Path, options: CameraOptions) -> Contents:
    found, edges = decode(path)
    return with_edges(found, edges, path, options)


def decode(path: Path) -> tuple[Contents, list[Edge]]:
    """Times are microseconds as the file stores them; Metavision's SDK shifts them towards zero."""
    with path.open("rb") as file:
        start = file.read(4096)
    is_dat = path.suffix.lower() == ".dat"
    header = b"".join(re.findall(rb"(?m)^%.*\n", start.partition(b"% end")[0]))
    if re.fullmatch(rb"[ -~\s]*", start) and re.search(rb"(?m)^\s*\d", start):
        raise UserError(f"{path} is text, not Prophesee's format. Rename it to end in .txt.")
    if not (header or is_dat):
        raise UserError(f"{path} has no header of % lines, so it is not Prophesee's RAW format.")
    if re.search(rb"% evt 2\.1|% format EVT21", header):
        return _read_evt21(path, start, header), []
    if other := re.search(rb"% (?:evt (?![23]\.0)|format (?!EVT[23]\b))([\w.]+)", header):
        raise UserError(f"{path} is in Prophesee's format {other[1].decode()}, {_UNREAD}")
    faery = import_extra("faery", "cameras", path)
    edges: list[Edge] = []

    def packets() -> Iterator[Columns]:
        for packet in decoder:
            if is_dat:
                yield packet["t"], packet["x"], packet["y"], packet["payload"]
                continue
            if "triggers" in packet:
                edges.extend(packet["triggers"].tolist())
            events = packet.get("events")
            if events is not None:
                yield events["t"], events["x"], events["y"], events["on"]

    library = faery.dat if is_dat else faery.evt
    version = "dat2" if is_dat else None
    with reading(path, "a Prophesee file"), library.Decoder(path, _ANY_SIZE, version) as decoder:
        if is_dat and decoder.event_type not in ("cd", "2d"):
            raise UserError(f"{path} holds {decoder.event_type} records, not contrast events.")
        size = tuple(decoder.dimensions)
        sensor = None if size == _ANY_SIZE else size[::-1]
        return Contents(take_in(packets(), path), sensor, seconds=1e-6), edges


def _read_evt21(path: Path, start: bytes, header: bytes) -> Contents:
    _, end, words = start.partition(b"% end\n")
    if not end:
        raise UserError(f"{path} is EVT2.1 without a `% end` line, {_UNREAD}")
    # A stream starts with a time word, whose type is 8. The IMX636 swaps each word's halves.
    word = words[:8]
    if b"legacy" in header or (len(word) == 8 and word[3] >> 4 == 8 and not any(word[4:])):
        raise UserError(f"{path} is EVT2.1 in the IMX636's word order, {_UNREAD}")
    with path.open("rb") as file:
        file.seek(len(start) - len(words))
        return Contents(take_in(decode_words(file), path), seconds=1e-6)


def through_evlib(path: Path) -> BlockEvents:
    """Compressed HDF5. evlib decodes the whole file in memory."""
    kind = "Prophesee's compressed HDF5"
    # Importing it sets HDF5_PLUGIN_PATH, under which Blosc fails in any later child process.
    plugins = os.environ.get("HDF5_PLUGIN_PATH")
    try:
        evlib = import_module("evlib")
    except ImportError as error:
        raise UserError(
            f"Reading {path}, which is {kind}, needs the evlib extra, "
            f"and evlib 0.13.2 has no build for Python 3.14. {CONVERT}"
        ) from error
    os.environ.pop("HDF5_PLUGIN_PATH", None)
    if plugins:
        os.environ["HDF5_PLUGIN_PATH"] = plugins
    try:
        table = evlib.load_events(str(path), sort=False).collect()
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(f"{path} is {kind}, and evlib fails on it ({error}). {CONVERT}") from error
    columns = table["t"].dt.total_microseconds(), table["x"], table["y"], table["polarity"]
    return take_in([[column.to_numpy() for column in columns]], path)
