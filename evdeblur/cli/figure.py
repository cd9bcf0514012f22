"""Put several methods' results side by side, with zoomed crops and scores."""

from argparse import ArgumentParser, Namespace

from evdeblur.evaluation.protocols import PROTOCOLS

from .arguments import add_overwrite, labelled, path, positive, usage_error


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("methods", nargs="+", metavar="LABEL=IMAGE")
    add("--truth", type=path, metavar="IMAGE", help="without it, there are no scores")
    add(
        "--crop",
        type=int,
        nargs=4,
        action="append",
        metavar=("X", "Y", "W", "H"),
        help="may be repeated (default: where the images differ most)",
    )
    add("--protocol", choices=list(PROTOCOLS), default="efnet")
    add(
        "--width", type=positive, default=400, metavar="PIXELS", help="of each panel (default: 400)"
    )
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .png or .pdf")
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.data import Window, check_size
    from evdeblur.data.io.outputs import Output
    from evdeblur.evaluation.figure import write_comparison
    from evdeblur.evaluation.protocols import choose_protocol
    from evdeblur.evaluation.scorer import Scorer

    parts = map(labelled, options.methods)
    methods = [(label or path(file).parent.name, path(file)) for label, file in parts]
    inputs = [file.resolve() for file in (options.truth, *(file for _, file in methods)) if file]
    if options.output.suffix not in (".png", ".pdf") or options.output.resolve() in inputs:
        usage_error("the output must end in .png or .pdf, and be none of the inputs")
    check_size((1, options.width), "--width")
    crops = [Window(y, x, h, w) for x, y, w, h in options.crop or ()]
    scorer = Scorer(choose_protocol(options.protocol))
    with Output.file(options.output, {"image": inputs[0]}, options.overwrite).writing():
        write_comparison(options.output, methods, options.truth, crops, scorer, options.width)
    print(f"Wrote {options.output}")
