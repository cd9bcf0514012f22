"""A table's scores for each sequence, and how sure the difference between two rows is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from evdeblur.data.errors import UserError
from evdeblur.data.io.files import some

from .building import Entry, Figure, Section, Table
from .cells import Cell, Sheet, best_of, digits_of, heading, labels_of, one_line, text_of
from .spec import COSTS

RESAMPLES = 10_000
FEW = 10  # sequences, below which a bootstrap's interval is clearly too narrow


class Rival(NamedTuple):
    row: str  # its label as typed
    label: str  # with its marks
    entry: Entry


def by_sequence(entry: Entry, column: str) -> dict[str, Figure]:
    found = {
        name: [run.sequences.get(name, {}).get("metrics", {}).get(column) for run in entry.runs]
        for name in entry.runs[0].sequences
    }
    return {name: Figure.of(seeds) for name, seeds in found.items() if None not in seeds}


def _contests(columns: Sequence[str], section: Section) -> Iterator[tuple[str, str, list[Rival]]]:
    """Each score on each set of test data, with its heading and the lines that have it."""
    lines = list(zip(section.lines, labels_of(section.lines), strict=True))
    for group, column in product(range(len(section.groups)), columns):
        rivals = [
            Rival(line.row.label, label, line.entries[group])
            for line, label in lines
            if group in line.entries and column in line.entries[group].figures
        ]
        if rivals and column not in COSTS:
            yield column, heading(column) + f" [{group + 1}]" * (len(section.groups) > 1), rivals


def sequence_sheets(title: str, columns: Sequence[str], section: Section) -> Iterator[Sheet]:
    for column, head, rivals in _contests(columns, section):
        digits, each = digits_of(column), [by_sequence(r.entry, column) for r in rivals]
        cells = [[Cell("Sequence"), *(Cell(one_line(r.label)) for r in rivals), Cell("Frames")]]
        sequences = dict(item for r in rivals for item in r.entry.runs[0].sequences.items())
        for name, stored in sequences.items():
            figures = [
                (found.get(name), r.entry.competes) for found, r in zip(each, rivals, strict=True)
            ]
            best = best_of([f.mean for f, fair in figures if f and fair], column, section)
            scores = [
                Cell(text_of(f, digits), fair and round(f.mean, digits) == best) if f else Cell("-")
                for f, fair in figures
            ]
            cells.append([Cell(one_line(name)), *scores, Cell(str(stored["frames"]))])
        yield Sheet(one_line(f"{title}: {head} by sequence"), cells, [], "row")


@dataclass(frozen=True)
class Difference:
    rows: str
    column: str
    head: str
    mean: float
    interval: tuple[float, float]  # of 95%
    sequences: int

    def __str__(self) -> str:
        mean, low, high = (f"{v:+.{digits_of(self.column)}f}" for v in (self.mean, *self.interval))
        caution = ", which are too few to trust it" * (self.sequences < FEW)
        return one_line(
            f"{self.head} of {self.rows}: {mean}, with a 95% bootstrap interval from {low} to "
            f"{high} over {self.sequences} sequences{caution}."
        )


def bootstrap(differences: Sequence[float], frames: Sequence[int]) -> tuple[float, float]:
    """Percentiles of the mean over frames, as whole sequences are drawn with replacement."""
    rng, count = np.random.default_rng(0), len(frames)
    weights = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES) * np.array(frames)
    low, high = np.percentile(weights @ differences / weights.sum(1), [2.5, 97.5])
    return float(low), float(high)


def compare(table: Table, pairs: Sequence[Sequence[str]]) -> list[list[Difference]]:
    """For each section, the differences between these pairs of rows."""
    found: list[list[Difference]] = [[] for _ in table.sections]
    for pair in pairs:
        new = [list(_differences(table, section, pair)) for section in table.sections]
        found = [earlier + later for earlier, later in zip(found, new, strict=True)]
        if not any(new):
            rows = {line.row.label: 0 for s in table.sections for line in s.lines if line.entries}
            raise UserError(
                f"{' and '.join(pair)} cannot be compared: that needs two rows with results on the "
                f"same two or more sequences. These rows have results: {some(rows, 20)}."
            )
    return found


def _differences(table: Table, section: Section, pair: Sequence[str]) -> Iterator[Difference]:
    for column, head, rivals in _contests(table.spec.columns, section):
        for a, b in product(*([r for r in rivals if name in (r.row, r.label)] for name in pair)):
            ours, theirs = (by_sequence(rival.entry, column) for rival in (a, b))
            if a is not b and ours.keys() == theirs.keys() and len(ours) > 1:
                each = [ours[name].mean - theirs[name].mean for name in ours]
                frames = [a.entry.runs[0].sequences[name]["frames"] for name in ours]
                mean = a.entry.figures[column].mean - b.entry.figures[column].mean
                rows = f"{a.label} minus {b.label}"
                yield Difference(rows, column, head, mean, bootstrap(each, frames), len(each))
