"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class UserError(Exception):
    """Bad input. The message names the file or setting, the cause and, if there is one, the fix."""


@contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Name the file when the library that reads it fails; libraries raise whatever they like."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except Exception as error:
        raise UserError(
            f"{path} cannot be read as {kind}; it may be damaged or cut off ({error})."
        ) from error


def refuse_newer(stored: Mapping[str, Any], known: int, source: object) -> None:
    """Refuse what has a later `format_version` than the one that this release writes."""
    if stored["format_version"] > known:
        raise UserError(f"{source} was written by a newer evdeblur. Upgrade to read it.")
