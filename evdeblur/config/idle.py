"""Keys on the command line that would have no effect. Accepting one would mislabel a result."""

from collections.abc import Callable, Iterable

from evdeblur.data.datasets.catalog import SECTIONS, takes
from evdeblur.data.errors import UserError
from evdeblur.data.settings import flatten

from .loading import parse_overrides
from .schema import Config

Why = Callable[[str], str | None]

_OF_TRAINING = (
    "seed", "train", "loss", "data.val_sequences", "data.simulated.size",
    "data.simulated.train_scenes",
)  # fmt: skip
_OF_THE_MACHINE = (
    "data.cache", "train.workers", "train.save_every", "train.log_every", "train.timeout",
)  # fmt: skip


def _under(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _refuse(overrides: Iterable[str], *rules: Why) -> None:
    for key in flatten(parse_overrides(overrides)):
        if why := next(filter(None, (rule(key) for rule in rules)), None):
            raise UserError(f"{key} would have no effect: {why}.")


def _of_data(key: str, config: Config) -> str | None:
    data = config.data
    for section in SECTIONS:
        if _under(key, f"data.{section}") and not takes(data.name, section):
            hint = ". To worsen any dataset's events, use data.degrade" * (section == "simulated")
            return f"data.name={data.name} does not read data.{section}{hint}"
    if key == "data.degrade.seed" and not data.degrade.amounts():
        return "nothing is degraded"
    return None


def refuse_idle_in_check(config: Config, overrides: Iterable[str]) -> None:
    _refuse(overrides, lambda key: _of_data(key, config))


def refuse_idle_in_training(config: Config, overrides: Iterable[str]) -> None:
    train, no_vgg = config.train, not config.loss.perceptual and "loss.perceptual is 0"
    no_steps = train.schedule != "step" and f"train.schedule is {train.schedule}, not step"
    reasons = {
        "train.epochs": train.steps and "train.steps sets the length. Add train.steps=null",
        "train.milestones": train.milestones and no_steps,
        "train.gamma": no_steps,
        "data.cache": train.pool and config.data.cache and "train.pool keeps its own exposures",
        "loss.vgg": no_vgg,
        "loss.vgg_weights": no_vgg,
    }
    _refuse(overrides, lambda key: _of_data(key, config), lambda key: reasons.get(key) or None)


def refuse_idle_in_test(config: Config, overrides: Iterable[str], subject: Config | str) -> None:
    """`subject` is a baseline's name, or the config that the weights were trained with.

    A key of training passes if it says what is true, so one list can serve `train` and `test`.
    """
    values = flatten(config.model_dump())
    trained = {} if isinstance(subject, str) else flatten(subject.model_dump())

    def why(key: str) -> str | None:
        if key == "test.edi_threshold" and subject != "edi":
            return "only --method edi has a threshold"
        of_a_network = "events", "test.tile", "test.ensemble", "test.compile"
        if isinstance(subject, str) and _under(key, *of_a_network):
            return f"{subject} runs no network"
        if key not in values or values[key] == trained.get(key) or key in _OF_THE_MACHINE:
            return None
        if _under(key, "data.degrade") and isinstance(values[key], tuple):
            return "a range is for training. Give one number, or use `evdeblur sweep`"
        reads_it = key.startswith("data.") and config.test.split != "test"
        if trained and _under(key, *_OF_TRAINING) and not reads_it:
            return f"it belongs to training, and these weights have {key}={trained.get(key)}"
        return None

    _refuse(overrides, lambda key: _of_data(key, config), why)


def refuse_idle_in_sweep(config: Config, overrides: Iterable[str], swept: str) -> None:
    def why(key: str) -> str | None:
        if key == f"data.degrade.{swept}":
            return "the sweep sets it"
        if not _under(key, "data", "test", "device", "precision"):
            return "a sweep takes only data, test, device and precision, and writes to -o"
        return None if key == "data.degrade.seed" else _of_data(key, config)

    _refuse(overrides, why)
