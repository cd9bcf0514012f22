"""A table's second step: records are averaged over seeds, and placed in lines and columns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .benchmarks import Benchmark, find_benchmarks
from .collecting import TableRecord, measurements_of
from .measured import Measurement
from .seeds import Statistic, average, group_seeds, marks_of
from .spec import COSTS, Row, Section, TableSpec


@dataclass(frozen=True, eq=False)
class RecordGroup:
    """The seeds of one variant of a row on one benchmark; or, with no seeds, what a row quotes.

    A row of the table's file takes one printed line for what it quotes, and one for each variant.
    """

    section: Section
    row: Row
    line: int  # within the section
    benchmark: Benchmark
    figures: dict[str, Statistic]  # by column
    seeds: Sequence[Measurement] = ()
    marks: Sequence[str] = ()  # what a reader of the figures must know

    @property
    def is_grey(self) -> bool:
        return self.seeds[0].is_grey if self.seeds else self.row.grey


def group_records(spec: TableSpec, records: Sequence[TableRecord]) -> list[RecordGroup]:
    """In the order of the sections, and of the lines in each."""
    groups = []
    for section in spec.sections:
        in_section = [record for record in records if record.section is section]
        groups += _group_section(spec, section, in_section)
    return groups


def by_line(groups: Iterable[RecordGroup]) -> dict[int, list[RecordGroup]]:
    """A section's groups. A line has at most one for each benchmark."""
    lines = defaultdict(list)
    for group in groups:
        lines[group.line].append(group)
    return dict(lines)


def benchmarks_of(groups: Iterable[RecordGroup]) -> list[Benchmark]:
    """Those of a section's groups, from left to right."""
    return sorted({group.benchmark for group in groups}, key=lambda benchmark: benchmark.number)


def _group_section(
    spec: TableSpec, section: Section, records: Sequence[TableRecord]
) -> list[RecordGroup]:
    first_benchmark, benchmark_of = find_benchmarks(section, measurements_of(records))
    groups = []
    line = 0
    for of_row in _by_row(records):
        row = of_row[0].row
        if any(record.measurement is None for record in of_row):
            quoted = {column: Statistic(value) for column, value in row.quoted.items()}
            groups.append(RecordGroup(section, row, line, first_benchmark, quoted))
            line += 1

        measurements = measurements_of(of_row)
        has_several_methods = len({measurement.method for measurement in measurements}) > 1
        for variant in _lines_of(measurements, benchmark_of, section):
            for benchmark, seeds in variant.items():
                is_as_quoted = seeds[0].results["protocol"]["name"] == section.protocol_of(row)
                figures = _figures(seeds, row, benchmark.is_published and is_as_quoted, spec)
                marks = _marks(seeds, row)
                if has_several_methods:
                    marks.insert(0, seeds[0].method)
                groups.append(RecordGroup(section, row, line, benchmark, figures, seeds, marks))
            line += 1
    return groups


def _by_row(records: Iterable[TableRecord]) -> list[list[TableRecord]]:
    """Two rows that read alike are still two rows."""
    rows = defaultdict(list)
    for record in records:
        rows[id(record.row)].append(record)
    return list(rows.values())


def _lines_of(
    measurements: Sequence[Measurement],
    benchmark_of: Mapping[Measurement, Benchmark],
    section: Section,
) -> list[dict[Benchmark, list[Measurement]]]:
    """Where grey and colour share their columns, no line holds both."""
    if not section.has_colour_column:
        return _by_variant(measurements, benchmark_of)
    in_grey = [measurement for measurement in measurements if measurement.is_grey]
    in_colour = [measurement for measurement in measurements if not measurement.is_grey]
    return _by_variant(in_grey, benchmark_of) + _by_variant(in_colour, benchmark_of)


def _by_variant(
    measurements: Iterable[Measurement], benchmark_of: Mapping[Measurement, Benchmark]
) -> list[dict[Benchmark, list[Measurement]]]:
    """For each line that a row's measurements need, its seeds on each benchmark.

    A variant that has the same seed twice on one benchmark takes a further line.
    """
    by_benchmark = defaultdict(list)
    for measurement in measurements:
        by_benchmark[benchmark_of[measurement]].append(measurement)

    lines: dict[tuple[str, int], dict[Benchmark, list[Measurement]]] = defaultdict(dict)
    for benchmark, on_benchmark in by_benchmark.items():
        repeats: Counter[str] = Counter()
        for seeds in group_seeds(on_benchmark):
            variant = seeds[0].variant if seeds[0].trained else seeds[0].method
            lines[variant, repeats[variant]][benchmark] = seeds
            repeats[variant] += 1
    return list(lines.values())


def _figures(
    seeds: Sequence[Measurement], row: Row, is_published: bool, spec: TableSpec
) -> dict[str, Statistic]:
    figures = {}
    for column, figure in average(seeds, lambda seed: seed.values(spec.size)).items():
        if column not in spec.columns:
            continue
        if column in COSTS:
            figures[column] = Statistic(figure.mean)
        elif column in row.quoted and is_published and figure.competes:
            figures[column] = figure._replace(difference=figure.mean - row.quoted[column])
        else:
            figures[column] = figure
    return figures


def _marks(seeds: Sequence[Measurement], row: Row) -> list[str]:
    marks = marks_of(seeds)
    config = row.settings
    trained = seeds[0].trained
    if config is None or trained is None:
        return marks
    if seeds[0].is_imported:
        keys = seeds[0].run_otherwise_than(config)
        return marks + [f"{key}={json.dumps(trained.model[key])}" for key in keys]
    if seeds[0].distance_from(config) == 0:
        return marks
    marks.append("other recipe")
    if trained.train.steps not in (None, config.train.steps):
        marks.append(f"{trained.train.steps} steps")
    return marks
