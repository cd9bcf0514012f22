"""Build a stereo benchmark from the DSEC or MVSEC download."""

from argparse import ArgumentParser, Namespace

from .arguments import add_overwrite, path, positive, usage_error


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", choices=["dsec", "dsec-small", "mvsec"], help="dsec is the paper's DSEC-large")
    add("download", type=path)
    add("-o", "--output", type=path, metavar="DIR", help="default: datasets/<dataset>")
    add("--geometry", choices=["authors", "dsec"], help="default: authors, and dsec for dsec-small")
    add(
        "--export-frames",
        action="store_true",
        help="only write the rectified frames, to interpolate them",
    )
    add(
        "--interpolated",
        type=path,
        metavar="DIR",
        help="those frames at 8x the rate, in place of optical flow",
    )
    add(
        "--interpolator",
        default="rife",
        metavar="NAME",
        help="what made them, for the record (default: rife)",
    )
    add("--workers", type=positive, metavar="N", help="default: one for each core, up to 16")
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.data.datasets.prepare import Preparation
    from evdeblur.runtime.devices import cpu_count

    if options.geometry and options.dataset == "mvsec":
        usage_error("--geometry is for DSEC")
    output = options.output or path(
        f"datasets/{options.dataset}{'-frames' if options.export_frames else ''}"
    )
    workers = options.workers or min(cpu_count(), 16)
    job = Preparation(
        options.dataset,
        options.download,
        output,
        options.geometry,
        options.interpolated,
        options.interpolator,
        workers,
        options.overwrite,
    )
    if options.export_frames:
        job.export_frames()
    else:
        job.run()
    print(f"Wrote {output}")
