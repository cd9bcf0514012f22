"""`simulate`, `prepare` and `check`."""

from argparse import ArgumentParser, Namespace

from .arguments import (
    Command,
    add_camera_options,
    add_overrides,
    camera_options,
    given,
    path,
    positive,
)


def simulate(parser: ArgumentParser) -> Command:
    """Make a recording with blur, events and truth."""
    add = parser.add_argument
    add(
        "source",
        type=path,
        nargs="?",
        help="sharp footage: a video, a folder of frames or a tree of such folders "
        "(default: a scene made from the embedded photographs)",
    )
    add("-o", "--output", type=path, required=True, metavar="DIR")
    add("--seed", type=int, default=0)
    add("--threshold", type=float, help="mean contrast threshold (default: 0.2)")
    add("--threshold-sigma", type=float, help="its spread over the pixels (default: 0.03)")
    add("--noise", type=float, help="random events per pixel and exposure")
    add("--hot-pixels", type=float, metavar="SHARE", help="the share of pixels that always fire")
    add = parser.add_argument_group("from footage").add_argument
    add("--average", type=int, metavar="N", help="frames in one blur; odd (default: 11)")
    add("--skip", type=int, metavar="N", help="frames left out between two blurs")
    add("--interpolate", type=int, metavar="N", help="frames to put between neighbours first")
    add(
        "--sharp-frames",
        type=int,
        metavar="N",
        help="truths kept of each blur: 1, or 7 for St-EDNet",
    )
    add("--fps", type=float, help="default: the video's, or 240")
    add(
        "--right",
        type=path,
        metavar="SOURCE",
        help="a rectified right view, which gives the events",
    )
    add = parser.add_argument_group("from the photographs").add_argument
    add(
        "--stereo",
        action="store_true",
        help="put the event camera to the right, with true disparity",
    )

    def run(options: Namespace) -> None:
        from evdeblur.config.loading import checked
        from evdeblur.data import (
            FootageSettings,
            Scene,
            SceneSettings,
            Sensor,
            simulate_footage,
            write_scene,
        )

        sensor, values = (
            given(options, Sensor.model_fields),
            given(options, FootageSettings.model_fields),
        )
        if options.source is not None:
            if options.stereo:
                parser.error("for stereo footage, give the second view with --right")
            settings = checked(FootageSettings, values | {"sensor": sensor}, "the options")
            count = len(simulate_footage(options.source, options.output, settings, options.right))
        else:
            if len(values) > 1 or options.right:
                parser.error("the options under `from footage` need a source")
            values |= sensor | {
                "test_size": (240, 320),
                "blur": (12, 20),
                "threshold": [sensor.get("threshold", 0.2)] * 2,
            }
            values["disparity"] = (4, 40) if options.stereo else None
            scene = Scene(checked(SceneSettings, values, "the options"), "test", 0)
            write_scene(scene.recording(), options.output)
            count = 1
        print(f"Wrote {count} recording(s) to {options.output}")

    return run


def prepare(parser: ArgumentParser) -> Command:
    """Build a stereo benchmark from the DSEC or MVSEC download."""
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

    def run(o: Namespace) -> None:
        from evdeblur.data import Preparation
        from evdeblur.hardware import cpu_count

        if o.geometry and o.dataset == "mvsec":
            parser.error("--geometry is for DSEC")
        output = o.output or path(f"datasets/{o.dataset}{'-frames' if o.export_frames else ''}")
        workers = o.workers or min(cpu_count(), 16)
        job = Preparation(
            o.dataset, o.download, output, o.geometry, o.interpolated, o.interpolator, workers
        )
        if o.export_frames:
            job.export_frames()
        else:
            job.run()
        print(f"Wrote {output}")

    return run


def check(parser: ArgumentParser) -> Command:
    """Check a config's dataset, or one recording, before a long run."""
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
        from evdeblur.config import load_config, shipped_configs
        from evdeblur.data import Report, open_recording
        from evdeblur.errors import UserError

        target, overrides, report = options.target, options.overrides, Report(options.output)
        if options.config and target:
            overrides = [target, *overrides]
        if not (options.config or target):
            parser.error("name a recording or a config")
        camera = camera_options(options)
        named = (
            options.config
            or str(target).removeprefix("configs/").removesuffix(".yaml") in shipped_configs()
        )
        if not named and not path(target).exists():
            raise UserError(f"{target} is neither a recording nor a config: it does not exist.")
        if options.config or not path(target).exists() or path(target).suffix in (".yaml", ".yml"):
            if camera.model_fields_set:
                parser.error("with a config, give settings as key=value, such as data.swap_xy=true")
            report.check_dataset(load_config(options.config or target, overrides).data)
        else:
            if overrides:
                parser.error("with a recording, give settings as options, such as --swap-xy")
            report.check_recording(open_recording(path(target), camera), "")
        if report.totals:
            print(f"\n{report.statistics()}\n")
        print(
            f"{len(report.problems)} problem(s) found." if report.problems else "No problems found."
        )
        return int(bool(report.problems))

    return run
