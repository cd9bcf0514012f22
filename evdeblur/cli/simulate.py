"""Make a recording with blur, events and truth."""

from argparse import ArgumentParser, Namespace

from .arguments import add_camera_options, add_overwrite, camera_options, given, path, usage_error

_FAULTS = ("latency", "refractory", "leak")


def declare(parser: ArgumentParser) -> None:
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
    add("--instants", action="store_true", help="keep the truth for slow motion, in instants/")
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
    add("--latency", type=float, metavar="EXPOSURES", help="a pixel's time constant at white")
    add("--refractory", type=float, metavar="EXPOSURES", help="its blind time after an event")
    add("--leak", type=float, help="brighter events per pixel and exposure, without any change")
    add = parser.add_argument_group("from a recording of slow, sharp motion").add_argument
    add(
        "--real-events",
        action="store_true",
        help="blur its frames and keep its own events; --average (7) and --skip then count "
        "recorded frames, and --interpolate is 7",
    )
    add = parser.add_argument_group("from the photographs").add_argument
    add(
        "--stereo",
        action="store_true",
        help="put the event camera to the right, with true disparity",
    )
    add_overwrite(parser)
    add_camera_options(parser)


def run(options: Namespace) -> None:
    if options.real_events:
        _with_real_events(options)
    elif camera_options(options):
        usage_error("the options for camera files and corrections need --real-events")
    else:
        _with_simulated_events(options)


def _with_real_events(options: Namespace) -> None:
    from evdeblur.calibration.verdicts import require_sharp
    from evdeblur.data.settings import checked
    from evdeblur.data.simulation.esim import Sensor
    from evdeblur.data.simulation.real_events import RealEventSettings, blur_recording

    if options.source is None:
        usage_error("--real-events needs a recording as the source")
    if idle := list(given(options, [*Sensor.model_fields, "fps", "right", "stereo", "instants"])):
        usage_error(f"--{idle[0].replace('_', '-')} cannot apply with --real-events")
    settings = checked(
        RealEventSettings, given(options, RealEventSettings.model_fields), "the options"
    )
    job = options.source, options.output, settings, options.overwrite
    count = blur_recording(*job, require_sharp, **camera_options(options))
    print(f"Wrote {count} blurry frame(s), with truth and real events, to {options.output}")


def _with_simulated_events(options: Namespace) -> None:
    from evdeblur.data.settings import checked
    from evdeblur.data.simulation.esim import Sensor
    from evdeblur.data.simulation.footage import FootageSettings, simulate_footage, write_scene
    from evdeblur.data.simulation.settings import SceneSettings

    sensor, values = (
        given(options, Sensor.model_fields),
        given(options, FootageSettings.model_fields),
    )
    if options.source is not None:
        if options.stereo:
            usage_error("for stereo footage, give the second view with --right")
        settings = checked(FootageSettings, values | {"sensor": sensor}, "the options")
        job = options.source, options.output, settings, options.right
        count = len(simulate_footage(*job, options.overwrite))
    else:
        instants = values.pop("instants", False)
        if len(values) > 1 or options.right or given(options, _FAULTS):
            usage_error("the options under `from footage` need a source")
        values |= sensor | {
            "test_size": (240, 320),
            "blur": (12, 20),
            "threshold": [sensor.get("threshold", 0.2)] * 2,
        }
        values["disparity"] = (4, 40) if options.stereo else None
        scene = checked(SceneSettings, values, "the options")
        write_scene(scene, options.output, options.overwrite, instants)
        count = 1
    print(f"Wrote {count} recording(s) to {options.output}")
