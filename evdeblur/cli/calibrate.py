"""Find how a recording's events fit its frames, and write calibration.yaml."""

from argparse import ArgumentParser, Namespace
from typing import Any

from .arguments import add_camera_options, camera_options, path


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=path, help="one recording's folder or file")
    add(
        "-o",
        "--output",
        type=path,
        metavar="FILE",
        help="default: calibration.yaml in the recording",
    )
    add("--overwrite", action="store_true", help="replace that file, and its picture")
    add_camera_options(parser)


def run(options: Namespace) -> None:
    from evdeblur.calibration.pictures import before_and_after
    from evdeblur.calibration.verdicts import calibrated
    from evdeblur.data import (
        UserError,
        applied_to,
        is_container,
        open_recording,
        write_calibration,
        write_image,
    )

    home = options.recording.parent if is_container(options.recording) else options.recording
    output = options.output or home / "calibration.yaml"
    if output.suffix not in (".yaml", ".yml"):
        raise UserError(f"The output must end in .yaml, not {output}.")
    picture = output.with_suffix(".png")
    if not options.overwrite and (taken := [file for file in (output, picture) if file.exists()]):
        raise UserError(f"{taken[0]} exists. Give --overwrite to replace it, or another -o FILE.")

    # It starts from the recording itself and what the user gives, not from an earlier file.
    given: dict[str, Any] = {"calibration": False} | camera_options(options)
    recording = open_recording(options.recording, **given)
    notices: list[str] = []

    def refuse(message: str) -> None:
        raise UserError(message)

    result, finding = calibrated(recording, refuse, notices.append)
    if finding.state != "fits":
        raise UserError(f"{recording.name} cannot be calibrated, since {finding.reason}.")
    calibration = applied_to(result).calibration
    write_image(picture, before_and_after(recording, result))
    write_calibration(output, calibration)
    print("\n".join(notices) or "The events fit the frames as they are.")
    threshold = f"; contrast threshold {calibration.threshold:g}" if calibration.threshold else ""
    print(f"Agreement {finding.agreement:.2f} of 1{threshold}. Wrote {output} and {picture}")
