"""The frames' times, as text or arrays: starts and ends, a time and a length, or timestamps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..corrections import SHARE_BEFORE
from ..errors import UserError
from ..events.arrays import Time
from ..events.intake import Unwrapping
from .contents import Exposure
from .text import (
    Layout,
    Line,
    body_of,
    cells_of,
    count_numbers,
    lines_of,
    parse_time,
    refuse_thousands,
)

Row = tuple[str | None, Time, Time]
"""The frame's name, if the table has one, and its start and end. A timestamp is both."""

_NAMES = {
    "file": "file filename name frame image path",
    "start": "start begin starttime tstart exposurestart starttimestamp timestampstart",
    "end": "end stop endtime tend exposureend endtimestamp timestampend",
    "timestamp": "timestamp timestamps time t ts stamp frametime",
    "exposure": "exposure exposuretime duration length",
}
_FIELDS = {alias: field for field, aliases in _NAMES.items() for alias in aliases.split()}
_WORDS = _FIELDS | {"exp": "exposure", "raw": "file", "img": "file", "aps": "file"}
_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_HOW = "Name the columns: file,start,end or file,timestamp or file,timestamp,exposure."


def read_exposure_table(path: Path, stamp: str = "middle") -> list[Row]:
    """`stamp` says where in its exposure a timestamp lies, if the table also has lengths."""
    layout, lines = _body(path)
    if layout.unknown:
        raise UserError(
            f"{path}, line {layout.unknown[0]}: the header {layout.unknown[1][:80]!r} is not "
            f"understood. {_HOW}"
        )
    listed = list(lines)
    if not listed:
        return []
    records = [_record(line, layout, path) for line in listed]
    fields = [field for field in records[0] if field != "file"]
    fields = ["start", "end"] if {"start", "end"} <= set(fields) else fields
    times = {}
    for field in fields:
        cells = [record.get(field, "") for record in records]
        times[field] = [
            parse_time(cell, f"{path}, line {n}")
            for cell, (n, _) in zip(cells, listed, strict=True)
        ]
        if field == "exposure":
            refuse_thousands(cells, layout, path)
    refuse_thousands([r[f] for r in records for f in fields if f != "exposure"], layout, path)
    if (
        not layout.columns
        and "start" in times
        and "file" not in records[0]
        and _counts_frames(times)
    ):
        times = {"timestamp": times["end"]}

    places = [f"line {number}" for number, _ in listed]
    exposures = _exposures(times, layout, stamp, path, places)
    return [(record.get("file"), *pair) for record, pair in zip(records, exposures, strict=True)]


def exposures_in(arrays: Mapping[str, Any], count: int, stamp: str, path: Path) -> list[Exposure]:
    """From those of a container's arrays that are named as the times of `count` frames, if any."""
    found: dict[str, dict[str, list[Time]]] = defaultdict(dict)
    units = {}
    for name, array in arrays.items():
        field, unit = _field_of(name)
        if not field or not count or array.dtype.kind not in "iuf":
            continue
        if array.size == count and sum(side > 1 for side in array.shape) <= 1:
            found[field][name], units[field] = array[()].ravel().tolist(), unit
        elif field in ("timestamp", "exposure") and array.shape in ((count, 2), (2, count)):
            pairs = array[()] if array.shape == (count, 2) else array[()].T
            found["start"][name], found["end"][name] = pairs.T.tolist()
    times = {}
    for field in ("start", "end") if {"start", "end"} <= found.keys() else list(found):
        # AedatTools may have the times of the readout too.
        names = [name for name in found[field] if "exp" in name.lower()] or list(found[field])
        if len(names) > 1:
            return []
        times[field] = found[field][names[0]]
    if not times.keys() & {"start", "timestamp"}:
        return []
    if not all(np.isfinite(values).all() for values in times.values()):
        raise UserError(f"{path}: the frames' times are not all finite numbers.")
    if times.get("start") == times.get("end", ()):  # only timestamps after all
        times = {"timestamp": times["start"]}
    places = [f"frame {k}" for k in range(count)]
    return _exposures(times, Layout(None, units=units), stamp, path, places)


