"""A table's figures, with one group of columns for each protocol and set of test data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.evaluation.results import describe_condition

from .matching import Members, place_results
from .measured import Figure, Result, as_seeds, average, marked, marks_of
from .spec import COSTS, SCORES, Part, Row, TableSpec

QUOTED = "†"


@dataclass(frozen=True)
class Entry:
    """One variant of a method, in one group of columns."""

    seeds: list[Result]
    marks: list[str]
    figures: dict[str, Figure]

    @property
    def run(self) -> str:
        return ", ".join(dict.fromkeys(run.name for run in self.seeds))

    @property
    def count(self) -> list[str]:
        """As one more mark."""
        return [f"{len(self.seeds)} seeds"] * (len(self.seeds) > 1)


@dataclass
class Line:
    row: Row
    entries: dict[int, Entry]  # by group; none for the quoted figures, or a row that was not run
    named: bool = False  # lines that would read alike are told apart by their runs' names

    @property
    def label(self) -> str:
        if not self.entries:
            return self.row.label + QUOTED * bool(self.row.quoted)
        runs = [entry.run for entry in self.entries.values() if self.named]
        return marked(self.row.label, runs + [m for e in self.entries.values() for m in e.marks])


@dataclass(frozen=True)
class Section:
    dataset: str | None
    lines: list[Line]
    groups: list[str]  # what each was measured on; any quoted figures are in the first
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
        metrics = row.settings.test.metrics if row.settings else ()
        known |= dict.fromkeys([*row.quoted, *(metric.title for metric in metrics)])
        known |= dict.fromkeys(n for r in runs for n in r.results["metrics"] | r.results["missing"])
    for column in spec.columns:
        if column not in known and column.removesuffix("_sequence") not in known:
            raise UserError(
                f"The table {name} has the column {column}, which no result has. There are "
                f"{', '.join(known)}."
            )
    return Table(name, spec, [_section(spec, part, members) for part, members in parts])


def _section(spec: TableSpec, part: Part, members: Members) -> Section:
    runs = [run for _, group in members for run in group]
    columns, benchmark = _columns(runs), part.dataset in PUBLISHED_COUNTS

    def is_published(run: Result) -> bool:
        same = not benchmark or run.dataset["name"] == part.dataset
        return same and not run.departures(part.protocol)

    def rank(run: Result) -> tuple[bool, ...]:
        data = run.dataset
        return not is_published(run), bool(data.get("degrade")), not data["fingerprint"]

    def may_be_quoted(run: Result) -> bool:
        """A published dataset's name means that very benchmark, and no paper has our scenes."""
        embedded = run.dataset["name"] == "simulated" and not part.dataset
        return is_published(run) if benchmark else not (embedded or run.dataset.get("degrade"))

    examples: dict[str, Result] = {}
    for run in sorted(runs, key=rank):
        examples.setdefault(columns[run], run)
    quotes = any(row.quoted.keys() - set(COSTS) for row in part.rows)
    apart = not runs or (quotes and not may_be_quoted(min(runs, key=rank)))
    groups = ["as quoted"] * apart + [_describe(run, part) for run in examples.values()]
    order = {column: number + apart for number, column in enumerate(examples)}

    lines = []
    for row, group in members:
        lines += [Line(row, {})] * bool(row.quoted or not group)
        variants: dict[tuple[object, ...], dict[int, Entry]] = defaultdict(dict)
        for column in dict.fromkeys(columns[run] for run in group):
            against = row.quoted if is_published(examples[column]) else {}
            for seeds in as_seeds(run for run in group if columns[run] == column):
                run, entry = seeds[0], _entry(seeds, row, spec, against)
                if len({other.method for other in group}) > 1:
                    entry.marks.insert(0, run.method)
                key: tuple[object, ...] = (run.variant if run.trained else run.method,)
                while order[column] in variants[key]:
                    key = (*key, None)
                variants[key][order[column]] = entry
        lines += [Line(row, entries) for entries in variants.values()]
    labels = Counter(line.label for line in lines)
    for line in lines:
        line.named = labels[line.label] > 1
    notes = _missing(runs, spec.columns) + _cost_notes(runs, spec) + _stale_notes(runs)
    told = (item for run in runs for item in run.results.get("higher_is_better", {}).items())
    own = {name + end: higher for name, higher in told for end in ("", "_sequence")}
    return Section(part.dataset, lines, groups, notes, own | SCORES)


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


