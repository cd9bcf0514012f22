"""Results files, and what decides which of them may be compared or averaged."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from evdeblur.config import Config, validate
from evdeblur.data.datasets.counts import departures
from evdeblur.data.errors import UserError, some
from evdeblur.evaluation.results import Results, knows_still_frames, on_training_data, read_results
from evdeblur.evaluation.scores import in_common
from evdeblur.evaluation.storing import EARLIER, OTHER
from evdeblur.models import MODELS
from evdeblur.models.checkpoints import changes_to_weights
from evdeblur.models.origin import changes_since
from evdeblur.training.recipe import full_recipe


@dataclass(frozen=True, eq=False)
class Result:
    path: Path
    results: Results

    @property
    def folder(self) -> Path:
        """Where the test wrote it."""
        folder = self.path.absolute().parent
        return folder.parents[1] if folder.parent.name == OTHER else folder

    @property
    def name(self) -> str:
        if self.path.name != "results.json":
            return self.path.stem
        is_seed = re.fullmatch(r"seed-\d+", self.folder.name)
        return self.folder.parent.name if is_seed else self.folder.name

    @property
    def method(self) -> str:
        """Its name, with the switches in which a built-in model departs from the paper's."""
        name = self.results["method"]
        if self.trained is None or name not in MODELS:
            return name
        model, usual = self.trained.model, Config(model={"name": name}).model
        changed = [f"{k}={model[k]}".lower() for k in MODELS[name].switches if model[k] != usual[k]]
        return marked(name, changed)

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

    def departures(self, protocol: str) -> list[str]:
        """From the published test set under this protocol."""
        reasons, ours = departures(self.dataset, self.results["frames"]), self.results["protocol"]
        return reasons + [f"the quoted protocol is {protocol}"] * (ours["name"] != protocol)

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
        tested = self.results["options"], self.other_limit
        return _key(full_recipe(self.trained), past, chosen, tested)

    @property
    def other_limit(self) -> list[str]:
        """A mark, if the test ran with another `events.limit` than the weights learned with."""
        if self.trained is None or self.results["format_version"] < 3:  # which ran with theirs
            return []
        limit = self.results["config"]["events"].get("limit")
        return [] if limit == self.trained.events.get("limit") else [f"events.limit={limit}"]

    @cached_property
    def code(self) -> dict[str, set[str]]:
        """The hashes of each file that counted, in training and in the test."""
        hashes = defaultdict(set)
        trained = (self.checkpoint.get("origin") or {}).get("code", [])
        for code in filter(None, [*trained, self.results.get("code")]):
            ours = code.get("files", {"evdeblur": code["project"]})
            for files in (ours, *code["sources"].values()):
                for name, content in files.items():
                    hashes[name].add(content)
        return hashes

    @cached_property
    def staleness(self) -> list[str]:
        """A mark for the weights and one for the score, if their code is not today's."""
        marks = []
        if weights := self.checkpoint:
            path, step, origin = Path(weights["path"]), weights["step"], weights.get("origin")
            marks += changes_to_weights(path, step, origin).marks("weights")
        return marks + changes_since(self.results.get("code")).marks("score")

    @property
    def sequences(self) -> dict[str, Any]:
        """Each one's `frames` and `metrics`."""
        return self.results.get("sequences", {})

    def values(self, size: Sequence[int] | None = None) -> dict[str, float]:
        """By column. FLOPs are for frames of `size`, or else for those that were tested."""
        values, tested = dict(self.results["metrics"]), self.dataset.get("frame_size", ())
        if seconds := self.results.get("seconds_per_frame"):
            values["time"] = 1e3 * seconds
        if (count := self.results.get("parameters")) is not None:
            values["parameters"] = count / 1e6
        if (count := self.results.get("flops")) is not None and self.has_flops_for(size):
            values["flops"] = count / 1e9 * (prod(size or tested) / prod(tested))
        return values

    @property
    def cost(self) -> dict[str, Any]:
        """The basis of its FLOPs and time. It is empty in older results."""
        return self.results.get("cost", {})

    def has_flops_for(self, size: Sequence[int] | None) -> bool:
        as_tested = size is None or list(size) == list(self.dataset["frame_size"])
        return as_tested or self.cost.get("proportional", True)

    def follows(self, config: Config) -> bool:
        return self.trained is None or full_recipe(self.trained) == full_recipe(config)

    def marks(self) -> list[str]:
        """What a reader of its figures must know."""
        options = self.results.get("options", {})
        marks = {
            "on training data": on_training_data(self.results),
            "may count still frames": not knows_still_frames(self.results),
            "imported weights": self.checkpoint and self.checkpoint["step"] is None,
            "before the last step": self.checkpoint and not self.checkpoint["finished"],
            "self-ensemble": options.get("ensemble"),
            "tiled": options.get("tile"),
            str(options.get("precision")): options.get("precision", "float32") != "float32",
        }
        found = [mark for mark, applies in marks.items() if applies]
        return found + self.other_limit + self.staleness


class Figure(NamedTuple):
    mean: float
    spread: float | None = None  # the sample standard deviation over seeds
    competes: bool = True  # for the best figure
    difference: float | None = None  # from the quoted figure, if both are of the same benchmark


def average(
    seeds: Sequence[Result], values: Callable[[Result], Mapping[str, float]]
) -> dict[str, Figure]:
    """Those of a run's values that all of the seeds have."""
    fair = not any(on_training_data(run.results) for run in seeds)
    return {
        name: Figure(fmean(each), stdev(each) if len(each) > 1 else None, fair)
        for name, each in in_common([values(run) for run in seeds]).items()
    }


def marked(name: str, marks: Iterable[str]) -> str:
    return f"{name} ({text})" if (text := ", ".join(dict.fromkeys(marks))) else name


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


def results_in(place: Path) -> list[Result]:
    """A results file, or those in a folder, if they have scores."""
    if not place.exists():
        raise UserError(f"{place} does not exist.")
    found = sorted(place.rglob("results.json")) if place.is_dir() else [place]
    paths = [path for path in found if EARLIER not in path.relative_to(place).parts]
    return [Result(path, results) for path in paths if (results := read_results(path))["metrics"]]


def distinct(runs: Iterable[Result]) -> list[Result]:
    """The same test done twice counts once, and by today's code if it was ever done with that."""
    found: dict[str, Result] = {}
    for run in runs:
        what = [run.results.get(key) for key in ("method", "options", "metrics")]
        key = _key(run.column, run.checkpoint.get("sha256"), what)
        if key not in found or len(run.staleness) < len(found[key].staleness):
            found[key] = run
    return list(found.values())
