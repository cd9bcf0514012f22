"""Check a config's dataset, or one recording, before a long run."""

from argparse import ArgumentParser, Namespace

from .arguments import (
    add_camera_options,
    add_overrides,
    camera_options,
    path,
    usage_error,
)


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", nargs="?", metavar="RECORDING|CONFIG")
    add("--config", metavar="FILE", help="the same as giving a config as the target")
    add(
        "-o",
        "--output",
        type=path,
        default="runs/check",
        metavar="DIR",
        help="for pictures (default: runs/check)",
    )
    add_overrides(parser)
    add_camera_options(parser)


def run(options: Namespace) -> int:
    from evdeblur.calibration.checking import Report
    from evdeblur.config import load_config, shipped_configs
    from evdeblur.config.idle import refuse_idle_in_check
    from evdeblur.data import UserError, find_recordings, open_recording

    target, overrides, report = options.target, options.overrides, Report(options.output)
    if options.config and target:
        overrides = [target, *overrides]
    if not (options.config or target):
        usage_error("name a recording or a config")
    camera = camera_options(options)
    named = (
        options.config
        or str(target).removeprefix("configs/").removesuffix(".yaml") in shipped_configs()
    )
    if not named and not path(target).exists():
        raise UserError(f"{target} is neither a recording nor a config: it does not exist.")
    if options.config or not path(target).exists() or path(target).suffix in (".yaml", ".yml"):
        if camera:
            usage_error("with a config, give settings as key=value, such as data.swap_xy=true")
        config = load_config(options.config or target, overrides)
        refuse_idle_in_check(config, overrides)
        report.check_dataset(config.data)
    else:
        if overrides:
            usage_error("with a recording, give settings as options, such as --swap-xy")
        for found in find_recordings(path(target)):
            report.check_recording(open_recording(found, **camera), "")
    if report.totals:
        print(f"\n{report.statistics()}\n")
    print(report.conclusion())
    return int(bool(report.problems))
