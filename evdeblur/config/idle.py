"""Keys on the command line that would have no effect. Accepting one would mislabel a result."""

from collections.abc import Callable, Iterable, Mapping

from evdeblur.data.datasets.catalog import SECTIONS, SPLITS, takes
from evdeblur.data.errors import UserError
from evdeblur.data.settings import flatten

from .loading import parse_overrides
from .schema import Config

Why = Callable[[str], str | None]
Subject = Config | str
"""The config that some weights were trained with, or a baseline's name."""

_OF_TRAINING = ("seed", "train", "loss")
_OF_A_NETWORK = ("events", "test.tile", "test.ensemble", "test.compile")
_OF_FILES = ("output", "test.pictures", "test.save_frames", "test.flat")  # that a test writes
_SHARED = ("data", "test", "device", "precision")  # by the methods of a sweep or a figure
_SPLITS_THAT_READ = {
    "data.val_sequences": ("train", "val"),
    "data.simulated.size": ("train",),
    "data.simulated.photos": ("train",),
    "data.simulated.train_scenes": ("train",),
    "data.simulated.val_scenes": ("val",),
    "data.simulated.test_scenes": ("test",),
    "data.simulated.test_size": ("val", "test"),
}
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


def _in_test(config: Config, subject: Subject) -> Why:
    """A key of training passes if it says what is true, so one list can serve `train` and `test`.

    A baseline lets it pass too, and its results do not record it.
    """
    values, test = flatten(config.model_dump()), config.test
    trained = {} if isinstance(subject, str) else flatten(subject.model_dump())

    def why(key: str) -> str | None:
        if key == "test.edi_threshold" and subject != "edi":
            return "only --method edi has a threshold"
        if key == "test.lpips" and not test.lpips and (test.lpips_net or test.lpips_weights):
            return "test.lpips_net or test.lpips_weights turns LPIPS on. Set those to null"
        if key == "test.save_frames" and not test.save_frames and test.flat:
            return "test.flat saves the frames"
        if isinstance(subject, str) and (reason := _of_a_baseline(key, config, subject)):
            return reason
        if key not in values or values[key] == trained.get(key) or key in _OF_THE_MACHINE:
            return None
        if _under(key, "data.degrade") and isinstance(values[key], tuple):
            return "a range is for training. Give one number, or use `evdeblur sweep`"
        if trained and _under(key, *_OF_TRAINING):
            return f"it belongs to training, and these weights have {key}={trained.get(key)}"
        if trained and test.split not in _SPLITS_THAT_READ.get(key, SPLITS):
            return f"the {test.split} split does not read it"
        return None

    return why


def _of_a_baseline(key: str, config: Config, name: str) -> str | None:
    is_reduced = key == "precision" and config.precision not in ("auto", "float32")
    if is_reduced or _under(key, *_OF_A_NETWORK):
        return f"{name} runs no network"
    if key == "seed":
        return "it belongs to training. The data has data.simulated.seed and data.degrade.seed"
    return None


def _in_every_test(config: Config, subjects: Iterable[Subject]) -> Why:
    """Of several methods, one that reads the key is enough."""
    rules = [_in_test(config, subject) for subject in subjects]

    def why(key: str) -> str | None:
        reasons = [rule(key) for rule in rules]
        return reasons[0] if all(reasons) else None

    return why


def refuse_idle_in_test(config: Config, overrides: Iterable[str], subject: Subject) -> None:
    _refuse(overrides, lambda key: _of_data(key, config), _in_test(config, subject))


def refuse_idle_in_score(
    config: Config, overrides: Iterable[str], options: Mapping[str, object]
) -> None:
    """`options` are the keys of `test` that the command's own options set."""
    values = config.test.model_dump()

    def why(key: str) -> str | None:
        if key in _OF_FILES:
            return "`score` writes only its results, to -o"
        name = key.removeprefix("test.")
        if name in options and options[name] != values[name]:
            return f"an option sets it to {options[name]}"
        return None

    _refuse(overrides, why, lambda key: _of_data(key, config), _in_test(config, "`score`"))


def refuse_idle_in_sweep(
    config: Config, overrides: Iterable[str], swept: str, subjects: Iterable[Subject]
) -> None:
    def why(key: str) -> str | None:
        if key == f"data.degrade.{swept}":
            return "the sweep sets it"
        if not _under(key, *_SHARED):
            return "a sweep takes only data, test, device and precision, and writes to -o"
        return None if key == "data.degrade.seed" else _of_data(key, config)

    _refuse(overrides, why, _in_every_test(config, subjects))


def refuse_idle_in_figure(
    config: Config, overrides: Iterable[str], subjects: Iterable[Subject]
) -> None:
    def why(key: str) -> str | None:
        if not _under(key, *_SHARED):
            return "a figure takes only data, test, device and precision"
        if key in _OF_FILES or key.startswith(("test.lpips", "test.metrics")):
            return "a figure shows one frame, with its PSNR and SSIM"
        return _of_data(key, config)

    _refuse(overrides, why, _in_every_test(config, subjects))
