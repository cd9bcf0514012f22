"""The commands that train and test each of our rows of a table."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evdeblur.config import Config, load_config
from evdeblur.config.loading import SHIPPED, default_output, find_config
from evdeblur.data.errors import UserError
from evdeblur.data.scopes import (
    NETWORK_ONLY,
    TEST,
    TEST_SPLIT,
    TRAINING_ONLY,
    Scope,
    Tag,
    splits_that_read,
    tags_of,
)
from evdeblur.evaluation.configuring import settings_that_ran
from evdeblur.models import MODELS
from evdeblur.models.checkpoints import Checkpoint, read_checkpoint, weights_path
from evdeblur.runs.identity import is_same_test
from evdeblur.runs.results_file import Results, read_results
from evdeblur.runs.staleness import changes_since, was_tested_on

from .row_runs import RowRun, choose_run
from .spec import Row

_RELEASED = "released"  # starts the name of a test's folder, for a row that needs weights
_EMBEDDED_DATA = ["data.name=simulated", "data.root=null"]
_TOY = [
    *_EMBEDDED_DATA,
    "data.simulated.val_scenes=0",
    "data.simulated.test_scenes=2",
    "data.simulated.test_size=[64,96]",
    "train.steps=60",
    "train.batch=2",
    "train.optimizer=muon",
    "train.lr=4e-3",
    "train.schedule=linear",
    "train.warmup=5",
]


def toy_overrides(config: Config) -> list[str]:
    """What makes a config train in seconds, on the embedded data."""
    spec = MODELS.get(config.model["name"])
    if spec is None:
        return list(_TOY)
    return [*_TOY, *spec.toy]


@dataclass(frozen=True)
class RowJob:
    """The training and the test of one row of a table, with one seed."""

    row: Row
    output: Path  # of the test
    overrides: tuple[str, ...]
    run: RowRun | None = None  # for a row that trains

    def commands(self) -> list[list[str]]:
        """Arguments for `evdeblur`, to be run in order."""
        config = ["--config", str(self.row.config)]
        tested = _without(self.overrides, TRAINING_ONLY)
        common = [*config, *tested, f"output={self.output}"]
        if self.row.method:
            return [["test", "--method", self.row.method, *common]]
        test = ["test", "--checkpoint", self._weights, *common]
        if self.run and not self.run.has_finished(self.settings()):
            train = ["train", *config, *self.overrides, f"output={self.run.folder}"]
            return [train, test]
        if self._to_import and not Path(self._weights).exists():
            limit = f"--max-disparity={self.settings().model.get('max_disparity')}"
            convert = ["import-stednet", str(self._to_import), limit, "-o", self._weights]
            return [convert, test]
        return [test]

    def settings(self) -> Config:
        return load_config(str(self.row.config), [*self.overrides, f"output={self.output}"])

    @property
    def results_file(self) -> Path:
        return self.output / "results.json"

    def is_finished(self) -> bool:
        """Whether nothing is left to run: the results are of the finished training, these settings
        and today's data and code. The weights may still have been trained with other code."""
        results = self._results()
        wanted = self.settings()
        if results is None or changes_since(results.get("code")):
            return False
        if self.run and not self.run.has_finished(wanted):
            return False
        subject = self.row.method or read_checkpoint(self._weights, wanted)
        if isinstance(subject, Checkpoint):
            try:
                wanted = subject.config_from(str(self.row.config), self.overrides)
            except UserError:  # the job will say why
                return False
        done = load_config(results["config"])
        due = load_config(settings_that_ran(wanted, subject))
        if not is_same_test(done, due):
            return False
        return was_tested_on(wanted, results, self.results_file)

    def starts_from(self, other: "RowJob") -> bool:
        """Whether it fine-tunes the run of that job."""
        start = self._start
        if start is None or other.run is None:
            return False
        return start.folder.resolve() == other.run.folder.resolve()

    def why_it_must_wait(self) -> str | None:
        """The weights of a row's run are there long before that run ends."""
        start = self._start
        if start is None or not start.is_a_seed or not start.is_midway():
            return None
        return f"{self.output} starts from {start.folder}, whose training has not finished."

    @property
    def _start(self) -> RowRun | None:
        """The run whose weights it has yet to start from."""
        init = self.settings().train.init
        if not init or self.run is None or self.run.weights_file.exists():
            return None
        return RowRun(weights_path(init).parent)

    def has_results_to_show(self) -> bool:
        """Whether an earlier command left results, under any settings, on today's data."""
        results = self._results()
        if results is None:
            return False
        config = load_config(results["config"])
        if self.run and not self.run.learned_from(config.data):
            return False
        return was_tested_on(config, results, self.results_file)

    def _results(self) -> Results | None:
        """Those in the output, if they are a test's of this baseline or of these very weights."""
        if not self.results_file.exists():
            return None
        results = read_results(self.results_file)
        if self.row.method:
            is_ours = results["method"] == self.row.method and "config" in results
        elif weights_path(self._weights).is_file():
            weights = read_checkpoint(self._weights, self.settings())
            is_ours = results.get("checkpoint", {}).get("sha256") == weights.sha256()
        else:
            is_ours = False
        return results if is_ours else None

    @property
    def _to_import(self) -> Path | None:
        """The folder of the St-EDNet authors' files, if the row names one."""
        if not self.row.weights or "max_disparity" not in self.settings().model:
            return None
        given = weights_path(self.row.weights)
        return given if given.is_dir() else None

    @property
    def _weights(self) -> str:
        """As `--checkpoint` takes them."""
        if self.run:
            return str(self.run.weights_file)
        if not self._to_import:
            return str(self.row.weights)
        content = b"".join(file.read_bytes() for file in sorted(self._to_import.glob("*.pth")))
        return str(self.output / f"imported-{_short_hash(content)}.safetensors")


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:6]


