"""Convert the St-EDNet authors' weights to a checkpoint."""

from argparse import ArgumentParser, Namespace

from .arguments import add_overwrite, path, positive


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=path, metavar="DIR", help="holds model_disp.pth and model_dblr.pth")
    add(
        "--max-disparity",
        type=positive,
        required=True,
        metavar="N",
        help="DSEC 80, MVSEC 40, StEIC 60",
    )
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .safetensors")
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.data.io.outputs import Output
    from evdeblur.models.stednet_authors import import_stednet

    with Output.file(options.output, {"weights": options.folder}, options.overwrite).writing():
        count = import_stednet(options.folder, options.max_disparity, options.output)
    print(f"Wrote {options.output}: {count:,} parameters.")
