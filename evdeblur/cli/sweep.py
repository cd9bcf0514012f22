"""Score several methods as the events get worse, and plot the curves."""

from argparse import ArgumentParser, Namespace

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
    from evdeblur.evaluation.subjects import BASELINES, find_subjects, shared_config
    from evdeblur.evaluation.testing import named_parts
    from evdeblur.tables.spec import SCORES
    from evdeblur.tables.sweeping import AXES, Sweep

    key, _, listed = options.setting.removeprefix("data.").removeprefix("degrade.").partition("=")
    try:
        values = list(dict.fromkeys(map(float, listed.strip("[]").split(","))))
    except ValueError:
        values = []
    if key not in AXES or not 2 <= len(values) <= 100:
        usage_error(f"give one of {', '.join(AXES)} with 2 to 100 values, such as delay=0,0.1,0.2")
    if not (options.checkpoint or (options.method and options.config)):
        usage_error("give a --checkpoint, or a --method with --config")

    given = load_config(options.config, options.overrides) if options.config else None
    subjects = [s for text in options.checkpoint for s in find_subjects(*labelled(text), given)]
    base = given or shared_config(subjects, options.overrides)
    scores = [*SCORES, *(m.title + end for m in base.test.metrics for end in ("", "_sequence"))]
    if options.metric not in scores:
        usage_error(f"--metric must be one of {', '.join(scores)}, or be named in test.metrics")
    refuse_idle_in_sweep(base, options.overrides, key)
    subjects += [(BASELINES[name], name) for name in options.method]
    trust = [*(options.trust or ()), *named_parts(options.config, options.overrides, base)]
    sweep = Sweep(base, key, values, options.output, trust)
    output = sweep.output(options.overwrite)
    sweep.write(sweep.run(subjects), options.metric, output)
    print(f"Wrote {options.output / 'sweep'}.csv, .png and .pdf")
