"""A table's first step: its records, and which results belong to which row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from evdeblur.config.loading import parse_overrides
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.data.settings import flatten
from evdeblur.models import MODELS

from .measured import Measurement, distinct, read_measurements
from .spec import COSTS, Row, Section, TableSpec


@dataclass(frozen=True)
class TableRecord:
    """One test of a row; or, without a measurement, what the row quotes, which may be nothing."""

    section: Section
    row: Row
    measurement: Measurement | None = None


def measurements_of(records: Iterable[TableRecord]) -> list[Measurement]:
    return [record.measurement for record in records if record.measurement]


def collect_records(spec: TableSpec, places: Iterable[Path]) -> list[TableRecord]:
    """In the order of the table's rows. `places` serve the rows that name no results."""
    found_for: dict[int | None, list[Measurement]] = defaultdict(list)
    for measurement in _search(spec, places):
        number = _section_number(measurement.dataset["name"], spec.sections)
        found_for[number].append(measurement)

    records = []
    for number, section in enumerate(spec.sections):
        for row, measurements in _assign_to_rows(found_for[number], section, spec.others):
            if row.quoted or not measurements:
                records.append(TableRecord(section, row))
            for measurement in measurements:
                records.append(TableRecord(section, row, measurement))
    return records


def _search(spec: TableSpec, places: Iterable[Path]) -> list[Measurement]:
    """Those in these places that have one of the table's scores, if any row can take them."""
    if not spec.others and not any(row.config and not row.results for row in spec.all_rows()):
        return []
    wanted = set(spec.columns) - set(COSTS)
    if not wanted:
        wanted = set(spec.columns)
    found = distinct(measurement for place in places for measurement in read_measurements(place))
    return [measurement for measurement in found if wanted & measurement.values().keys()]


def _section_number(dataset: str, sections: Sequence[Section]) -> int | None:
    """The section for results on this dataset. Those on the user's own data go to the first."""
    for number, section in enumerate(sections):
        configured = [row.settings.data.name for row in section.rows if row.settings]
        accepted = [section.dataset] if section.dataset else configured
        if dataset in accepted:
            return number
    if dataset in PUBLISHED_COUNTS:
        return None
    return 0


def _assign_to_rows(
    found: list[Measurement], section: Section, others: bool
) -> list[tuple[Row, list[Measurement]]]:
    """Each row with the results that it names, or else with those of `found` that fit it best.

    With `others`, each method that fits no row gets a row of its own.
    """
    of_row = [_named_by(row, section) for row in section.rows]
    named = {measurement.path.resolve() for each in of_row for measurement in each}

    # Once there are results on the table's own data, trials only clutter it.
    on_own_data = [each for each in found if each.dataset["name"] == section.dataset]
    if on_own_data:
        found = on_own_data

    of_other_method = defaultdict(list)
    for measurement in found:
        if measurement.path.resolve() in named:
            continue
        number = best_row_number(measurement, section.rows)
        if number is not None:
            of_row[number].append(measurement)
        elif others and not measurement.is_degraded:
            of_other_method[measurement.method].append(measurement)

    assigned = list(zip(section.rows, of_row, strict=True))
    for method, measurements in of_other_method.items():
        row = Row(label=method, results=(str(measurements[0].path),))
        assigned.append((row, measurements))
    return assigned


def best_row_number(measurement: Measurement, rows: Sequence[Row]) -> int | None:
    """Among the rows that fit.

    One for released weights is best, then one whose recipe was followed, then more overrides,
    then the nearest recipe.
    """
    closeness = {}
    for number, row in enumerate(rows):
        if row.settings and not row.results and _fits_row(measurement, row):
            distance = measurement.distance_from(row.settings)
            closeness[number] = (row.needs_weights, distance == 0, len(row.overrides), -distance)
    return max(closeness, key=lambda number: closeness[number], default=None)


def _named_by(row: Row, section: Section) -> list[Measurement]:
    found = distinct(each for place in row.results for each in _of_one_method(Path(place)))
    if section.dataset in PUBLISHED_COUNTS:
        other_datasets = PUBLISHED_COUNTS.keys() - {section.dataset}
        found = [each for each in found if each.dataset["name"] not in other_datasets]
    if row.results and not found:
        scores = f"scores on {section.dataset}" if section.dataset else "scores"
        raise UserError(
            f"The row {row.label} names {', '.join(row.results)}, which holds no results.json "
            f"with {scores}. Run test.py first."
        )
    return found


def _of_one_method(place: Path) -> list[Measurement]:
    """A test's own folder stands for what was tested there, not for baselines tested below it."""
    found = read_measurements(place)
    methods = {each.results["method"] for each in found if each.folder == place.absolute()}
    if not methods:
        return found
    return [each for each in found if each.results["method"] in methods]


def _fits_row(measurement: Measurement, row: Row) -> bool:
    """Whether what was tested has the row's model, with its switches and overrides."""
    config = row.settings
    if config is None or "config" not in measurement.results:  # scored images have none
        return False
    if measurement.dataset.get("degrade", {}) != config.data.degrade.condition():
        return False
    if row.needs_weights and not measurement.is_imported:
        return False

    wanted = flatten(config.model_dump(mode="json"))
    tested = flatten(measurement.results["config"])
    trained = flatten(measurement.checkpoint.get("config", {}))
    for key in flatten(parse_overrides(row.overrides)):
        is_of_training = key.partition(".")[0] in ("train", "loss")
        used = trained if is_of_training and trained else tested
        if used.get(key) != wanted.get(key):
            return False

    if row.method or measurement.trained is None:
        return measurement.results["method"] == row.method
    model = measurement.trained.model
    name = config.model["name"]
    if name in MODELS:
        keys = ["name", "replace", *MODELS[name].switches]
    else:
        keys = [*model, *config.model]
    return all(model.get(key) == config.model.get(key) for key in keys)
