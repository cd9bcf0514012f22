"""`UserError`: a mistake that the command line reports without a traceback."""

from evdeblur.data import UserError

__all__ = ["UserError"]
