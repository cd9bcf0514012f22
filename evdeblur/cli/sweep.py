"""Score several methods as the events get worse, and plot the curves."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from .arguments import (
    CONFIG_HELP,
    add_overrides,
    add_overwrite,
    add_trust,
    labelled,
    path,
    usage_error,
)


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("setting", metavar="KEY=A,B,...", help="a key of data.degrade, such as delay=0,0.1,0.2")
    add_overrides(parser)
    add(
        "--checkpoint",
        action="append",
        default=[],
        metavar="[LABEL=]WEIGHTS",
        help="a file, a bundled name, or a folder of runs such as seeds; may be repeated",
    )
    add("--method", action="append", default=[], choices=["blurry", "edi"], help="may be repeated")
    add(
        "--config",
        metavar="FILE",
        help=f"names the data: {CONFIG_HELP} (default: the first checkpoint's)",
    )
    add("--metric", default="psnr", help="to plot (default: psnr)")
    add("-o", "--output", type=path, required=True, metavar="DIR", help="for sweep.csv, .png, .pdf")
    add_trust(parser)
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.config import load_config
    from evdeblur.config.idle import refuse_idle_in_sweep
    from evdeblur.data import UserError
    from evdeblur.evaluation.testing import named_parts
    from evdeblur.models.checkpoints import Checkpoint, read_checkpoint
    from evdeblur.tables.spec import COSTS, Column
    from evdeblur.tables.sweeping import AXES, Sweep

    key, _, listed = options.setting.removeprefix("data.").removeprefix("degrade.").partition("=")
    try:
        values = list(dict.fromkeys(map(float, listed.strip("[]").split(","))))
    except ValueError:
        values = []
    if key not in AXES or not 2 <= len(values) <= 100:
        usage_error(f"give one of {', '.join(AXES)} with 2 to 100 values, such as delay=0,0.1,0.2")
    if options.metric not in (scores := [c for c in get_args(Column) if c not in COSTS]):
        usage_error(f"--metric must be one of {', '.join(scores)}")
    if not (options.checkpoint or (options.method and options.config)):
        usage_error("give a --checkpoint, or a --method with --config")

    given = load_config(options.config, options.overrides) if options.config else None
    subjects: list[tuple[str, Checkpoint | str]] = []
    for label, name in map(labelled, options.checkpoint):
        place = path(name)
        files = sorted(place.rglob("last.safetensors")) if place.is_dir() else [name]
        if not files:
            raise UserError(f"{place} holds no last.safetensors.")
        label = label or (
            place.absolute().parent.name if place.stem in ("last", "best") else place.stem
        )
        subjects += [(label, read_checkpoint(file, given)) for file in files]
    first = next((s for _, s in subjects if isinstance(s, Checkpoint)), None)
    base = given or load_config(
        first.config.model_dump(mode="json") if first else {}, options.overrides
    )
    refuse_idle_in_sweep(base, options.overrides, key)
    subjects += [({"edi": "EDI", "blurry": "Blurry input"}[name], name) for name in options.method]
    trust = [*(options.trust or ()), *named_parts(options.config, options.overrides, base)]
    sweep = Sweep(base, key, values, options.output, trust)
    output = sweep.output(options.overwrite)
    sweep.write(sweep.run(subjects), options.metric, output)
    print(f"Wrote {options.output / 'sweep'}.csv, .png and .pdf")
