"""Deblur a recording, with bundled weights unless you give others."""

import sys
from argparse import BooleanOptionalAction, Namespace
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path

from .arguments import Arguments, camera_options, compile_option, given, path, positive, usage_error


def declare(add: Arguments) -> None:
    add("recording", path, "a recording's folder or file, or a folder of recordings")
    add("-o --output DIR", path, "for the sharp frames", required=True)
    how = add.one_of()
    how("--checkpoint FILE|NAME", str, "weights: a file, or a bundled name such as cmta-small")
    how("--method", ["edi"], "the event double integral, without a network")
    add("--threshold", float, "EDI's contrast threshold (default: it is found)")
    add("--sequence", bool, "also write St-EDNet's or EDI's 7 frames of each exposure")
    about = "write a stereo model's disparity, and with --cameras its depth (default)"
    add("--disparity", bool, about, action=BooleanOptionalAction)
    when = add.one_of()
    when("--slow N", positive, "also write N frames for each frame period")
    when("--at FILE", path, "the same at these times, on the frames' clock")
    add("--video", bool, "also write before-after.mp4")
    add("--fps", float, "the video's rate (default: the recording's own)")
    add("--tile PIXELS", positive, "work in tiles (default: only if a frame will not fit)")
    add("--device", str, "auto, cpu, cuda, cuda:N or mps", default="auto")
    precisions = ["auto", "float32", "bfloat16", "float16"]
    add("--precision", precisions, "auto: 16 bits where the hardware has them", default="auto")
    about = "auto, true, false or graphs: a GPU's fast path, as test.compile"
    add("--compile VALUE", compile_option, about, default="auto")
    add("--allow-no-events", bool, "accept a recording whose exposures hold no event")
    about = "correct nothing but what you give"
    add("--no-calibrate", bool, about, dest="calibrate", action="store_false")
    add("--allow-misfit", bool, "go on where events and frames disagree, and keep no frame blurry")
    add.overwrite()
    add.weights_config()
    add.trust()
    add.camera_options()


def run(options: Namespace) -> None:
    from evdeblur.data.errors import UserError, some
    from evdeblur.data.formats.layouts import find_recordings

    if options.fps is not None and not (options.video and 0 < options.fps <= 1000):
        usage_error("--fps needs --video, and a rate between 0 and 1000")
    whole = options.events or options.frames or not options.recording.exists()
    found = [options.recording] if whole else find_recordings(options.recording)
    if found == [options.recording]:
        _deblur(options.recording, options.output, options)
        return
    stems = Counter(source.stem for source in found)
    failed = []
    for number, source in enumerate(found, 1):
        print(f"[{number}/{len(found)}] {source}")
        name = source.stem if source.is_file() and stems[source.stem] == 1 else source.name
        try:
            _deblur(source, options.output / name, options)
        except UserError as error:
            print(f"error: {error}", file=sys.stderr)
            failed.append(source.name)
    if failed:
        count = f"{len(failed)} of {len(found)}"
        raise UserError(f"{count} failed, for the reasons above: {some(failed)}.")


def _deblur(source: Path, folder: Path, options: Namespace) -> None:
    from evdeblur.camera.adapted import adaptation_of
    from evdeblur.camera.film import frame_rate
    from evdeblur.camera.guard import kept_notice
    from evdeblur.camera.identity import identity_of
    from evdeblur.camera.job import DeblurJob
    from evdeblur.camera.output import OutputFolder, refuse_writing_into
    from evdeblur.camera.request import Request
    from evdeblur.camera.slow_motion.rendering import SlowMotion
    from evdeblur.data.corrections import applied_to
    from evdeblur.data.errors import UserError
    from evdeblur.data.formats.opener import open_recording
    from evdeblur.data.formats.time_table import read_times

    request = Request(**{field.name: getattr(options, field.name) for field in fields(Request)})
    refuse_writing_into(folder, source, [options.frames, options.events])
    wanted = read_times(options.at) if options.at else options.slow
    notices: list[str] = []

    def say(notice: str) -> None:
        notices.append(notice)
        print(notice)

    opened = open_recording(source, **camera_options(options))
    job = DeblurJob(request, opened, say)
    recording = job.recording
    traits = job.method.traits
    if options.sequence and traits.output_frames == 1:
        raise UserError(f"{job.name} gives no --sequence; stednet-small and --method edi do.")
    if options.disparity and not traits.stereo:
        raise UserError(f"{job.name} gives no --disparity; stednet-small does.")
    slow = SlowMotion(job, wanted) if wanted else None
    if slow and not len(slow.times):
        raise UserError(f"All {slow.stereo_notice}.")
    sequence = 0  # the frames of each exposure that go into sequence/
    if options.sequence or (slow and slow.stereo):
        sequence = traits.output_frames
    fps = options.fps
    if options.video and not fps:
        fps = frame_rate(recording)
        if sequence and not slow:
            fps *= sequence
        fps = min(fps, 1000)
    unrecorded = "output", "overwrite", "compile"
    chosen = given(options, [key for key in vars(options) if key not in unrecorded])
    fit = None
    if job.estimate:
        fit = {"state": job.estimate.state, "agreement": job.estimate.agreement}
    report = {
        "recording": str(source),
        "method": job.name,
        "options": {key: str(v) if isinstance(v, Path) else v for key, v in chosen.items()},
        "white": recording.white.level if recording.white else None,
        "calibration": applied_to(recording).calibration.changes(),
        **asdict(adaptation_of(job.fitted())),
        "fit": fit,
        "no_events": job.empty,
        "notices": notices,
    }
    disparity = traits.stereo and options.disparity is not False
    output = OutputFolder(folder, job, sequence, disparity, fps, slow)
    kept = output.write(identity_of(job, opened), report, options.overwrite)
    video = f", and before-after.mp4 at {fps:.3g} frames a second" if fps else ""
    print(f"{job.name}: {len(recording) - len(kept)} sharp frame(s) in {folder}{video}")
    if kept:
        print(f"{kept_notice(kept)}.")
    if recording.rig is not None and 2 * len(kept) > len(recording):
        print("If those frames are blurred, check --event-camera: the cameras may be swapped.")
    if slow:
        print(f"Slow motion: {len(slow.times)} frame(s) in {folder / 'slow'}")
        if slow.left_out:
            print(f"Another {slow.stereo_notice}.")
        for notice in slow.notices():
            print(f"{notice}. times.csv names them.")
