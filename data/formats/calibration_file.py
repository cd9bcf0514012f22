"""calibration.yaml: what `evdeblur calibrate` found, which the opener then applies."""

import re
from pathlib import Path

import yaml

from ..corrections import Calibration
from ..errors import UserError, refuse_newer
from ..io.files import write_whole
from ..io.yaml_files import read_yaml
from ..settings import checked

FORMAT_VERSION = 1
NAME = "calibration.yaml"

_OUR_KEYS = re.compile(rb"\b(format_version|flip_polarity|swap_xy|time_scale|hot_pixels)\b")
_HEADING = """\
# Written by `evdeblur calibrate`; docs/calibration.md explains the keys.
# An event's time x time_scale + time_offset is its time on the frames' clock.
"""


def find_calibration(folder: Path) -> Path | None:
    """In the recording's folder, or in the folder of recordings that holds it or its split."""
    folder = folder.absolute()
    above = folder.parents[: 2 if folder.parent.name in ("train", "val", "test") else 1]
    files = (place / NAME for place in (folder, *above))
    return next((path for path in files if path.is_file() and _is_ours(path)), None)


def _is_ours(path: Path) -> bool:
    """Other tools use this name too, for files that need not even be plain YAML."""
    return bool(_OUR_KEYS.search(path.read_bytes().replace(b"\0", b"")))


def read_calibration(path: Path) -> Calibration:
    values = read_yaml(path)
    if not isinstance(values, dict) or not isinstance(values.setdefault("format_version", 1), int):
        raise UserError(
            f"{path} must hold `key: value` lines, as `evdeblur calibrate` writes them."
        )
    refuse_newer(values, FORMAT_VERSION, path)
    del values["format_version"]
    return checked(Calibration, values, path)


def write_calibration(path: Path, calibration: Calibration) -> None:
    values = {"format_version": FORMAT_VERSION, **calibration.model_dump(mode="json")}
    write_whole(path, _HEADING + yaml.safe_dump(values, sort_keys=False, default_flow_style=None))
