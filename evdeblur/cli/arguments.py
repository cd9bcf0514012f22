"""Arguments that several commands share."""

from argparse import ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

CONFIG_HELP = "a YAML file, or a shipped config such as demo or cmta/gopro"


def usage_error(message: str) -> NoReturn:
    """For options that do not go together. The message is printed under the command's usage."""
    raise ArgumentError(None, message)


def path(text: str) -> Path:
    return Path(text).expanduser()


def labelled(text: str) -> tuple[str, str]:
    """[LABEL=]FILE, where either may hold a `=` of its own."""
    splits = [("", text), *((text[:k], text[k + 1 :]) for k, c in enumerate(text) if c == "=")]
    return next((split for split in splits if split[1] and path(split[1]).exists()), splits[-1])


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def number(text: str) -> int | float:
    """An integer stays one, so that an epoch-sized offset keeps its digits."""
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as train.lr=1e-4")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that this job did not write"
    )


def add_weights_config(parser: ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="names the model of a bare state dict")


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust",
        action="append",
        metavar="PART",
        help="allow importing this part, or any part of this file, that the checkpoint names",
    )


def add_camera_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("sources, in place of the recording's own").add_argument
    add("--events", type=path, metavar="PATH", help="a file of events, or a folder of them")
    add("--frames", type=path, metavar="DIR|VIDEO")
    add("--exposures", type=path, metavar="FILE", help="the frames' times, or trigger edges")
    add("--exposure", type=float, metavar="LENGTH", help="in the unit of the frames' times")
    add(
        "--timestamp", choices=["start", "middle", "end"], help="what a frame's time marks (middle)"
    )
    add("--white", type=float, metavar="LEVEL", help="the frames' full brightness, such as 4095")
    add("--exposure-edge", choices=["rising", "falling"], help="Prophesee: opens an exposure")
    add("--trigger-channel", type=int, metavar="N", help="Prophesee: the strobe's channel")
    add("--event-topic", metavar="TOPIC", help="a ROS topic, or a group in a file with several")
    add("--frame-topic", metavar="TOPIC", help="likewise")
    add = parser.add_argument_group("corrections, which are then kept as given").add_argument
    add("--calibration", type=path, metavar="FILE", help="in place of calibration.yaml")
    add("--homography", type=path, metavar="FILE", help="3x3, from event pixels to frame pixels")
    add("--flip-polarity", action="store_true", help="the events' p > 0 means darker")
    add("--swap-xy", action="store_true", help="the events' x is the row")
    add("--time-scale", type=float, metavar="X", help="multiplies the events' times")
    add("--time-offset", type=number, metavar="T", help="is then added to them")


def given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The options of these names that the user set."""
    return {n: v for n in names if (v := getattr(options, n, None)) is not None and v is not False}


def camera_options(options: Namespace) -> dict[str, Any]:
    from evdeblur.data.formats.contents import CameraOptions

    return given(options, CameraOptions.model_fields)