def _field_of(name: str) -> tuple[str | None, str]:
    """What an array's name, such as timeStampStart or image_raw_ts, says of it; and its unit."""
    words = re.findall(r"[a-z]+|/", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    unit = words.pop() if words and words[-1] in _SECONDS else ""
    kinds = {_WORDS.get(word, _WORDS.get(word.removesuffix("s"))) for word in words}
    fields = [field for field in ("start", "end", "exposure", "timestamp") if field in kinds]
    return (fields[0] if fields and None not in kinds else None), unit


def _exposures(
    times: dict[str, list[Time]], layout: Layout, stamp: str, path: Path, places: list[str]
) -> list[Exposure]:
    bounds = np.array(_bounds(times, layout, stamp, path))
    # Integers keep all their digits, and those of a 32-bit counter go on past its end.
    starts, ends = Unwrapping()(bounds.T.ravel()).reshape(-1, 2).T.tolist()
    for place, start, end in zip(places, starts, ends, strict=True):
        if end <= start and len(times) > 1:
            raise UserError(
                f"{path}, {place}: the exposure ends at {end}, which is not after its start, "
                f"{start}. Give the end, not the length; a spreadsheet may also have rounded the "
                "digits away."
            )
    if len(set(starts)) < len(starts):
        raise UserError(
            f"{path}: several frames start at the same time. Were the times rounded? {_HOW}"
        )
    return list(zip(starts, ends, strict=True))


def _body(path: Path) -> tuple[Layout, Iterator[Line]]:
    """A row has two numbers if any has; titles often hold one."""

    def enough(fields: set[str]) -> bool:
        return bool(fields & {"start", "timestamp"}) or {"end", "exposure"} <= fields

    *_, last = [(0, ""), *(line for line in lines_of(path) if not line[1].lstrip().startswith("#"))]
    marks = [mark for mark in "\t;|," if mark in last[1]]
    numbers = count_numbers(cells_of(last[1], marks[0] if marks else None))
    return body_of(path, _FIELDS, enough, min(max(numbers, 1), 2))


def _record(line: Line, layout: Layout, path: Path) -> dict[str, str]:
    number, text = line
    cells, columns = cells_of(text, layout.delimiter), layout.columns
    if layout.delimiter is None:  # a name may hold spaces
        words = [k for k, cell in enumerate(cells) if not count_numbers([cell])]
        if words and "file" in (columns or ["file"]) and len(cells) > (layout.width or 0):
            first = columns["file"] if columns else words[0]
            last = first + len(cells) - layout.width if columns else words[-1]
            cells[first : last + 1] = [" ".join(cells[first : last + 1])]
    if not columns:
        named = [
            k
            for k, cell in enumerate(cells)
            if not count_numbers([cell]) and re.search(r"[^\d.,\s]", cell)
        ]
        order = {1: ["timestamp"], 2: ["start", "end"], 3: ["file", "start", "end"]}.get(
            len(cells), []
        )
        if len(cells) == 2 and len(named) == 1:
            order = ["timestamp", "file"] if named[0] else ["file", "timestamp"]
        columns = {field: k for k, field in enumerate(order)}
    if not columns or not max(columns.values()) < len(cells) <= (layout.width or 3):
        raise UserError(f"{path}, line {number}: {text[:80]!r} does not match the columns. {_HOW}")
    return {field: cells[k] for field, k in columns.items()}


def _counts_frames(times: dict[str, list[Time]]) -> bool:
    """Whether the first of two unnamed columns is 0, 1, 2 ..., and so no start."""
    starts, ends = times["start"], times["end"]
    stepping = len(starts) > 2 and all(b - a == 1 for a, b in pairwise(starts))
    return stepping and not all(
        0 < end - start <= 1 for start, end in zip(starts, ends, strict=True)
    )


def _bounds(
    times: dict[str, list[Time]], layout: Layout, stamp: str, path: Path
) -> tuple[list[Time], list[Time]]:
    field = next(name for name in ("start", "timestamp", "end") if name in times)
    marks = times[field]
    if field == "start" and "end" in times:
        if len({_SECONDS.get(layout.units.get(name, "")) for name in times} - {None}) > 1:
            raise UserError(f"{path} has its starts and ends in different units. Use one.")
        return marks, times["end"]
    if "exposure" not in times:
        if layout.width > len(layout.columns) + ("file" not in layout.columns):
            raise UserError(f"{path} has columns that are not understood beside its times. {_HOW}")
        return marks, marks
    ours, theirs = (_SECONDS.get(layout.units.get(name, "")) for name in (field, "exposure"))
    lengths = [
        n * (theirs / ours) if ours and theirs and ours != theirs else n for n in times["exposure"]
    ]
    period = abs(float(np.median(np.diff(marks)))) if len(marks) > 1 else max(lengths)
    if max(lengths) > 1.5 * period or (max(lengths) < period / 500 and not (ours and theirs)):
        raise UserError(
            f"{path}: exposures of {max(lengths):g} do not suit the {period:g} between frames. If "
            "the units differ, name both, as in timestamp_s,exposure_ms."
        )
    share = SHARE_BEFORE[stamp if field == "timestamp" else field]
    if all(isinstance(mark, int) for mark in marks) and min(lengths) > 99:
        starts = [mark - round(share * n) for mark, n in zip(marks, lengths, strict=True)]
        return starts, [start + round(n) for start, n in zip(starts, lengths, strict=True)]
    starts = [mark - share * n for mark, n in zip(marks, lengths, strict=True)]
    return starts, [start + n for start, n in zip(starts, lengths, strict=True)]
