"""Events, encodings, recordings, loaders and simulation. Import it as `evdeblur.data`."""

from .events.arrays import Events
from .recording import Recording

__all__ = ["Events", "Recording"]
