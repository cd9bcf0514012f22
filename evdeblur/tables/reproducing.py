"""The commands that train and test each of our rows of a table."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from evdeblur.config import Config, load_config
from evdeblur.config.loading import SHIPPED, default_output, find_config
from evdeblur.data.datasets.catalog import load_split
from evdeblur.data.datasets.identity import describe_dataset, fingerprint
from evdeblur.data.errors import UserError
from evdeblur.data.io.outputs import files_in
from evdeblur.evaluation.results import read_results
from evdeblur.models import MODELS
from evdeblur.models.checkpoints import read_checkpoint
from evdeblur.models.origin import code_of, own_sources
from evdeblur.training.recipe import full_recipe
from evdeblur.training.run_folder import RunFolder

from .spec import Row

_TOY = [
    "data.name=simulated", "data.root=null", "data.simulated.val_scenes=0",
    "data.simulated.test_scenes=2",
    "data.simulated.test_size=[64,96]", "train.steps=60", "train.batch=2", "train.optimizer=muon",
    "train.lr=4e-3", "train.schedule=linear", "train.warmup=5",
]  # fmt: skip


def toy_overrides(config: Config) -> list[str]:
    """What makes a config train in seconds, on the embedded data."""
    spec = MODELS.get(config.model["name"])
    return [*_TOY, *(spec.toy if spec else ())]


@dataclass(frozen=True)
class Job:
    """One row with one seed."""

    row: Row
    output: Path
    overrides: tuple[str, ...]

    def commands(self) -> list[list[str]]:
        """Arguments for `evdeblur`, to be run in order."""
        common = ["--config", str(self.row.config), *self.overrides]
        if self.row.method:
            return [["test", "--method", self.row.method, *common]]
        test = ["test", "--checkpoint", str(self._weights), *common]
        if self.row.weights is None:
            return [["train", *common], test]
        if not Path(self.row.weights).is_dir() or self._weights.exists():
            return [test]
        limit = f"--max-disparity={self.settings().model.get('max_disparity')}"
        return [["import-stednet", self.row.weights, limit, "-o", str(self._weights)], test]

    def settings(self) -> Config:
        return load_config(str(self.row.config), self.overrides)

    def is_finished(self) -> bool:
        """Whether the results are of the finished training, these settings and today's data."""
        path, wanted = self.output / "results.json", self.settings()
        if not path.exists():
            return False
        results = read_results(path)
        done = load_config(results["config"])
        if self.row.weights:  # a few model keys follow the weights
            done = done.model_copy(update={"model": wanted.model})
        if (full_recipe(done), done.test) != (full_recipe(wanted), wanted.test):
            return False
        if self.row.method:
            return results["method"] == self.row.method and is_current(path, wanted)
        tested = results.get("checkpoint", {})
        return (
            tested.get("finished", False)
            and (self._weights.exists() or self.row.weights is not None)
            and is_current(path, wanted)
            and tested["sha256"] == read_checkpoint(self._weights, wanted).sha256()
        )

    def refuse_stretching(self) -> None:
        """A rate that decays over the run makes a lengthened run differ from a fresh one."""
        if not (self.row.trains and RunFolder(self.output).newest.exists()):
            return
        before, now = load_config(self.output / "config.yaml").train, self.settings().train
        lengths = [f"{t.steps} steps" if t.steps else f"{t.epochs} epochs" for t in (before, now)]
        if now.decays_over_the_run and lengths[0] != lengths[1]:
            raise UserError(
                f"{self.output} holds a run of {lengths[0]}, but {lengths[1]} are asked for. With "
                f"a {now.schedule} schedule, going on from it would not give a fresh run's score. "
                "Move it away, or give another --output."
            )

    @property
    def _weights(self) -> Path:
        if self.row.weights is None:
            return self.output / "last.safetensors"
        given = Path(self.row.weights)
        if not given.is_dir():
            return given
        content = b"".join(file.read_bytes() for file in sorted(given.glob("*.pth")))
        return self.output / f"imported-{_short(content)}.safetensors"


def is_current(path: Path, config: Config | None = None) -> bool:
    """Whether the data and the user's code are as they were for these results."""
    results = read_results(path)
    config = config or load_config(results["config"])
    data, split, made = config.data, config.test.split, path.stat().st_mtime
    if results.get("code", {}).get("sources") != code_of(own_sources(config, False))["sources"]:
        return False
    # A large dataset's fingerprint is of a sample, so a file's age counts too.
    if data.name != "simulated" and any(made < f.stat().st_mtime for f in files_in(data.folder)):
        return False
    try:
        recordings = data.degrade.for_test(load_split(data, split, required=True))
        tested = describe_dataset(data, split, recordings)["fingerprint"]
        weights = results.get("checkpoint", {})
        own_run = weights and Path(weights["path"]).parent.resolve() == path.parent.resolve()
        learned = weights["origin"]["data"] if own_run and weights.get("origin") else []
        if learned and learned[-1] != fingerprint(load_split(data, "train", True), data, "train"):
            return False
    except UserError:  # the job will say why
        return False
    return bool(tested == results["dataset"]["fingerprint"])


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:6]


def jobs_for(row: Row, root: Path, seeds: int, toy: bool, overrides: list[str]) -> list[Job]:
    """Tables that share a row share its run, so it is trained once."""
    if row.config is None or row.settings is None:
        return []
    file = find_config(row.config).resolve()
    name = default_output(file).removeprefix("runs/")
    nested = not file.is_relative_to(SHIPPED) and file.parent != Path.cwd().resolve()
    if apart := [*row.overrides, *[file.parent.name] * nested]:
        name += f"-{_short(' '.join(apart).encode())}"
    shrink = toy_overrides(row.settings) if toy else []
    if row.weights:
        tested = "data.name", "data.root", "data.simulated.test", "test."
        shrink = [key for key in shrink if key.startswith(tested)]
    idle = ("test.edi_threshold",) * (row.method != "edi") + ("train.", "loss.") * (not row.trains)
    idle += ("events.", "test.tile", "test.ensemble") * bool(row.method)
    settings = [s for s in (*row.overrides, *shrink, *overrides) if not s.startswith(idle)]
    if not row.trains:
        output = root / name / (row.method or f"weights-{Path(str(row.weights)).stem}")
        return [Job(row, output, (*settings, f"output={output}"))]
    folders = {seed: root / name / f"seed-{seed}" for seed in range(seeds)}
    return [Job(row, f, (*settings, f"seed={seed}", f"output={f}")) for seed, f in folders.items()]
