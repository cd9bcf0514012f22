"""A table's scores for each sequence, and how sure the difference between two rows is."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from evdeblur.data.errors import UserError, some

from .building import Entry, Line, Section, Table
from .cells import Cell, Sheet, contest, digits_of, heading_in
from .measured import Figure, Result, average
from .spec import COSTS

RESAMPLES = 10_000
FEW = 10  # sequences, below which a bootstrap's interval is clearly too narrow


def by_sequence(entry: Entry, column: str) -> dict[str, Figure]:
    def values(run: Result) -> dict[str, float]:
        return {k: s["metrics"][column] for k, s in run.sequences.items() if column in s["metrics"]}

    return average(entry.seeds, values)


def _contests(columns: Sequence[str], section: Section) -> Iterator[tuple[str, int, list[Line]]]:
    """Each score in each group of columns, with the lines that have it."""
    for group, column in product(range(len(section.groups)), columns):
        lines = [line for line in section.lines if group in line.entries]
        rivals = [line for line in lines if column in line.entries[group].figures]
        if rivals and column not in COSTS:
            yield column, group, rivals


def sequence_sheets(title: str, columns: Sequence[str], section: Section) -> Iterator[Sheet]:
    for column, group, rivals in _contests(columns, section):
        entries = [line.entries[group] for line in rivals]
        each = [by_sequence(entry, column) for entry in entries]
        grid = [[*map(Cell, ["Sequence", *(line.label for line in rivals), "Frames"])]]
        sequences = dict(item for entry in entries for item in entry.seeds[0].sequences.items())
        for name, stored in sequences.items():
            scores = contest([figures.get(name) for figures in each], column, section)
            grid.append([Cell(name), *scores, Cell(str(stored["frames"]))])
        yield Sheet(f"{title}: {heading_in(section, column, group)} by sequence", grid, [], "row")


class Difference(NamedTuple):
    rows: str
    column: str
    head: str
    mean: float
    interval: tuple[float, float]  # of 95%
    sequences: int

    def __str__(self) -> str:
        mean, low, high = (f"{v:+.{digits_of(self.column)}f}" for v in (self.mean, *self.interval))
        caution = ", which are too few to trust it" * (self.sequences < FEW)
        return (
            f"{self.head} of {self.rows}: {mean}, with a 95% bootstrap interval from {low} to "
            f"{high} over {self.sequences} sequences{caution}."
        )


def bootstrap(differences: Sequence[float], frames: Sequence[int]) -> tuple[float, float]:
    """Percentiles of the mean over frames, as whole sequences are drawn with replacement."""
    rng, count = np.random.default_rng(0), len(frames)
    weights = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES) * np.array(frames)
    low, high = np.percentile(weights @ differences / weights.sum(1), [2.5, 97.5])
    return float(low), float(high)


def check_pairs(table: Table) -> None:
    for pair in table.pairs:
        if not any(any(differences(table, section, pair)) for section in table.sections):
            rows = {line.row.label: 0 for s in table.sections for line in s.lines if line.entries}
            raise UserError(
                f"{' and '.join(pair)} cannot be compared: that needs two rows with results on the "
                f"same two or more sequences. These rows have results: {some(rows, 20)}."
            )


def differences(table: Table, section: Section, *pairs: Sequence[str]) -> Iterator[Difference]:
    for pair, (column, group, rivals) in product(pairs, _contests(table.spec.columns, section)):
        head = heading_in(section, column, group)
        sides = ([r for r in rivals if name in (r.row.label, r.label)] for name in pair)
        for first, second in product(*sides):
            a, b = first.entries[group], second.entries[group]
            ours, theirs = by_sequence(a, column), by_sequence(b, column)
            if a is not b and ours.keys() == theirs.keys() and len(ours) > 1:
                each = [ours[name].mean - theirs[name].mean for name in ours]
                frames = [a.seeds[0].sequences[name]["frames"] for name in ours]
                mean = a.figures[column].mean - b.figures[column].mean
                rows = f"{first.label} minus {second.label}"
                yield Difference(rows, column, head, mean, bootstrap(each, frames), len(each))
