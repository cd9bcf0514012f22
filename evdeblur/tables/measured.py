"""Results files, and what decides which of them may be compared or averaged."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evdeblur.config import Config, validate
from evdeblur.data.datasets.counts import departures
from evdeblur.data.errors import UserError
from evdeblur.data.io.files import some
from evdeblur.evaluation.results import Results, on_training_data, read_results
from evdeblur.evaluation.storing import EARLIER, OTHER
from evdeblur.models import MODELS
from evdeblur.training.recipe import full_recipe


@dataclass(frozen=True, eq=False)
class Result:
    path: Path
    results: Results

    @property
    def name(self) -> str:
        if self.path.name != "results.json":
            return self.path.stem
        folder = self.path.absolute().parent
        folder = folder.parents[1] if folder.parent.name == OTHER else folder
        return folder.parent.name if re.fullmatch(r"seed-\d+", folder.name) else folder.name

    @property
    def method(self) -> str:
        """Its name, with the switches in which a built-in model departs from the paper's."""
        name = self.results["method"]
        if self.trained is None or name not in MODELS:
            return name
        model, usual = self.trained.model, Config(model={"name": name}).model
        changed = [
            f"{k}={str(model[k]).lower()}" for k in MODELS[name].switches if model[k] != usual[k]
        ]
        return f"{name} ({', '.join(changed)})" if changed else name

    @property
    def dataset(self) -> dict[str, Any]:
        return self.results["dataset"]

    @property
    def checkpoint(self) -> dict[str, Any]:
        return self.results.get("checkpoint") or {}

    @cached_property
    def trained(self) -> Config | None:
        """The config that the weights were made with; None for a method without weights."""
        return validate(self.checkpoint["config"], self.path) if self.checkpoint else None

    @property
    def departures(self) -> list[str]:
        """From the published test set."""
        return departures(self.dataset, self.results["frames"])

    @property
    def truth(self) -> str:
        """Equal only for results under one protocol against the same sharp frames."""
        older = {key: value for key, value in self.dataset.items() if key != "root"}
        return _key(self.results["protocol"], self.results["frames"], older.get("truth", older))

    @property
    def column(self) -> str:
        """... and from the same inputs."""
        return _key(self.truth, self.dataset["fingerprint"])

    @cached_property
    def variant(self) -> str:
        """Equal for weights of one config and one set of training data, tested in one way."""
        origin = self.checkpoint.get("origin")
        if self.trained is None or self.checkpoint["step"] is None:
            return str(self.path)
        past = [origin["data"], origin["init"]] if origin else self.trained.data.root
        chosen = "best" if Path(self.checkpoint["path"]).stem == "best" else self.checkpoint["step"]
        return _key(full_recipe(self.trained), past, chosen, self.results["options"])

    @cached_property
    def code(self) -> dict[str, list[str]]:
        """The hashes of evdeblur and of each of the user's files, in training and in the test."""
        hashes = defaultdict(set)
        trained = (self.checkpoint.get("origin") or {}).get("code", [])
        for code in filter(None, [*trained, self.results.get("code")]):
            hashes["evdeblur"].add(code["project"])
            for name, content in (
                item for part in code["sources"].values() for item in part.items()
            ):
                hashes[name].add(content)
        return {name: sorted(found) for name, found in hashes.items()}

    @property
    def sequences(self) -> dict[str, Any]:
        """Each one's `frames` and `metrics`."""
        return self.results.get("sequences", {})

    def value(self, column: str, size: Sequence[int] | None = None) -> float | None:
        """FLOPs are for frames of `size`, or else for those that were tested."""
        if column == "time":
            return 1e3 * self.results.get("seconds_per_frame", 0) or None
        if column not in ("parameters", "flops"):
            return self.results["metrics"].get(column)
        if (count := self.results.get(column)) is None or column == "parameters":
            return count and count / 1e6
        height, width = self.dataset["frame_size"]
        return count / 1e9 * (size[0] * size[1] / (height * width) if size else 1)

    def follows(self, config: Config) -> bool:
        return self.trained is None or full_recipe(self.trained) == full_recipe(config)

    def marks(self) -> list[str]:
        """What a reader of its figures must know."""
        options = self.results.get("options", {})
        imported = self.checkpoint and self.checkpoint["step"] is None
        marks = {
            "on training data": on_training_data(self.results),
            "imported weights": imported,
            "before the last step": self.checkpoint and not self.checkpoint["finished"],
            "self-ensemble": options.get("ensemble"),
            "tiled": options.get("tile"),
            str(options.get("precision")): options.get("precision", "float32") != "float32",
        }
        return [mark for mark, applies in marks.items() if applies]


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True)


def as_seeds(runs: Iterable[Result]) -> list[list[Result]]:
    """Groups that may be averaged: one variant, and no seed twice. Runs of one code join first."""

    def seeds(group: list[Result]) -> set[int | None]:
        return {run.trained.seed if run.trained else None for run in group}

    groups = [[run] for run in runs]
    for key in (lambda run: (run.variant, run.code), lambda run: run.variant):
        parts, groups = groups, []
        for part in parts:
            alike = (group for group in groups if key(group[0]) == key(part[0]))
            if group := next((g for g in alike if seeds(g).isdisjoint(seeds(part))), None):
                group += part
            else:
                groups.append(part)
    return groups


def marks_of(seeds: Sequence[Result]) -> list[str]:
    """What a reader of their mean must know."""
    marks = dict.fromkeys(mark for run in seeds for mark in run.marks())
    names = dict.fromkeys(name for run in seeds for name in run.code)
    edited = [n for n in names if any(run.code.get(n) != seeds[0].code.get(n) for run in seeds)]
    return [*marks, *[f"code differs in {some(edited, 3)}"] * bool(edited)]


def find_results(places: Iterable[Path]) -> list[Result]:
    """Results files with scores, and those in folders. The same test done twice counts once."""
    paths: list[Path] = []
    for place in places:
        if not place.exists():
            raise UserError(f"{place} does not exist.")
        found = sorted(place.rglob("results.json")) if place.is_dir() else [place]
        paths += [p for p in found if p == place or EARLIER not in p.relative_to(place).parts]
    runs: dict[str, Result] = {}
    for run in (Result(path, read_results(path)) for path in paths):
        what = [run.results.get(key) for key in ("method", "options", "metrics")]
        if run.results["metrics"]:
            runs.setdefault(_key(run.column, run.checkpoint.get("sha256"), what), run)
    return list(runs.values())
