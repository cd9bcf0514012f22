"""One results file, and what decides with which others it may be compared or averaged."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

from evdeblur.config import Config, validate
from evdeblur.config.loading import differences
from evdeblur.data.datasets.counts import departures
from evdeblur.data.errors import UserError
from evdeblur.evaluation.protocols import GREY
from evdeblur.evaluation.results import on_training_data
from evdeblur.models import MODELS
from evdeblur.models.checkpoints import changes_to_weights
from evdeblur.runs.identity import full_recipe
from evdeblur.runs.migrations import knows_still_frames
from evdeblur.runs.results_file import Results, read_results
from evdeblur.runs.results_folder import EARLIER, OTHER
from evdeblur.runs.staleness import changes_since


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one test wrote."""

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
        """Its name, with what makes it another model than its paper's."""
        name = self.results["method"]
        if self.trained is None:
            return name
        model = self.trained.model
        marks = _changed_switches(model)
        for replacement in model.get("replace", ()):
            marks.append(f"{replacement['match']}={replacement['name']}")
        return marked(name, marks)

    @property
    def is_imported(self) -> bool:
        """Whether it tested weights that were trained elsewhere."""
        return bool(self.checkpoint) and self.checkpoint["step"] is None

    @property
    def is_grey(self) -> bool:
        return self.results["protocol"]["name"].endswith(GREY)

    def as_if_in_colour(self) -> "Measurement":
        """For finding the columns in which grey scores stand beside those in colour."""
        protocol = self.results["protocol"]
        renamed = protocol | {"name": protocol["name"].removesuffix(GREY)}
        return Measurement(self.path, self.results | {"protocol": renamed})

    @property
    def dataset(self) -> dict[str, Any]:
        return self.results["dataset"]

    @property
    def is_degraded(self) -> bool:
        return bool(self.dataset.get("degrade"))

    @property
    def knows_inputs(self) -> bool:
        """Images that were scored against a plain folder of sharp frames do not."""
        return bool(self.dataset["fingerprint"])

    @property
    def checkpoint(self) -> dict[str, Any]:
        return self.results.get("checkpoint") or {}

    @cached_property
    def trained(self) -> Config | None:
        """The config that the weights were made with; None for a method without weights."""
        return validate(self.checkpoint["config"], self.path) if self.checkpoint else None

    @property
    def seed(self) -> int | None:
        return self.trained.seed if self.trained else None

    def departures(self, protocol: str) -> list[str]:
        """From the published test set under this protocol."""
        reasons = departures(self.dataset, self.results["frames"])
        if self.results["protocol"]["name"] != protocol:
            reasons.append(f"the quoted protocol is {protocol}")
        return reasons

    @property
    def truth_key(self) -> str:
        """Equal only for results under one protocol against the same sharp frames."""
        if "truth" in self.dataset:
            truth = self.dataset["truth"]
        else:  # in older results, the whole description of the data stands for it
            truth = {key: value for key, value in self.dataset.items() if key != "root"}
        return _key(self.results["protocol"], self.results["frames"], truth)

    @property
    def benchmark_key(self) -> str:
        """Equal only if `truth_key` is, and the inputs were the same too."""
        return _key(self.truth_key, self.dataset["fingerprint"])

    @cached_property
    def variant(self) -> str:
        """Equal for weights of one config and one set of training data, tested in one way."""
        if self.trained is None or self.is_imported:
            return str(self.path)
        origin = self.checkpoint.get("origin")
        learned_from = [origin["data"], origin["init"]] if origin else self.trained.data.root
        is_best = Path(self.checkpoint["path"]).stem == "best"
        step = "best" if is_best else self.checkpoint["step"]
        recipe = full_recipe(self.trained)
        return _key(recipe, learned_from, step, self.results["options"], self.other_limit)

    @property
    def other_limit(self) -> str | None:
        """A mark, if the test ran with another `events.limit` than the weights learned with."""
        if self.trained is None or self.results["format_version"] < 3:  # which ran with theirs
            return None
        limit = self.results["config"]["events"].get("limit")
        if limit == self.trained.events.get("limit"):
            return None
        return f"events.limit={limit}"

    @cached_property
    def code(self) -> dict[str, set[str]]:
        """The hashes of each file that counted, in training and in the test."""
        hashes = defaultdict(set)
        origin = self.checkpoint.get("origin") or {}
        for code in [*origin.get("code", []), self.results.get("code")]:
            if not code:
                continue
            ours = code.get("files", {"evdeblur": code["project"]})
            for files in (ours, *code["sources"].values()):
                for name, content in files.items():
                    hashes[name].add(content)
        return hashes

    @cached_property
    def staleness(self) -> list[str]:
        """A mark for the weights and one for the score, if their code is not today's."""
        marks = []
        if self.checkpoint:
            path = Path(self.checkpoint["path"])
            origin = self.checkpoint.get("origin")
            marks += changes_to_weights(path, self.checkpoint["step"], origin).marks("weights")
        return marks + changes_since(self.results.get("code")).marks("score")

    @property
    def sequences(self) -> dict[str, Any]:
        """Each one's `frames` and `metrics`."""
        return self.results.get("sequences", {})

    def values(self, size: Sequence[int] | None = None) -> dict[str, float]:
        """By column. FLOPs are for frames of `size`, or else for those that were tested."""
        values = dict(self.results["metrics"])
        if self.results.get("seconds_per_frame"):
            values["time"] = 1e3 * self.results["seconds_per_frame"]
        if self.results.get("parameters") is not None:
            values["parameters"] = self.results["parameters"] / 1e6
        if self.results.get("flops") is not None and self.has_flops_for(size):
            tested = self.dataset.get("frame_size", ())
            scale = prod(size or tested) / prod(tested)
            values["flops"] = self.results["flops"] / 1e9 * scale
        return values

    @property
    def cost(self) -> dict[str, Any]:
        """The basis of its FLOPs and time. It is empty in older results."""
        return self.results.get("cost", {})

    def has_flops_for(self, size: Sequence[int] | None) -> bool:
        as_tested = size is None or list(size) == list(self.dataset["frame_size"])
        return as_tested or self.cost.get("proportional", True)

    def distance_from(self, config: Config) -> int:
        """How many settings of this config's recipe it lacks. Weights omit the precision."""
        if self.trained is None:
            return 0
        trained = self.trained.model_copy(update={"precision": config.precision})
        distance = len(differences(full_recipe(trained), full_recipe(config)))
        if bool(trained.train.init) != bool(config.train.init):
            distance += 1  # which is further than starting from another file
        return distance

    def run_otherwise_than(self, config: Config) -> list[str]:
        """The keys of a built-in model that its weights leave open, and that `config` has not."""
        spec = MODELS.get(config.model["name"])
        if (
            spec is None
            or self.trained is None
            or self.trained.model["name"] != config.model["name"]
        ):
            return []
        model = self.trained.model
        return [key for key in spec.adaptable if model[key] != config.model[key]]

    def marks(self) -> list[str]:
        """What a reader of its figures must know."""
        options = self.results.get("options", {})
        marks = []
        if on_training_data(self.results):
            marks.append("on training data")
        if not knows_still_frames(self.results):
            marks.append("may count still frames")
        if self.is_imported:
            marks.append("imported weights")
        if self.checkpoint and not self.checkpoint["finished"]:
            marks.append("before the last step")
        if options.get("ensemble"):
            marks.append("self-ensemble")
        if options.get("tile"):
            marks.append("tiled")
        if options.get("precision", "float32") != "float32":
            marks.append(str(options["precision"]))
        if self.other_limit:
            marks.append(self.other_limit)
        return marks + self.staleness


