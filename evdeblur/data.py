"""In a checkout, makes the top-level `data/` folder importable as `evdeblur.data`.

The wheel leaves this file out and installs the folder in its place, because a top-level package
named `data` would collide with the `data.py` of most users' projects.
"""

import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(
    __name__, Path(__file__).resolve().parents[1] / "data" / "__init__.py"
)
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