def _entry(seeds: list[Result], row: Row, spec: TableSpec, quoted: Mapping[str, float]) -> Entry:
    figures = average(seeds, lambda run: run.values(spec.size))
    for column, figure in figures.items():
        if column in COSTS:
            figures[column] = Figure(figure.mean)
        elif column in quoted and figure.competes:
            figures[column] = figure._replace(difference=figure.mean - quoted[column])
    marks, config = marks_of(seeds), row.settings
    if config and "imported weights" not in marks and not seeds[0].follows(config):
        marks.append("other recipe")
        if (trained := seeds[0].trained) and trained.train.steps not in (None, config.train.steps):
            marks.append(f"{trained.train.steps} steps")
    return Entry(seeds, marks, {c: figures[c] for c in spec.columns if c in figures})


def _missing(runs: Sequence[Result], columns: Sequence[str]) -> list[str]:
    notes: dict[str, None] = {}
    for run in runs:
        unasked = {} if "lpips" in run.values() else {"lpips": "the test did not ask for it"}
        for metric, reason in (unasked | run.results["missing"]).items():
            if metric in (name.removesuffix("_sequence") for name in columns):
                notes[f"{metric.upper()} is missing: {reason.rstrip('.')}."] = None
    return list(notes)


def _stale_notes(runs: Sequence[Result]) -> list[str]:
    if not any(run.staleness for run in runs):
        return []
    return [
        "A stale or unchecked figure may not be what today's code gives. Such a score needs a new "
        "test, and such weights a new training run."
    ]


def _cost_notes(runs: Sequence[Result], spec: TableSpec) -> list[str]:
    notes = []
    for column, start in (("flops", "FLOPs, two for each multiply-add, are"), ("time", "Time is")):
        where = defaultdict(list)
        for run in (r for r in runs if column in spec.columns and column in r.values()):
            height, width = (column == "flops" and spec.size) or run.dataset["frame_size"]
            machine = f" on {run.results['hardware']}" * (column == "time")
            where[f"{width}x{height}{machine}"].append(run.name)
        ways = [marked(way, names * (len(where) > 1)) for way, names in where.items()]
        notes += [f"{start} for one frame of {'; '.join(ways)}."] * bool(ways)
    if "flops" in spec.columns or "time" in spec.columns:
        notes += _basis_notes([run for run in runs if run.checkpoint], spec)
    return notes


def _basis_notes(runs: Sequence[Result], spec: TableSpec) -> list[str]:
    """What the FLOPs and the time of each network stand for."""
    names: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        if run.cost.get("streamed"):
            note = "Costs are those of a frame that reuses its earlier neighbours' features"
        elif run.cost:
            note = "Costs are those of a frame whose whole clip is computed"
        else:
            note = "FLOPs are of a whole clip, but the time may not be; test again"
        names[note].append(run.name)
        if "flops" in spec.columns and run.cost.get("uncounted"):
            names[f"FLOPs leave out {', '.join(run.cost['uncounted'])}"].append(run.name)
        if "flops" in spec.columns and not run.has_flops_for(spec.size):
            note = "FLOPs that do not follow the pixels are known only at the tested size"
            names[note].append(run.name)
    return [f"{marked(note, found)}." for note, found in names.items()]


def _describe(run: Result, part: Part) -> str:
    data, dataset = run.dataset, part.dataset
    made = [m for m in data.get("preparation", []) if data["name"] != "simulated"]
    parts = [
        f"{data['name']} {data.get('split', '')}".strip(),
        f"{run.results['frames']} frames",
        *[f"degraded by {describe_condition(run.results)}"] * bool(data.get("degrade")),
        f"{run.results['protocol']['name']} protocol",
        *(f"{k}: {v}" for m in made[:1] for k, v in m.items() if k not in ("dataset", "degrade")),
        f"fingerprint {data['fingerprint'] or data['truth']}",
    ]
    text = ", ".join(parts)
    if dataset in PUBLISHED_COUNTS and (data["name"], data.get("split")) != (dataset, "test"):
        return f"NOT THE PAPER'S DATA: {text}"
    reasons = run.departures(part.protocol) if data["name"] in PUBLISHED_COUNTS else []
    return text + f". Not the published benchmark: {'; '.join(reasons)}" * bool(reasons)
