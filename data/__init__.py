"""Events, voxel grids, recordings, loaders and simulation. Import it as `evdeblur.data`."""

from .catalog import DataSettings, Split, describe_dataset, fingerprint, load_split
from .checking import Report
from .clips import Augmentation, ClipKey, Clips, clip_indices, image_tensor
from .datasets.published import PUBLISHED
from .diagnosis import check_clocks, clear_level, diagnose
from .drawing import captioned, draw_events, grid_of
from .errors import UserError, reading, refuse_newer
from .event_files import open_events
from .events import Events, EventSource
from .files import contents, list_files, list_folders, locked, partners, some, write_whole
from .hdf5 import Hdf5Events
from .images import (
    IMAGE_SUFFIXES,
    Array,
    Image,
    quantise,
    read_image,
    to_grey,
    to_rgb,
    write_disparity,
    write_image,
)
from .limits import MAX_SIDE, check_size
from .opening import CameraOptions, adjust, from_arrays, open_recording
from .prepare import Preparation
from .recording import Recording
from .sampling import SampleOrder
from .settings import Settings
from .simulation.esim import Sensor
from .simulation.footage import FootageSettings, simulate_footage, write_scene
from .simulation.scenes import Scene, SceneSettings
from .voxel import Encoding, Window, normalise, voxelise
from .yaml_files import parse_yaml, read_yaml

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_SIDE",
    "PUBLISHED",
    "Array",
    "Augmentation",
    "CameraOptions",
    "ClipKey",
    "Clips",
    "DataSettings",
    "Encoding",
    "EventSource",
    "Events",
    "FootageSettings",
    "Hdf5Events",
    "Image",
    "Preparation",
    "Recording",
    "Report",
    "SampleOrder",
    "Scene",
    "SceneSettings",
    "Sensor",
    "Settings",
    "Split",
    "UserError",
    "Window",
    "adjust",
    "captioned",
    "check_clocks",
    "check_size",
    "clear_level",
    "clip_indices",
    "contents",
    "describe_dataset",
    "diagnose",
    "draw_events",
    "fingerprint",
    "from_arrays",
    "grid_of",
    "image_tensor",
    "list_files",
    "list_folders",
    "load_split",
    "locked",
    "normalise",
    "open_events",
    "open_recording",
    "parse_yaml",
    "partners",
    "quantise",
    "read_image",
    "read_yaml",
    "reading",
    "refuse_newer",
    "simulate_footage",
    "some",
    "to_grey",
    "to_rgb",
    "voxelise",
    "write_disparity",
    "write_image",
    "write_scene",
    "write_whole",
]
