"""`deblur`, `import-stednet` and `export`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from .arguments import Command, add_camera_options, add_trust, camera_options, given, path, positive


def deblur(parser: ArgumentParser) -> Command:
    """Deblur a recording, with bundled weights unless you give others."""
    add = parser.add_argument
    add("recording", type=path, help="a recording's folder, or an .aedat4, .raw or .dat file")
    add("-o", "--output", type=path, required=True, metavar="DIR", help="for the sharp frames")
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--checkpoint", metavar="FILE|NAME", help="weights: a file, cmta-small or stednet-small"
    )
    how.add_argument(
        "--method", choices=["edi"], help="the event double integral, without a network"
    )
    add("--threshold", type=float, help="EDI's contrast threshold (default: 0.2)")
    add(
        "--sequence",
        action="store_true",
        help="also write St-EDNet's or EDI's 7 frames of each exposure",
    )
    add(
        "--disparity",
        action=BooleanOptionalAction,
        help="write a stereo model's disparity (default)",
    )
    add("--video", action="store_true", help="also write before-after.mp4")
    add(
        "--tile",
        type=positive,
        metavar="PIXELS",
        help="work in tiles (default: only if a frame will not fit)",
    )
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    add(
        "--precision",
        default="auto",
        choices=["auto", "float32", "bfloat16", "float16"],
        help="auto: 16 bits where the hardware has them",
    )
    add(
        "--allow-no-events",
        action="store_true",
        help="accept a recording whose exposures hold no event",
    )
    add("--allow-misfit", action="store_true", help="accept events that seem flipped or swapped")
    add_trust(parser)
    add_camera_options(parser)

    def run(o: Namespace) -> None:
        from tqdm import tqdm

        from evdeblur.data import open_recording
        from evdeblur.errors import UserError
        from evdeblur.inference.deblurring import choose_method, inspect, results
        from evdeblur.inference.output import OutputFolder

        recording = open_recording(o.recording, camera_options(o))
        method, name = choose_method(
            recording, o.checkpoint, o.method, o.device, o.precision, o.tile, o.trust, o.threshold
        )
        traits = method.traits
        if o.sequence and traits.output_frames == 1:
            raise UserError(f"{name} gives no --sequence; stednet-small does.")
        if o.disparity and not traits.stereo:
            raise UserError(f"{name} gives no --disparity; stednet-small does.")
        disparity = traits.stereo and o.disparity is not False
        output = OutputFolder(o.output, traits.output_frames * o.sequence, disparity, o.video)
        home = o.recording if o.recording.is_dir() else o.recording.parent
        inputs = [home / part for part in ("frames", "images", "sharp", "disparity", "sequence")]
        output.refuse_overwriting([o.recording, *inputs, o.frames or o.recording], recording.names)

        notices: list[str] = []
        empty = inspect(recording, method, o.allow_no_events, o.allow_misfit, notices.append)
        for notice in notices:
            print(notice)
        report = {
            "recording": str(o.recording),
            "method": name,
            "options": {
                key: str(v) if isinstance(v, Path) else v for key, v in given(o, vars(o)).items()
            },
            "frames": len(recording),
            "no_events": empty,
            "notices": notices,
        }
        output.write(
            tqdm(results(recording, method), "Deblurring", len(recording), unit="frame"), report
        )
        print(f"{name}: {len(recording)} sharp frame(s) in {o.output}")

    return run


def import_stednet(parser: ArgumentParser) -> Command:
    """Convert the St-EDNet authors' weights to a checkpoint."""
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

    def run(options: Namespace) -> None:
        from evdeblur import stednet_import

        count = stednet_import.import_stednet(options.folder, options.max_disparity, options.output)
        print(f"Wrote {options.output}: {count:,} parameters.")

    return run


def export(parser: ArgumentParser) -> Command:
    """Export a checkpoint to ONNX."""
    add = parser.add_argument
    add("weights", nargs="?", metavar="FILE|NAME", help="a weights file or a bundled name")
    add("--checkpoint", metavar="FILE|NAME", help="the same, as in the other commands")
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .onnx")
    add("--size", type=positive, nargs=2, metavar=("H", "W"), help="fix the size (default: any)")
    add_trust(parser)

    def run(options: Namespace) -> None:
        from evdeblur.checkpoints import read_checkpoint
        from evdeblur.data import check_size
        from evdeblur.inference.export import export_onnx

        if bool(options.weights) == bool(options.checkpoint):
            parser.error("name one checkpoint, such as cmta-small")
        checkpoint = read_checkpoint(options.weights or options.checkpoint)
        if options.size:
            check_size(options.size, "--size")
        print("Exporting; this can take a few minutes.")
        difference = export_onnx(checkpoint, options.output, options.size, options.trust)
        print(
            f"Wrote {options.output}. ONNX Runtime differs from PyTorch by at most "
            f"{difference:.1e}."
        )

    return run
