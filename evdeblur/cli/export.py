"""Export a checkpoint to ONNX."""

from argparse import ArgumentParser, Namespace

from .arguments import add_overwrite, add_trust, add_weights_config, path, positive, usage_error


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", nargs="?", metavar="FILE|NAME", help="a weights file or a bundled name")
    add("--checkpoint", metavar="FILE|NAME", help="the same, as in the other commands")
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .onnx")
    add("--size", type=positive, nargs=2, metavar=("H", "W"), help="fix the size (default: any)")
    add_weights_config(parser)
    add_trust(parser)
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.data.io.limits import check_size
    from evdeblur.data.io.outputs import Output
    from evdeblur.inference.export import export_onnx
    from evdeblur.models.checkpoints import open_weights

    if bool(options.weights) == bool(options.checkpoint):
        usage_error("name one checkpoint, such as cmta-small")
    checkpoint = open_weights(options.weights or options.checkpoint, options.config)
    if options.size:
        check_size(options.size, "--size")
    with Output.file(options.output, {"weights": checkpoint.path}, options.overwrite).writing():
        print("Exporting; this can take a few minutes.")
        difference = export_onnx(checkpoint, options.output, options.size, options.trust)
    print(f"Wrote {options.output}. ONNX Runtime differs from PyTorch by at most {difference:.1e}.")
