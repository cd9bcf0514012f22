"""A folder that `reproduce` trains in, or finds a run in."""

from dataclasses import dataclass
from pathlib import Path

from evdeblur.config import Config, load_config
from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.errors import UserError
from evdeblur.data.io.locks import locked
from evdeblur.models.checkpoints import Checkpoint, following_weights, read_checkpoint
from evdeblur.runs.identity import is_same_training
from evdeblur.runs.overwriting import next_numbered_folder
from evdeblur.runs.results_folder import EARLIER
from evdeblur.runs.run_folder import RunFolder
from evdeblur.runs.staleness import Changes, learned_from


@dataclass(frozen=True)
class RowRun:
    folder: Path

    @property
    def weights_file(self) -> Path:
        return self.folder / "last.safetensors"

    @property
    def is_a_seed(self) -> bool:
        """Whether `reproduce` made it."""
        return self.folder.name.startswith("seed-")

    def is_midway(self) -> bool:
        weights = self._weights()
        return weights is not None and weights.step != weights.steps

    def follows(self, config: Config) -> bool:
        """Whether it has this recipe, length and seed, and learned from today's training data."""
        weights = self._weights()
        if weights is None:
            return False
        if config.train.init:
            config = following_weights(weights.config.model, config)
        try:
            precision = load_config(self.folder / "config.yaml").precision  # weights omit it
        except UserError:  # training will say why
            return False
        trained = weights.config.model_copy(update={"precision": precision})
        if not is_same_training(trained, config):
            return False
        return self.learned_from(config.data)

    def learned_from(self, data: DataSettings) -> bool:
        """Whether this data's training split is what it was, as far as the weights tell."""
        weights = self._weights()
        if weights is None or not weights.origin:
            return True
        return learned_from(weights.origin, data)

    def has_finished(self, config: Config) -> bool:
        weights = self._weights()
        return weights is not None and weights.step == weights.steps and self.follows(config)

    def code_changes(self) -> Changes:
        weights = self._weights()
        return weights.code_changes() if weights else Changes()

    def refuse_stretching(self, config: Config) -> None:
        """A rate that decays over the run makes a lengthened run differ from a fresh one."""
        if not RunFolder(self.folder).newest.exists():
            return
        before = _length_of(load_config(self.folder / "config.yaml"))
        wanted = _length_of(config)
        if config.train.decays_over_the_run and before != wanted:
            raise UserError(
                f"{self.folder} holds a run of {before}, but {wanted} are asked for. With "
                f"a {config.train.schedule} schedule, going on from it would not give a fresh "
                "run's score. Move it away, or give another --output."
            )

    def set_aside(self, root: Path) -> Path:
        """Move the folder to where tables pass over it, and return that place."""
        with locked(self.folder):  # which refuses a run that is being trained
            place = next_numbered_folder(root / EARLIER) / self.folder.relative_to(root)
        place.parent.mkdir(parents=True)
        return self.folder.replace(place)

    def _weights(self) -> Checkpoint | None:
        try:
            return read_checkpoint(self.weights_file)
        except UserError:  # there are none yet, or training will say what is wrong with them
            return None


def _length_of(config: Config) -> str:
    if config.train.steps:
        return f"{config.train.steps} steps"
    return f"{config.train.epochs} epochs"


def choose_run(own: RowRun, by_train: RowRun, config: Config, retrain: bool) -> RowRun:
    """The run that `train` made stands for a job's own, unless that one is as good."""
    if not by_train.follows(config):
        return own
    has_begun = own.follows(config)
    if by_train.code_changes().edited:
        return own if retrain or has_begun else by_train
    if not has_begun or own.code_changes().edited:
        return by_train
    if by_train.has_finished(config) and not own.has_finished(config):
        return by_train
    return own