def jobs_for(
    row: Row, root: Path, seeds: int, toy: bool, overrides: list[str], retrain: bool = False
) -> list[RowJob]:
    """Tables that share a row share its run, so it is trained once.

    With `retrain`, a stale run that `train` made is not taken up.
    """
    if row.config is None or row.settings is None or row.lacks_weights:
        return []
    folder = root / _name_of(row)
    settings = _overrides_for(row, root, toy, overrides)
    if row.method:
        return [RowJob(row, folder / row.method, settings)]
    if row.weights:
        kind = _RELEASED if row.needs_weights else "weights"
        return [RowJob(row, folder / f"{kind}-{Path(row.weights).stem}", settings)]
    by_train = _run_by_train(row.settings, root)
    jobs = []
    for seed in range(seeds):
        own = RowRun(folder / f"seed-{seed}")
        job = RowJob(row, own.folder, (*settings, f"seed={seed}"), own)
        if by_train and by_train.weights_file.exists():
            run = choose_run(own, by_train, job.settings(), retrain)
            # Rows that differ only in their test may share a run, but not its results.
            output = folder if run.folder == folder else own.folder
            job = replace(job, output=output, run=run)
        jobs.append(job)
    return jobs


def earlier_jobs(row: Row, root: Path, seeds: int, toy: bool, overrides: list[str]) -> list[RowJob]:
    """Those whose results still hold, of a row that a command with these overrides does not run.

    For a row that lacks weights, they have any that it was given.
    """
    rows = [row]
    if row.lacks_weights:
        for file in sorted((root / _name_of(row)).glob(f"{_RELEASED}-*/results.json")):
            weights = read_results(file).get("checkpoint", {}).get("path")
            rows.append(row.model_copy(update={"weights": weights}))

    def to_show(given: list[str]) -> list[RowJob]:
        jobs = [job for each in rows for job in jobs_for(each, root, seeds, toy, given)]
        return [job for job in jobs if job.has_results_to_show()]

    shown = to_show([override for override in overrides if override.startswith("data.root=")])
    if shown:
        return shown
    try:  # a run that `train` made is found only under the settings that it was trained with
        return to_show(overrides)
    except UserError:  # they do not suit this row
        return []


def _name_of(row: Row) -> str:
    file = find_config(str(row.config)).resolve()
    name = default_output(file).removeprefix("runs/")
    differences = list(row.overrides)
    if not file.is_relative_to(SHIPPED) and file.parent != Path.cwd().resolve():
        differences.append(file.parent.name)
    if not differences:
        return name
    return f"{name}-{_short_hash(' '.join(differences).encode())}"


def _run_by_train(config: Config, root: Path) -> RowRun | None:
    """Where `train` puts this config's run, with `root` in the place of runs/."""
    output = Path(config.output).expanduser()
    if output.is_relative_to("runs"):
        return RowRun(root / output.relative_to("runs"))
    return RowRun(output) if root == Path("runs") else None


def _toy_start(config: Config, root: Path) -> list[str]:
    """A row that starts from another row's run starts from that row's toy run."""
    init = Path(config.train.init or "")
    if init.is_relative_to("runs") and RowRun(init.parent).is_a_seed:
        return [f"train.init={root / init.relative_to('runs')}"]
    return []


def _overrides_for(row: Row, root: Path, toy: bool, given: list[str]) -> tuple[str, ...]:
    """Those that act on this row."""
    assert row.settings is not None
    shrink = []
    if toy:
        shrink = _toy_start(row.settings, root) + toy_overrides(row.settings)
    if row.needs_weights:
        shrink = [override for override in shrink if _shapes_the_test(override)]
    elif row.weights:
        shrink = [override for override in shrink if _shrinks_only_the_test(override)]
    unused = ["output=", "seed="]  # each job has its own
    if row.method != "edi":
        unused.append("test.edi_threshold=")
    overrides = [*row.all_overrides, *shrink, *given]
    overrides = [override for override in overrides if not override.startswith(tuple(unused))]
    if not row.trains:
        overrides = _without(overrides, TRAINING_ONLY)
    if row.method:
        overrides = _without(overrides, NETWORK_ONLY)
    return tuple(overrides)


def _shrinks_only_the_test(override: str) -> bool:
    """Weights that are given keep their model, and the kind of scene that they were made for."""
    tags = _tags_of_override(override)
    return override in _EMBEDDED_DATA or TEST in tags or TEST_SPLIT in tags


def _shapes_the_test(override: str) -> bool:
    """A rival's released weights keep their model, and meet the scenes of the other rows."""
    key, _, _ = override.partition("=")
    is_of_data = key.startswith("data.") and "test" in splits_that_read(Config, key)
    return is_of_data or TEST in tags_of(Config, key)


def _without(overrides: Iterable[str], tag: Tag) -> list[str]:
    return [override for override in overrides if tag not in _tags_of_override(override)]


def _tags_of_override(override: str) -> list[Scope | Tag]:
    key, _, _ = override.partition("=")
    return tags_of(Config, key)
