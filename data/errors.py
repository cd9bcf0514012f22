"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
