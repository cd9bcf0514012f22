"""Events, encodings, recordings, loaders and simulation. Import it as `evdeblur.data`."""

from .corrections import applied_to, correct, give, uncorrected
from .datasets.catalog import DATASETS, SECTIONS, DataSettings, Split, load_split, takes
from .datasets.counts import PUBLISHED_COUNTS, departures
from .datasets.identity import (
    describe_dataset,
    fingerprint,
    fingerprint_v1,
    mark_of,
    training_marks,
    truth_of,
)
from .datasets.prepare import Preparation
from .datasets.recordings import has_splits
from .degrading import Degrade
from .errors import UserError, reading, refuse_newer
from .events.arrays import Events, EventSource
from .events.encodings import ENCODINGS, Encoding
from .events.views import Flips, Window
from .formats.arrays import from_arrays
from .formats.calibration_file import write_calibration
from .formats.contents import CameraOptions
from .formats.hdf5 import Hdf5Events
from .formats.layouts import INPUT_FOLDERS, find_recordings, is_container, is_recording
from .formats.opener import open_recording
from .io.drawing import captioned, draw_events, grid_of
from .io.files import contents, list_files, list_folders, partners, some, write_whole
from .io.images import (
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
from .io.lazy import Lazy
from .io.limits import MAX_SIDE, check_size
from .io.locks import locked
from .io.white import White
from .io.yaml_files import parse_yaml, read_yaml
from .parts import Kind, describe_value, is_own, raised_in_own_code, spell_out
from .recording import Recording
from .sampling.clips import Augmentation, ClipKey, Clips
from .sampling.inputs import Inputs, clip_indices, image_tensor, plain_grid, polarity_sum
from .sampling.order import SampleOrder
from .settings import Count, Settings, Weight, checked, flatten
from .simulation.esim import Sensor
from .simulation.footage import FootageSettings, simulate_footage, write_scene
from .simulation.real_events import RealEventSettings, blur_recording
from .simulation.scenes import Scene, SceneSettings
from .sources import source_files
