"""Which results belong to which row of a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from evdeblur.config.loading import parse_overrides
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.data.settings import flatten
from evdeblur.models import MODELS

from .measured import Result, distinct, results_in
from .spec import COSTS, Part, Row, TableSpec

Members = list[tuple[Row, list[Result]]]


def place_results(spec: TableSpec, places: Iterable[Path]) -> list[Members]:
    """For each section, its rows with their results. `places` serve rows that name none."""
    wanted = spec.others or any(r.config and not r.results for p in spec.sections for r in p.rows)
    scores = set(spec.columns) - set(COSTS) or set(spec.columns)
    homes = defaultdict(list)
    for run in distinct(run for place in places if wanted for run in results_in(place)):
        if scores & run.values().keys():
            homes[_home(run.dataset["name"], spec.sections)].append(run)
    return [_members(part, homes[k], spec) for k, part in enumerate(spec.sections)]


def _home(dataset: str, parts: Sequence[Part]) -> int | None:
    """The section for results on this dataset. Those on the user's own data go to the first."""
    for k, part in enumerate(parts):
        configured = [row.settings.data.name for row in part.rows if row.settings]
        if dataset in ([part.dataset] if part.dataset else configured):
            return k
    return None if dataset in PUBLISHED_COUNTS else 0


def _members(part: Part, runs: list[Result], spec: TableSpec) -> Members:
    members = [(row, _named(row, part)) for row in part.rows]
    named = {run.path.resolve() for _, group in members for run in group}
    # Once there are results on the table's own data, trials only clutter it.
    runs = [run for run in runs if run.dataset["name"] == part.dataset] or runs
    others = defaultdict(list)
    for run in (r for r in runs if r.path.resolve() not in named):
        fits = [
            ((run.follows(row.settings), len(row.overrides)), group)
            for row, group in members
            if row.settings and not row.results and is_row(run, row)
        ]
        if fits:
            max(fits, key=lambda fit: fit[0])[1].append(run)
        elif spec.others and not run.dataset.get("degrade"):
            others[run.method].append(run)
    return members + [(Row(label=m, results=(str(g[0].path),)), g) for m, g in others.items()]


def _of_one_method(place: Path) -> list[Result]:
    """A test's own folder stands for what was tested there, not for baselines tested below it."""
    found = results_in(place)
    methods = {run.results["method"] for run in found if run.folder == place.absolute()}
    return [run for run in found if run.results["method"] in methods] or found


def _named(row: Row, part: Part) -> list[Result]:
    found = distinct(run for place in row.results for run in _of_one_method(Path(place)))
    if part.dataset in PUBLISHED_COUNTS:
        elsewhere = PUBLISHED_COUNTS.keys() - {part.dataset}
        found = [run for run in found if run.dataset["name"] not in elsewhere]
    if row.results and not found:
        raise UserError(
            f"The row {row.label} names {', '.join(row.results)}, which holds no results.json "
            f"with scores{f' on {part.dataset}' * bool(part.dataset)}. Run test.py first."
        )
    return found


def is_row(run: Result, row: Row) -> bool:
    """Whether the run has the row's model, with its switches and overrides."""
    if (config := row.settings) is None or "config" not in run.results:  # as for images
        return False
    if run.dataset.get("degrade", {}) != config.data.degrade.condition():
        return False
    tested, wanted = flatten(run.results["config"]), flatten(config.model_dump(mode="json"))
    trained = flatten(run.checkpoint.get("config", {}))
    for key in flatten(parse_overrides(row.overrides)):
        side = trained if key.partition(".")[0] in ("train", "loss") and trained else tested
        if side.get(key) != wanted.get(key):
            return False
    if row.method or run.trained is None:
        return run.results["method"] == row.method
    model, name = run.trained.model, config.model["name"]
    keys = ["name", *MODELS[name].switches] if name in MODELS else [*model, *config.model]
    return all(model.get(key) == config.model.get(key) for key in keys)
