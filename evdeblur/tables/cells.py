"""A section of a table as cells of text, with its title and notes."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from .building import QUOTED, Line, Section
from .measured import Figure, marked
from .spec import COSTS, SCORES, TableSpec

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


class Sheet(NamedTuple):
    title: str
    grid: Sequence[Sequence[Cell]]  # the headings first; the last column is left out of a paper
    notes: list[str]
    contest: str = "column"  # within which the best is marked


def heading(column: str) -> str:
    name = column.upper() if column in SCORES else column
    return _NAMES.get(column, re.sub("(?i)_sequence$", " seq.", name))


def heading_in(section: Section, column: str, group: int) -> str:
    return heading(column) + f" [{group + 1}]" * (len(section.groups) > 1 and column not in COSTS)


def digits_of(column: str) -> int:
    coarse = column in COSTS or (column in SCORES and not column.startswith(("ssim", "lpips")))
    return 1 if column in ("flops", "time") else 2 if coarse else 4


def contest(figures: Sequence[Figure | None], column: str, section: Section) -> list[Cell]:
    """The best, as printed, is marked if it has a rival and the metric says which way is up."""
    digits, higher = digits_of(column), section.higher_is_better.get(column)
    rivals = [round(f.mean, digits) for f in figures if f and f.competes]
    best = (max if higher else min)(rivals) if len(rivals) > 1 and higher is not None else None

    def cell(figure: Figure) -> Cell:
        text = f"{figure.mean:.{digits}f}"
        text += "" if figure.spread is None else f" ± {figure.spread:.{digits}f}"
        text += "" if figure.difference is None else f" ({figure.difference:+.{digits}f})"
        return Cell(text, figure.competes and round(figure.mean, digits) == best)

    return [cell(figure) if figure else Cell("-") for figure in figures]


def sheet_of(spec: TableSpec, section: Section) -> Sheet:
    scores, groups = [c for c in spec.columns if c not in COSTS], range(len(section.groups))
    places = [(c, g) for g in groups for c in scores] + [(c, 0) for c in spec.columns if c in COSTS]
    columns = [
        [Cell("Method"), *(Cell(line.label) for line in section.lines)],
        *([Cell(heading_in(section, *place)), *_column(section, *place)] for place in places),
        [Cell("Our run"), *(Cell(run_of(line, section)) for line in section.lines)],
    ]
    dataset = f": {DATASETS.get(section.dataset, section.dataset)}" if section.dataset else ""
    return Sheet(spec.title + dataset, [*zip(*columns, strict=True)], _notes(spec, section))


def _figure(line: Line, column: str, group: int) -> Figure | None:
    if not line.entries:
        return Figure(line.row.quoted[column]) if column in line.row.quoted and not group else None
    entry = next(iter(line.entries.values())) if column in COSTS else line.entries.get(group)
    return entry.figures.get(column) if entry else None


def _column(section: Section, column: str, group: int) -> list[Cell]:
    """Quoted figures get no digits that their source lacks, but for zeros at the end."""
    figures = [_figure(line, column, group) for line in section.lines]
    cells = contest(figures, column, section)
    quoted = {k: f.mean for k, f in enumerate(figures) if f and not section.lines[k].entries}
    given = [-int(Decimal(str(value)).as_tuple().exponent) for value in quoted.values()]
    digits = max([*given, min(digits_of(column), 3) * (column in SCORES)])
    for k, line in enumerate(section.lines):
        if k in quoted:
            cells[k] = cells[k]._replace(text=f"{quoted[k]:.{digits}f}")
        elif not figures[k] and group in line.entries and column not in COSTS:
            cells[k] = Cell("missing")
    return cells


def run_of(line: Line, section: Section) -> str:
    if line.entries:
        return "; ".join(dict.fromkeys(marked(e.run, e.count) for e in line.entries.values()))
    if any(other.row is line.row and other.entries for other in section.lines):
        return "quoted"
    return "not run" if line.row.config else "quoted only"


def _notes(spec: TableSpec, section: Section) -> list[str]:
    sources: dict[str, list[str]] = {}
    for row in (line.row for line in section.lines if line.row.quoted and not line.entries):
        sources.setdefault(str(row.source or spec.source), []).append(row.label)
    credits = [marked(s, rows * (len(sources) > 1)) for s, rows in sources.items()]
    notes = [f"{QUOTED} Quoted from {'; '.join(credits)}, and not measured here."] * bool(credits)
    if len(section.groups) > 1:
        notes += [f"[{number}] {group}." for number, group in enumerate(section.groups, 1)]
    entries = [entry for line in section.lines for entry in line.entries.values()]
    if entries and len(section.groups) == 1:
        notes.append(f"Measured on {section.groups[0]}.")
    if counts := sorted({len(entry.seeds) for entry in entries} - {1}):
        notes.append(f"Mean ± standard deviation over {' or '.join(map(str, counts))} seeds.")
    if any(f.difference is not None for entry in entries for f in entry.figures.values()):
        notes.append("In brackets: the difference from the quoted figure.")
    return notes + section.notes
