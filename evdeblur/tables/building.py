"""A table's figures, with one group of columns for each protocol and set of test data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.evaluation.results import describe_condition, on_training_data

from .matching import Members, place_results
from .measured import Result, as_seeds, marks_of
from .spec import COSTS, SCORES, Part, Row, TableSpec


@dataclass(frozen=True)
class Figure:
    mean: float
    spread: float | None = None  # the sample standard deviation over seeds
    difference: float | None = None  # from the quoted figure, if both are of the same benchmark

    @classmethod
    def of(cls, seeds: Sequence[float]) -> "Figure":
        return cls(fmean(seeds), stdev(seeds) if len(seeds) > 1 else None)


@dataclass(frozen=True)
class Entry:
    """One variant of a method, in one group of columns."""

    run: str
    marks: list[str]
    runs: list[Result]  # its seeds
    figures: dict[str, Figure]
    competes: bool  # for the best figure

    @property
    def seeds(self) -> int:
        return len(self.runs)


@dataclass(frozen=True)
class Line:
    row: Row
    entries: dict[int, Entry]  # by group; none for the quoted figures, or a row that was not run


@dataclass(frozen=True)
class Section:
    dataset: str | None
    lines: list[Line]
    groups: list[str]  # what each was measured on
    quoted_in: int | None  # the group of the quoted figures
    notes: list[str]
    higher_is_better: dict[str, bool]  # of the scores for which that is known


@dataclass(frozen=True)
class Table:
    name: str
    spec: TableSpec
    sections: list[Section]
    by_sequence: bool = False
    pairs: Sequence[Sequence[str]] = ()  # of rows, whose difference is wanted


def build_table(name: str, spec: TableSpec, places: Iterable[Path]) -> Table:
    parts = list(zip(spec.sections, place_results(spec, places), strict=True))
    known = dict.fromkeys([*SCORES, *COSTS])
    for row, runs in (member for _, members in parts for member in members):
        metrics = config.test.metrics if (config := row.settings()) else ()
        known |= dict.fromkeys([*row.quoted, *(metric.title for metric in metrics)])
        known |= dict.fromkeys(n for r in runs for n in r.results["metrics"] | r.results["missing"])
    if unknown := [
        c for c in spec.columns if known.keys().isdisjoint({c, c.removesuffix("_sequence")})
    ]:
        raise UserError(
            f"The table {name} has the column {unknown[0]}, which no result has. There are "
            f"{', '.join(known)}."
        )
    return Table(name, spec, [_section(spec, part, members) for part, members in parts])


def protocol_of(part: Part) -> str:
    """That of the quoted figures."""
    return next((c.test.protocol for row in part.rows if (c := row.settings())), "efnet")


def _section(spec: TableSpec, part: Part, members: Members) -> Section:
    runs, protocol = [run for _, group in members for run in group], protocol_of(part)
    columns = _columns(runs)

    def is_published(run: Result) -> bool:
        same = part.dataset not in PUBLISHED_COUNTS or run.dataset["name"] == part.dataset
        return same and not run.departures and run.results["protocol"]["name"] == protocol

    examples: dict[str, Result] = {}
    for run in sorted(
        runs,
        key=lambda r: (
            not is_published(r),
            bool(r.dataset.get("degrade")),
            not r.dataset["fingerprint"],
        ),
    ):
        examples.setdefault(columns[run], run)
    groups = [_describe(run, part.dataset, protocol) for run in examples.values()]
    first = next(iter(examples.values()), None)
    # Under a published dataset's name, quoted figures stand only beside that very benchmark.
    joins = first is not None and (
        is_published(first)
        if part.dataset in PUBLISHED_COUNTS
        else not first.dataset.get("degrade")
    )
    quotes = any(row.quoted.keys() - set(COSTS) for row in part.rows)
    apart = int(not joins and (quotes or not groups))
    order = {column: number + apart for number, column in enumerate(examples)}

    lines = []
    for row, group in members:
        lines += [Line(row, {})] * bool(row.quoted or not group)
        by_column = defaultdict(list)
        for run in group:
            by_column[columns[run]].append(run)
        variants: dict[tuple[object, ...], dict[int, Entry]] = defaultdict(dict)
        for column, found in by_column.items():
            against = row.quoted if is_published(examples[column]) else {}
            for seeds in as_seeds(found):
                run, number = seeds[0], order[column]
                key: tuple[object, ...] = (run.variant if run.trained else run.method,)
                while number in variants[key]:
                    key = (*key, None)
                entry = _entry(seeds, row, spec, against)
                if len({other.method for other in group}) > 1:
                    entry.marks.insert(0, run.method)
                variants[key][number] = entry
        lines += [Line(row, entries) for entries in variants.values()]
    notes = _missing(runs, spec.columns) + _cost_notes(runs, spec)
    groups = ["as quoted"] * apart + groups
    told = (item for run in runs for item in run.results.get("higher_is_better", {}).items())
    own = {name + end: higher for name, higher in told for end in ("", "_sequence")}
    return Section(part.dataset, lines, groups, 0 if quotes else None, notes, own | SCORES)


def _columns(runs: Sequence[Result]) -> dict[Result, str]:
    """Images scored against a plain folder join the tests of clean inputs with that truth."""
    clean: dict[str, str] = {}
    for run in sorted(runs, key=lambda r: "corrections" in str(r.dataset.get("preparation"))):
        if run.dataset["fingerprint"] and not run.dataset.get("degrade"):
            clean.setdefault(run.truth, run.column)
    return {
        run: run.column if run.dataset["fingerprint"] else clean.get(run.truth, run.column)
        for run in runs
    }


def _entry(seeds: list[Result], row: Row, spec: TableSpec, quoted: Mapping[Any, float]) -> Entry:
    figures: dict[str, Figure] = {}
    fair = not any(on_training_data(run.results) for run in seeds)
    for column in spec.columns:
        values = [value for run in seeds if (value := run.value(column, spec.size)) is not None]
        if len(values) == len(seeds):
            figures[column] = figure = Figure.of([fmean(values)] if column in COSTS else values)
            if column in quoted and column not in COSTS and fair:
                figures[column] = replace(figure, difference=figure.mean - quoted[column])
    marks, config = marks_of(seeds), row.settings()
    if config and "imported weights" not in marks and not seeds[0].follows(config):
        marks.append("other recipe")
        if (trained := seeds[0].trained) and trained.train.steps not in (None, config.train.steps):
            marks.append(f"{trained.train.steps} steps")
    names = ", ".join(dict.fromkeys(run.name for run in seeds))
    return Entry(names, marks, seeds, figures, fair)


def _missing(runs: Sequence[Result], columns: Sequence[str]) -> list[str]:
    notes: dict[str, None] = {}
    for run in runs:
        unasked = {} if run.value("lpips") is not None else {"lpips": "the test did not ask for it"}
        for metric, reason in (unasked | run.results["missing"]).items():
            if metric in (name.removesuffix("_sequence") for name in columns):
                notes[f"{metric.upper()} is missing: {reason.rstrip('.')}."] = None
    return list(notes)


def _cost_notes(runs: Sequence[Result], spec: TableSpec) -> list[str]:
    notes = []
    for column, start in (("flops", "FLOPs, two for each multiply-add, are"), ("time", "Time is")):
        where: dict[str, dict[str, None]] = defaultdict(dict)
        for run in (r for r in runs if column in spec.columns and r.value(column) is not None):
            height, width = (column == "flops" and spec.size) or run.dataset["frame_size"]
            machine = f" on {run.results['hardware']}" * (column == "time")
            where[f"{width}x{height}{machine}"][run.name] = None
        ways = [way + f" ({', '.join(names)})" * (len(where) > 1) for way, names in where.items()]
        notes += [f"{start} for one frame of {'; '.join(ways)}."] * bool(ways)
    return notes


def _describe(run: Result, dataset: str | None, protocol: str) -> str:
    data, name = run.dataset, run.results["protocol"]["name"]
    made = [m for m in data.get("preparation", []) if data["name"] != "simulated"]
    parts = [
        f"{data['name']} {data.get('split', '')}".strip(),
        f"{run.results['frames']} frames",
        *[f"degraded by {describe_condition(run.results)}"] * bool(data.get("degrade")),
        f"{name} protocol",
        *(f"{k}: {v}" for m in made[:1] for k, v in m.items() if k not in ("dataset", "degrade")),
        f"fingerprint {data['fingerprint'] or data['truth']}",
    ]
    text = ", ".join(parts)
    if dataset in PUBLISHED_COUNTS and (data["name"], data.get("split")) != (dataset, "test"):
        return f"NOT THE PAPER'S DATA: {text}"
    if data["name"] not in PUBLISHED_COUNTS:
        return text
    reasons = run.departures + [f"the quoted protocol is {protocol}"] * (name != protocol)
    return text + f". Not the published benchmark: {'; '.join(reasons)}" * bool(reasons)
