"""Each frame's scores, and their means."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from .metrics import best_constant_epe


class FrameScores(NamedTuple):
    sequence: str
    frame: str
    values: dict[str, float]
    seconds: float = 0.0
    disparities: Sequence[float] = ()  # quantiles of the truth
    mark: str = ""  # names the truth
    still: bool = False  # there is nothing to deblur


@dataclass(frozen=True)
class Scores:
    frames: list[FrameScores]
    missing: dict[str, str]  # metric -> why it could not be computed

    @cached_property
    def counted(self) -> list[FrameScores]:
        """A still frame's 100 dB would outweigh many others. If all are still, nothing is mixed."""
        return [frame for frame in self.frames if not frame.still] or self.frames

    def means(self) -> dict[str, float]:
        """A metric that failed on any frame has no mean: the rest would not be the benchmark."""
        columns = defaultdict(list)
        for frame in self.counted:
            for name, value in frame.values.items():
                columns[name].append(value)
        if disparities := [d for frame in self.counted for d in frame.disparities]:
            columns["constant_epe"].append(best_constant_epe(disparities))
        return {
            name: fmean(values)
            for name, values in columns.items()
            if name.removesuffix("_sequence") not in self.missing
        }

    def summary(self) -> dict[str, Any]:
        groups = defaultdict(list)
        still = [frame for frame in self.frames if frame.still]
        for frame in self.counted:
            groups[frame.sequence].append(frame)
        return {
            "metrics": self.means(),
            "missing": self.missing,
            "frames": len(self.counted),
            "still": {
                "frames": len(still),
                "left_out": len(self.counted) < len(self.frames),
                "metrics": Scores(still, self.missing).means(),
            },
            "sequences": {
                name: {"frames": len(group), "metrics": Scores(group, self.missing).means()}
                for name, group in groups.items()
            },
        }

    def as_csv(self) -> str:
        names = list(dict.fromkeys(name for frame in self.frames for name in frame.values))
        rows = [
            [f.sequence, f.frame, *(f.values.get(name, "") for name in names)] for f in self.frames
        ]
        table: list[list[Any]] = [["sequence", "frame", *names], *rows]
        if any(marks := [int(frame.still) for frame in self.frames]):
            table = [[*row, mark] for row, mark in zip(table, ["still", *marks], strict=True)]
        return csv_text(table)


def csv_text(rows: list[list[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in rows)
    return text.getvalue()
