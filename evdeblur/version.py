"""The release. It has a file of its own, so that every folder may import it."""

__version__ = "0.4.0"
