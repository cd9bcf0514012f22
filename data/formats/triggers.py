"""Exposures from the edges of a frame camera's strobe, which the event camera recorded."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ..errors import UserError
from ..events.arrays import FIELDS, Time
from ..io.images import Array
from .contents import CameraOptions, Contents, Exposure
from .text import body_of, cells_of, count_numbers, parse_time, refuse_thousands

_NAMES = {
    **{alias: field for alias, field in FIELDS.items() if field in "tp"},
    **dict.fromkeys(("value", "edge", "rising"), "p"),
    **dict.fromkeys(("id", "channel", "source"), "id"),
}


@dataclass(frozen=True)
class Triggers:
    path: Path
    edges: list[tuple[Time, int, bool]]  # time, channel, rising

    @classmethod
    def of_records(cls, records: Array, path: Path) -> "Triggers":
        """Metavision's, with the fields t, id and p."""
        return cls(path, [(int(e["t"]), int(e["id"]), bool(e["p"] > 0)) for e in records])

    def add_to(self, contents: Contents, options: CameraOptions) -> Contents:
        pulses = partial(self.exposures, options.exposure_edge, options.trigger_channel)
        heeded = contents.options | {"exposure_edge", "trigger_channel"}
        return replace(contents, pulses=pulses, options=heeded)

    def exposures(self, opening: str, channel: int | None, frames: int) -> list[Exposure]:
        """One exposure for each pulse of the frame camera's strobe."""
        channels = sorted({source for _, source, _ in self.edges})
        if channel is None and len(channels) > 1:
            raise UserError(
                f"{self.path} has triggers on channels {channels}. Choose with --trigger-channel."
            )
        edges = [(t, up) for t, source, up in self.edges if channel in (None, source)]
        if not edges:
            raise UserError(
                f"{self.path} has no trigger edges, so the exposures are unknown. Put "
                "exposures.csv (file,start,end in microseconds) beside it, or give --exposures "
                "FILE."
            )
        if len({t for t, _ in edges}) <= len(edges) // 2:
            raise UserError(f"{self.path}: the trigger edges' times are missing, or were rounded.")
        if any(up != ((opening == "rising") == (k % 2 == 0)) for k, (_, up) in enumerate(edges)):
            other = "falling" if opening == "rising" else "rising"
            raise UserError(
                f"{self.path}: the trigger edges do not alternate from a {opening} one. If a "
                f"{other} edge opens the exposure, give --exposure-edge {other}; if edges were "
                "lost, --exposures."
            )
        if len(edges) != 2 * frames:
            raise UserError(
                f"{self.path} has {len(edges)} trigger edges, but {frames} frames need "
                f"{2 * frames}. A dropped frame would shift every pair, so give the exposures "
                "with --exposures FILE."
            )
        return [(a, b) for (a, _), (b, _) in zip(edges[::2], edges[1::2], strict=True)]


def read_trigger_table(path: Path) -> Triggers | None:
    """Rows of p, id, t or t, id, p, perhaps without the id. None for any other table."""
    head = []
    with suppress(UserError):  # the reader of exposures will say what is wrong
        layout, lines = body_of(path, _NAMES, {"t", "p"}.issubset, 2)
        head = list(islice(lines, 9))
    rows = [cells_of(text, layout.delimiter) for _, text in head]
    if not rows or not (columns := layout.columns or _tell_columns(rows)):
        return None
    edges, stamps = [], []
    for number, text in chain(head, lines):
        cells, where = cells_of(text, layout.delimiter), f"{path}, line {number}"
        if len(cells) != len(rows[0]) or len(cells) <= max(columns.values()):
            raise UserError(f"{where}: {text[:80]!r} does not match the other trigger edges.")
        edge = {field: parse_time(cells[k], where) for field, k in columns.items()}
        edges.append((edge["t"], int(edge.get("id", 0)), edge["p"] > 0))
        stamps.append(cells[columns["t"]])
    refuse_thousands(stamps, layout, path)
    return Triggers(path, sorted(edges, key=lambda edge: edge[0]))


def _tell_columns(rows: list[list[str]]) -> dict[str, int]:
    """No table of exposures has only 0 and 1 in an outer column, unless it numbers two frames."""
    width = len(rows[0])
    rows = [row for row in rows if count_numbers(row) == len(row) == width]
    one_channel = width == 3 and len({row[1] for row in rows}) == 1
    if width in (2, 3) and len(rows) > (1 if one_channel else 2):
        for p, t in ((0, width - 1), (width - 1, 0)):
            if {parse_time(row[p], "") for row in rows} in ({0, 1}, {-1, 1}):
                return {"p": p, "t": t} | ({"id": 1} if width == 3 else {})
    return {}