def _changed_switches(model: dict[str, Any]) -> list[str]:
    spec = MODELS.get(model["name"])
    if spec is None:
        return []
    usual = Config(model={"name": model["name"]}).model
    changed = []
    for switch in spec.switches:
        if switch == spec.named_by:
            changed.append(model[switch])
        elif model[switch] != usual[switch]:
            changed.append(f"{switch}={model[switch]}".lower())
    return changed


def marked(name: str, marks: Iterable[str]) -> str:
    text = ", ".join(dict.fromkeys(marks))
    return f"{name} ({text})" if text else name


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True)


def read_measurements(place: Path) -> list[Measurement]:
    """A results file, or those in a folder, if they have scores."""
    if not place.exists():
        raise UserError(f"{place} does not exist.")
    paths = sorted(place.rglob("results.json")) if place.is_dir() else [place]
    measurements = []
    for path in paths:
        if EARLIER in path.relative_to(place).parts:
            continue
        results = read_results(path)
        if results["metrics"]:
            measurements.append(Measurement(path, results))
    return measurements


def distinct(measurements: Iterable[Measurement]) -> list[Measurement]:
    """The same test done twice counts once, and by today's code if it was ever done with that."""
    kept: dict[str, Measurement] = {}
    for measurement in measurements:
        outcome = [measurement.results.get(key) for key in ("method", "options", "metrics")]
        key = _key(measurement.benchmark_key, measurement.checkpoint.get("sha256"), outcome)
        if key not in kept or len(measurement.staleness) < len(kept[key].staleness):
            kept[key] = measurement
    return list(kept.values())
