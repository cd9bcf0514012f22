"""Which results belong to which row of a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from evdeblur.config import Config
from evdeblur.config.loading import parse_overrides
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.data.errors import UserError
from evdeblur.data.settings import flatten
from evdeblur.models import MODELS

from .measured import Result, find_results
from .spec import COSTS, Part, Row, TableSpec

Members = list[tuple[Row, list[Result]]]


def place_results(spec: TableSpec, places: Iterable[Path]) -> list[Members]:
    """For each section, its rows with their results. `places` serve rows that name none."""
    wanted = spec.others or any(r.config and not r.results for p in spec.sections for r in p.rows)
    scores = [column for column in spec.columns if column not in COSTS] or spec.columns
    loose = [
        run
        for run in find_results(places if wanted else [])
        if any(run.value(column) is not None for column in scores)
    ]
    configs = [[row.settings() for row in part.rows] for part in spec.sections]
    homes = [_home(run, spec.sections, configs) for run in loose]
    return [
        _members(part, configs[k], [r for r, h in zip(loose, homes, strict=True) if h == k], spec)
        for k, part in enumerate(spec.sections)
    ]


def _home(run: Result, parts: Sequence[Part], configs: list[list[Config | None]]) -> int | None:
    """The section of a run. One on the user's data goes where its disparity range is used."""
    name = run.dataset["name"]
    for k, part in enumerate(parts):
        if name in ([part.dataset] if part.dataset else [c.data.name for c in configs[k] if c]):
            return k
    if name in PUBLISHED_COUNTS:
        return None
    limit = run.results.get("config", {}).get("model", {}).get("max_disparity")
    alike = (
        k
        for k, each in enumerate(configs)
        for c in each
        if c and c.model.get("max_disparity") == limit
    )
    return next(alike, 0)


def _members(
    part: Part, configs: list[Config | None], runs: list[Result], spec: TableSpec
) -> Members:
    members = [(row, _named(row, part)) for row in part.rows]
    named = {run.path.resolve() for _, group in members for run in group}
    if any(run.dataset["name"] == part.dataset for run in runs):  # trials then only clutter it
        runs = [run for run in runs if run.dataset["name"] == part.dataset]
    others = defaultdict(list)
    for run in (r for r in runs if r.path.resolve() not in named):
        fits = [
            ((run.follows(config), len(row.overrides)), group)
            for (row, group), config in zip(members, configs, strict=True)
            if config and not row.results and is_row(run, row, config)
        ]
        if fits:
            max(fits, key=lambda fit: fit[0])[1].append(run)
        elif spec.others and not run.dataset.get("degrade"):
            others[run.method].append(run)
    return members + [
        (Row(label=method, results=str(group[0].path)), group) for method, group in others.items()
    ]  # type: ignore[arg-type]


def _named(row: Row, part: Part) -> list[Result]:
    found = find_results(map(Path, row.results))
    if part.dataset in PUBLISHED_COUNTS:
        elsewhere = PUBLISHED_COUNTS.keys() - {part.dataset}
        found = [run for run in found if run.dataset["name"] not in elsewhere]
    if row.results and not found:
        raise UserError(
            f"The row {row.label} names {', '.join(row.results)}, which holds no results.json "
            f"with scores{f' on {part.dataset}' * bool(part.dataset)}. Run test.py first."
        )
    return found


def is_row(run: Result, row: Row, config: Config) -> bool:
    """Whether the run has the row's model, with its switches and overrides."""
    if "config" not in run.results:  # a folder of images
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
    keys = (
        ["name", *MODELS[name].switches] if name in MODELS else model.keys() | config.model.keys()
    )
    return all(model.get(key) == config.model.get(key) for key in keys)
