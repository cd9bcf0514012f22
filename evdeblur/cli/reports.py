"""`score`, `table` and `figure`."""

import json
from argparse import ArgumentParser, Namespace

from .arguments import Command, path, positive

PROTOCOLS = ["efnet", "gaussian", "skimage", "full-window"]


def score(parser: ArgumentParser) -> Command:
    """Score any method's folder of images against the truth."""
    add = parser.add_argument
    add("predictions", type=path, help="images, or one folder of them for each sequence")
    add("truth", type=path, help="laid out and named likewise")
    add("--protocol", choices=PROTOCOLS, default="efnet")
    add("--lpips", nargs="?", const="alex", choices=["alex", "vgg"], help="add LPIPS")
    add(
        "--lpips-weights",
        metavar="FILE",
        help="torchvision's AlexNet or VGG-16, in place of a download",
    )
    add("--name", help="of the method, for tables (default: the folder's)")
    add("--json", action="store_true", help="print the results as JSON")
    add("-o", "--output", type=path, metavar="DIR", help="also write results.json and frames.csv")

    def run(options: Namespace) -> None:
        from evdeblur.evaluation.folders import score_folders
        from evdeblur.evaluation.protocols import Scorer, choose_protocol
        from evdeblur.evaluation.results import staging, store_results, summarise
        from evdeblur.hardware import choose_device

        scorer = Scorer(choose_protocol(options.protocol, options.lpips))
        if options.lpips or options.lpips_weights:
            scorer.add_lpips(options.lpips_weights, choose_device())
        results, scores = score_folders(options.predictions, options.truth, scorer, options.name)
        if options.output:
            with staging(options.output) as staged:
                store_results(options.output, staged, results, scores)
        print(json.dumps(results, indent=2) if options.json else summarise(results))

    return run


def table(parser: ArgumentParser) -> Command:
    """Rebuild a table of either paper from results files."""
    add = parser.add_argument
    add("name", help="cmta-1 to cmta-6, or stednet-3 to stednet-6")
    add("results", type=path, nargs="*", help="results files, or folders to search (default: runs)")
    add("--format", choices=["text", "markdown", "latex", "csv"], default="text", help="to print")
    add(
        "-o", "--output", type=path, metavar="DIR", help="also write <name>.md, .tex and .csv there"
    )

    def run(options: Namespace) -> None:
        from evdeblur.tables import build_table, render, write_table

        built = build_table(
            options.name, options.results or [p for p in [path("runs")] if p.is_dir()]
        )
        print(render(built, options.format), end="")
        if options.output:
            write_table(built, options.output)

    return run


def figure(parser: ArgumentParser) -> Command:
    """Put several methods' results side by side, with a zoomed crop and scores."""
    add = parser.add_argument
    add("methods", nargs="+", metavar="LABEL=IMAGE")
    add("--truth", type=path, metavar="IMAGE", help="without it, there are no scores")
    add(
        "--crop",
        type=int,
        nargs=4,
        metavar=("X", "Y", "W", "H"),
        help="default: where the images differ most",
    )
    add("--protocol", choices=PROTOCOLS, default="efnet")
    add(
        "--width", type=positive, default=400, metavar="PIXELS", help="of each panel (default: 400)"
    )
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .png")

    def run(options: Namespace) -> None:
        from evdeblur.data import Window, check_size, write_image
        from evdeblur.evaluation.figure import comparison_figure
        from evdeblur.evaluation.protocols import Scorer, choose_protocol

        parts = [text.partition("=") for text in options.methods]
        methods = [
            (label, path(file)) if file else (path(label).parent.name, path(label))
            for label, _, file in parts
        ]
        inputs = [
            file.resolve() for file in (options.truth, *(file for _, file in methods)) if file
        ]
        if options.output.suffix != ".png" or options.output.resolve() in inputs:
            parser.error("the output must end in .png, and be none of the inputs")
        check_size((1, options.width), "--width")
        crop = options.crop and Window(*(options.crop[k] for k in (1, 0, 3, 2)))
        scorer = Scorer(choose_protocol(options.protocol))
        write_image(
            options.output, comparison_figure(methods, options.truth, crop, scorer, options.width)
        )
        print(f"Wrote {options.output}")

    return run
