"""A section of a table as cells of text, with its title and notes."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

from .building import Figure, Line, Section
from .spec import COSTS, SCORES, TableSpec

QUOTED = "†"

_NAMES = {
    "parameters": "Params (M)", "flops": "GFLOPs", "time": "Time (ms)",
    "over_1px": ">1px", "over_3px": ">3px", "over_5px": ">5px",
}  # fmt: skip
DATASETS = {
    "gopro": "GoPro", "highrev": "HighREV", "evrb": "EVRB", "reblur": "REBlur",
    "dsec": "DSEC-large", "dsec-small": "DSEC-small", "mvsec": "MVSEC", "steic": "StEIC",
}  # fmt: skip


class Cell(NamedTuple):
    text: str
    best: bool = False


@dataclass(frozen=True)
class Sheet:
    title: str
    grid: list[list[Cell]]  # the headings first; the last column is left out of a paper
    notes: list[str]
    contest: str = "column"  # within which the best is marked


def heading(column: str) -> str:
    name = column.upper() if column in SCORES else column
    return _NAMES.get(column, re.sub("(?i)_sequence$", " seq.", name))


def digits_of(column: str) -> int:
    coarse = column in COSTS or (column in SCORES and not column.startswith(("ssim", "lpips")))
    return 1 if column in ("flops", "time") else 2 if coarse else 4


def text_of(figure: Figure, digits: int) -> str:
    text = f"{figure.mean:.{digits}f}"
    text += "" if figure.spread is None else f" ± {figure.spread:.{digits}f}"
    return text + ("" if figure.difference is None else f" ({figure.difference:+.{digits}f})")


def best_of(rivals: list[float], column: str, section: Section) -> float | None:
    """As it is printed. None if there is no contest, or a metric does not say which way is up."""
    if len(rivals) < 2 or column not in section.higher_is_better:
        return None
    return round((max if section.higher_is_better[column] else min)(rivals), digits_of(column))


def sheet_of(spec: TableSpec, section: Section) -> Sheet:
    scores, groups = [c for c in spec.columns if c not in COSTS], range(len(section.groups))
    places = [(c, g) for g in groups for c in scores] + [(c, 0) for c in spec.columns if c in COSTS]
    many = len(groups) > 1
    columns = [
        [Cell(heading(c) + f" [{g + 1}]" * (many and c in scores)), *_column(section, c, g)]
        for c, g in places
    ]
    labels = [Cell("Method"), *map(Cell, labels_of(section.lines))]
    runs = [Cell("Our run"), *(Cell(run_of(line, section)) for line in section.lines)]
    grid = [
        [cell._replace(text=one_line(cell.text)) for cell in row]
        for row in zip(labels, *columns, runs, strict=True)
    ]
    dataset = f": {DATASETS.get(section.dataset, section.dataset)}" if section.dataset else ""
    return Sheet(one_line(spec.title + dataset), grid, [*map(one_line, _notes(spec, section))])


def _figure(line: Line, column: Any, group: int, section: Section) -> Figure | None:
    if not line.entries:
        here = column in line.row.quoted and (column in COSTS or group == section.quoted_in)
        return Figure(line.row.quoted[column]) if here else None
    entry = next(iter(line.entries.values())) if column in COSTS else line.entries.get(group)
    return entry.figures.get(column) if entry else None


def _column(section: Section, column: Any, group: int) -> list[Cell]:
    """Quoted figures get no digits that their source lacks, but for zeros at the end."""
    pairs = [(line, _figure(line, column, group, section)) for line in section.lines]
    quoted = [f.mean for line, f in pairs if f and not line.entries]
    needed = max((-int(Decimal(str(q)).as_tuple().exponent) for q in quoted), default=0)
    digits = digits_of(column)
    needed = max(needed, min(digits, 3) * (column in SCORES))
    fair = [group not in line.entries or line.entries[group].competes for line, _ in pairs]
    best = best_of([f.mean for _, f in compress(pairs, fair) if f], column, section)
    cells = []
    for (line, figure), competes in zip(pairs, fair, strict=True):
        if figure is None:
            cells.append(Cell("missing" if group in line.entries and column not in COSTS else "-"))
        else:
            text = text_of(figure, digits if line.entries else needed)
            cells.append(Cell(text, competes and round(figure.mean, digits) == best))
    return cells


def labels_of(lines: list[Line]) -> list[str]:
    """Lines that would read alike are told apart by their runs' names."""

    def label(line: Line, named: bool) -> str:
        if not line.entries:
            return line.row.label + QUOTED * bool(line.row.quoted)
        entries = line.entries.values()
        marks = dict.fromkeys(
            [*(e.run for e in entries if named), *(m for e in entries for m in e.marks)]
        )
        return line.row.label + f" ({', '.join(marks)})" * bool(marks)

    counts = Counter(label(line, False) for line in lines)
    return [label(line, counts[label(line, False)] > 1) for line in lines]


def run_of(line: Line, section: Section) -> str:
    if line.entries:
        runs = (e.run + f" ({e.seeds} seeds)" * (e.seeds > 1) for e in line.entries.values())
        return "; ".join(dict.fromkeys(runs))
    if any(other.row is line.row and other.entries for other in section.lines):
        return "quoted"
    return "not run" if line.row.config else "quoted only"


def _notes(spec: TableSpec, section: Section) -> list[str]:
    sources: dict[str, list[str]] = {}
    for row in (line.row for line in section.lines if line.row.quoted and not line.entries):
        sources.setdefault(str(row.source or spec.source), []).append(row.label)
    credits = [s + f" ({', '.join(rows)})" * (len(sources) > 1) for s, rows in sources.items()]
    notes = [f"{QUOTED} Quoted from {'; '.join(credits)}, and not measured here."] * bool(credits)
    if len(section.groups) > 1:
        notes += [f"[{number}] {group}." for number, group in enumerate(section.groups, 1)]
    entries = [entry for line in section.lines for entry in line.entries.values()]
    if entries and len(section.groups) == 1:
        notes.append(f"Measured on {section.groups[0]}.")
    if counts := sorted({entry.seeds for entry in entries} - {1}):
        notes.append(f"Mean ± standard deviation over {' or '.join(map(str, counts))} seeds.")
    if any(f.difference is not None for entry in entries for f in entry.figures.values()):
        notes.append("In brackets: the difference from the quoted figure.")
    return notes + section.notes


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
