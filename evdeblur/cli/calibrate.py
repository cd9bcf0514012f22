"""Find how a recording's events fit its frames, and write calibration.yaml."""

from argparse import Namespace
from typing import Any

from .arguments import Arguments, camera_options, path


def declare(add: Arguments) -> None:
    add("recording", path, "one recording's folder or file")
    add("-o --output FILE", path, "default: calibration.yaml in the recording")
    add.overwrite()
    add.camera_options()


def run(options: Namespace) -> None:
    from evdeblur.camera.calibration.frames import Frames
    from evdeblur.camera.calibration.policy import for_the_rig
    from evdeblur.data.corrections import applied_to, correct
    from evdeblur.data.errors import UserError
    from evdeblur.data.files_read import input_checksum
    from evdeblur.data.formats.calibration_file import (
        find_calibration,
        is_camera_file,
        optics_in,
        write_calibration,
    )
    from evdeblur.data.formats.layouts import is_container
    from evdeblur.data.formats.opener import open_recording
    from evdeblur.data.io.destinations import INPUT
    from evdeblur.data.io.images import write_image
    from evdeblur.evaluation.pictures import before_and_after
    from evdeblur.runs.outputs import Output

    home = options.recording.parent if is_container(options.recording) else options.recording
    output = options.output or home / "calibration.yaml"
    if output.suffix not in (".yaml", ".yml"):
        raise UserError(f"The output must end in .yaml, not {output}.")

    if output.is_file() and is_camera_file(output):
        raise UserError(
            f"{output} holds the rig's cameras, which must not be replaced. Rename it to "
            "cameras.yaml, and give that as --cameras FILE."
        )

    # It starts from the recording itself and what the user gives. An earlier file adds only its
    # cameras, and its readout. That may have been found too, so it can still change.
    given: dict[str, Any] = camera_options(options)
    readout = None
    if "calibration" not in given:
        earlier = find_calibration(home)
        optics = optics_in(earlier) if earlier else {}
        readout = optics.pop("readout", None)
        given = {"calibration": False, **optics, **given}
    recording = open_recording(options.recording, **given)
    picture = output.with_suffix(".png")
    job = {INPUT: input_checksum(recording)}
    files = Output(output.parent, output.name, [output.name, picture.name], job, options.overwrite)
    if readout and "readout" not in given:
        recording = correct(recording, applied_to(recording).calibration.but(readout=readout))
    notices: list[str] = []
    estimate = for_the_rig(recording, notices.append)
    if estimate.state != "fits":
        raise UserError(f"{recording.name} cannot be calibrated, since {estimate.reason}.")
    calibration = applied_to(estimate.recording).calibration
    (lively,) = Frames(recording).choose(range(len(recording)), 1)
    with files.writing():
        write_image(picture, before_and_after(recording, estimate.recording, lively))
        write_calibration(output, calibration)
    for note in recording.notes:
        print(note)
    if notices:
        print("\n".join(notices))
    else:
        print("The events fit the frames as they are.")
    if calibration.threshold is None:
        threshold = "the frames have too little blur to show the contrast threshold"
    else:
        threshold = f"contrast threshold {calibration.threshold:g}"
    print(
        f"Deblurring should gain {estimate.gain:.1f} dB; {threshold}. Wrote {output} and {picture}"
    )
