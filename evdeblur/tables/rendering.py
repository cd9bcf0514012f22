"""A table as terminal text, Markdown, LaTeX and CSV. In each, a user's words stay plain text."""

import re
import unicodedata
from itertools import product
from pathlib import Path
from typing import Any

from evdeblur.config.loading import SHIPPED
from evdeblur.data.io.files import write_whole
from evdeblur.data.io.outputs import Output
from evdeblur.evaluation.scores import csv_text

from .building import QUOTED, Table
from .cells import Cell, Sheet, run_of, sheet_of
from .measured import Figure, marked
from .sequences import by_sequence, check_pairs, differences, sequence_sheets
from .spec import find_table

_LATEX = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*`"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    QUOTED: r"$^\dagger$", "\u2013": "--", "\u2014": "---", "\u00d7": r"$\times$", "ß": r"\ss{}",
    "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "\u2019": "'", "°": r"$^\circ$",
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in ("alpha", "beta", "gamma", "delta", "epsilon", "lambda", "mu", "sigma", "tau")
    },
    "<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", '"': "''",
}  # fmt: skip
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u030c\u0327]")
_SUFFIXES = {"markdown": "md", "latex": "tex", "csv": "csv"}

# Alone, the file starts a document of its own. After a \documentclass, it adds only its tables.
_START = r"""% Put \input{NAME} in your paper, which needs graphicx; or compile this file alone.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\evdeblurend{}\else
\documentclass{article}\usepackage{graphicx}\begin{document}\def\evdeblurend{\end{document}}
\fi
"""


def render(table: Table, form: str) -> str:
    check_pairs(table)
    if form == "csv":
        return _csv(table)
    sheets = []
    for section in table.sections:
        sheets.append(sheet := sheet_of(table.spec, section))
        sheet.notes.extend(map(str, differences(table, section, *table.pairs)))
        if table.by_sequence:
            sheets += sequence_sheets(sheet.title, table.spec.columns, section)
    sheets = [*map(_printable, sheets)]
    if form != "latex":
        return "\n".join(map({"text": _text, "markdown": _markdown}[form], sheets))
    name = re.sub(r"[^A-Za-z0-9-]+", "-", table.name)
    labels = [name + f"-{k + 1}" * (len(sheets) > 1) for k in range(len(sheets))]
    return _START.replace("NAME", name) + "".join(map(_latex, sheets, labels)) + "\\evdeblurend\n"


def table_output(name: str, folder: Path, overwrite: bool) -> Output:
    """The same table of newer results is the same job."""
    file = find_table(name)
    job = {"table": file.stem if file.is_relative_to(SHIPPED) else file}
    names = [f"{file.stem}.{suffix}" for suffix in _SUFFIXES.values()]
    return Output(folder, names[0], names, job, overwrite)


def write_table(table: Table, output: Output) -> None:
    with output.writing():
        for form, name in zip(_SUFFIXES, output.names, strict=True):
            write_whole(output.folder / name, render(table, form))


def _printable(sheet: Sheet) -> Sheet:
    def one_line(text: str) -> str:
        return "".join(c if c.isprintable() else " " for c in text)

    grid = [[Cell(one_line(cell.text), cell.best) for cell in row] for row in sheet.grid]
    return Sheet(one_line(sheet.title), grid, [*map(one_line, sheet.notes)], sheet.contest)


def _text(sheet: Sheet) -> str:
    grid = [[cell.text + " *" * cell.best for cell in row] for row in sheet.grid]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    rows = [grid[0], ["-" * width for width in widths], *grid[1:]]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    best = [f"* The best in its {sheet.contest}."] * any(c.best for row in sheet.grid for c in row)
    return "\n".join([sheet.title, "", *lines, "", *best, *sheet.notes, ""])


def _markdown(sheet: Sheet) -> str:
    def escape(text: str) -> str:
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return re.sub(r"([\\`*_\[\]|~$])", r"\\\1", text)

    grid = [[f"**{escape(t)}**" if best else escape(t) for t, best in row] for row in sheet.grid]
    lines = [f"| {' | '.join(row)} |" for row in [grid[0], ["---"] * len(grid[0]), *grid[1:]]]
    notes = [f"- {escape(note)}" for note in sheet.notes]
    return "\n".join([f"### {escape(sheet.title)}", "", *lines, "", *notes, ""])


def _latex_text(text: str) -> str:
    """What pdflatex has no glyph for is written as its code point."""

    def escape(c: str) -> str:
        accented = c < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", c))
        return _LATEX.get(c, c if c.isascii() or accented else f"(U+{ord(c):04X})")

    return "".join(map(escape, unicodedata.normalize("NFC", text)))


def _latex(sheet: Sheet, label: str) -> str:
    """Without the runs' names, which mean nothing to a paper's reader."""

    def written(cell: Cell) -> str:
        return rf"\textbf{{{_latex_text(cell.text)}}}" if cell.best else _latex_text(cell.text)

    rows = [" & ".join(map(written, row[:-1])) + r" \\" for row in sheet.grid]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_latex_text(sheet.title)}}}\label{{tab:{label}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(sheet.grid[0]) - 2)}}}",
        *(r"\hline", rows[0], r"\hline", *rows[1:], r"\hline"),
        r"\end{tabular}}",
        r"\par\smallskip\footnotesize\raggedright",
        *(_latex_text(note) + r"\par" for note in sheet.notes),
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _csv(table: Table) -> str:
    """One row for each figure. The last three columns are there only if they are asked for."""
    head = "dataset,method,metric,quoted,ours,spread,difference,seeds,run,measured_on"
    columns = head.split(",") + ["sequence", "low", "high"] * bool(table.by_sequence or table.pairs)
    rows: list[dict[str, Any]] = []
    for section in table.sections:
        for line, metric in product(section.lines, table.spec.columns):
            start = {"dataset": section.dataset, "method": line.row.label, "metric": metric}
            quoted = {"quoted": line.row.quoted.get(metric)}
            if not line.entries and (state := run_of(line, section)) != "quoted":
                rows.append(start | quoted | {"run": state})
            for group, entry in line.entries.items():
                run, data = marked(entry.run, entry.marks + entry.count), section.groups[group]
                row = start | {"seeds": len(entry.seeds), "run": run, "measured_on": data}
                rows.append(row | quoted | _values(entry.figures.get(metric)))
                for name, figure in by_sequence(entry, metric).items() if table.by_sequence else ():
                    rows.append(row | {"sequence": name} | _values(figure))
        for d in differences(table, section, *table.pairs):
            start = {"dataset": section.dataset, "method": d.rows, "metric": d.column}
            rows.append(start | {"ours": d.mean, "low": d.interval[0], "high": d.interval[1]})
    return csv_text([columns, *([row.get(column) for column in columns] for row in rows)])


def _values(f: Figure | None) -> dict[str, Any]:
    return {"ours": f.mean, "spread": f.spread, "difference": f.difference} if f else {}
