"""Score several methods as the events get worse, and plot the curves."""

from argparse import Namespace
from typing import TYPE_CHECKING

from .arguments import CONFIG_HELP, Arguments, labelled, path, usage_error

if TYPE_CHECKING:
    from evdeblur.config import Config
    from evdeblur.evaluation.subjects import Subject


def declare(add: Arguments) -> None:
    add("setting KEY=A,B,...", str, "a key of data.degrade, such as delay=0,0.1,0.2")
    add.overrides()
    about = "a file, a bundled name, or a folder of runs such as seeds; may be repeated"
    add("--checkpoint [LABEL=]WEIGHTS", str, about, action="append", default=[])
    add("--method", ["blurry", "edi"], "may be repeated", action="append", default=[])
    add("--config FILE", str, f"names the data: {CONFIG_HELP} (default: the first checkpoint's)")
    add("--metric", str, "to plot (default: psnr)", default="psnr")
    add("-o --output DIR", path, "for sweep.csv, .png, .pdf", required=True)
    add.trust()
    add.overwrite()


def _parse_setting(text: str) -> tuple[str, list[float]]:
    """The key of `data.degrade`, and its values without repeats."""
    from evdeblur.tables.sweeping import AXES

    key, _, listed = text.removeprefix("data.").removeprefix("degrade.").partition("=")
    try:
        values = [float(value) for value in listed.strip("[]").split(",")]
    except ValueError:
        values = []
    values = list(dict.fromkeys(values))
    if key not in AXES or not 2 <= len(values) <= 100:
        usage_error(f"give one of {', '.join(AXES)} with 2 to 100 values, such as delay=0,0.1,0.2")
    return key, values


def _config_of_the_weights(subjects: list[tuple[str, "Subject"]], overrides: list[str]) -> "Config":
    """The first one's. But grey weights can only be scored in grey, wherever they stand."""
    from evdeblur.evaluation.subjects import shared_config

    for label, subject in subjects:
        if not isinstance(subject, str) and subject.config.test.grey:
            config = shared_config(subjects, ["test.grey=true", *overrides])
            if config.test.grey:
                print(f"The config of {label} has test.grey, so every method is scored in grey.")
            return config
    return shared_config(subjects, overrides)


def run(options: Namespace) -> None:
    from evdeblur.camera import services
    from evdeblur.config import load_config
    from evdeblur.config.unused_keys import refuse_unused_in_sweep
    from evdeblur.evaluation.configuring import named_parts
    from evdeblur.evaluation.subjects import BASELINES, find_subjects, trained_configs
    from evdeblur.tables.spec import SCORES
    from evdeblur.tables.sweeping import Sweep

    key, values = _parse_setting(options.setting)
    if not (options.checkpoint or (options.method and options.config)):
        usage_error("give a --checkpoint, or a --method with --config")

    given = load_config(options.config, options.overrides) if options.config else None
    subjects = []
    for text in options.checkpoint:
        label, weights = labelled(text)
        subjects += find_subjects(label, weights, given)
    base = given or _config_of_the_weights(subjects, options.overrides)
    scores = list(SCORES)
    for metric in base.test.metrics:
        scores += [metric.title, f"{metric.title}_sequence"]
    if options.metric not in scores:
        usage_error(f"--metric must be one of {', '.join(scores)}, or be named in test.metrics")
    subjects += [(BASELINES[name], name) for name in options.method]
    refuse_unused_in_sweep(base, options.overrides, key, trained_configs(s for _, s in subjects))
    trust = [*(options.trust or ()), *named_parts(options.config, options.overrides, base)]
    sweep = Sweep(base, key, values, options.output, trust, services)
    output = sweep.output(options.overwrite)
    curves = sweep.run(subjects)
    sweep.write(curves, options.metric, output)
    print(f"Wrote {options.output / 'sweep'}.csv, .png and .pdf")
