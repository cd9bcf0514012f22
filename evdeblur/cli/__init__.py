"""The `evdeblur` command. Commands import what they need when they run, so --help is quick."""

import os
import signal
import sys
import threading
from argparse import ArgumentError, ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from evdeblur import __version__

from .arguments import Arguments

# Huge pages spare the CPU most page faults on large tensors. torch reads this as it loads.
TORCH_ENVIRONMENT = {"THP_MEM_ALLOC_ENABLE": "1"}

# Each is a module here, with `declare(add)` and `run(options)`. Its docstring is the help.
COMMANDS = (
    "deblur",
    "calibrate",
    "train",
    "test",
    "score",
    "table",
    "reproduce",
    "sweep",
    "figure",
    "simulate",
    "prepare",
    "check",
    "import-stednet",
    "export",
)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    commands = {name: import_module(f".{name.replace('-', '_')}", __name__) for name in COMMANDS}
    if not arguments or arguments[0] not in commands:
        top = ArgumentParser("evdeblur", description="Motion deblurring with an event camera.")
        top.add_argument("--version", action="version", version=f"evdeblur {__version__}")
        listing = top.add_subparsers(title="commands", required=True, metavar="COMMAND")
        for name, command in commands.items():
            listing.add_parser(name, help=command.__doc__)
        top.parse_args(arguments or ["--help"])
    command = commands[arguments[0]]
    parser = ArgumentParser(f"evdeblur {arguments[0]}", description=command.__doc__)
    command.declare(Arguments(parser))
    options = parser.parse_intermixed_args(arguments[1:])
    try:
        return report_errors(lambda: command.run(options))
    except ArgumentError as error:
        parser.error(str(error))


def report_errors(work: Callable[[], int | None]) -> int:
    """The exit status of `work`. A user's mistake is printed without a traceback."""
    for name, value in TORCH_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    try:
        from evdeblur.data.errors import UserError
        from evdeblur.data.parts import raised_in_own_code
        from evdeblur.runtime.devices import is_out_of_memory, keep_freed_memory
    except ImportError as error:
        hint = "pip install -r requirements.txt"
        if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb")):
            hint = (
                "pip uninstall -y opencv-python && "
                "pip install --force-reinstall --no-deps opencv-python-headless"
            )
        return _fail(f"A library cannot be loaded ({error}). Run: {hint}")
    keep_freed_memory()
    try:
        with _exiting_on_sigterm():
            return work() or 0
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 141
    except OSError as error:
        if raised_in_own_code(error):
            raise
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except KeyboardInterrupt:
        return 130
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        return _fail("Out of memory. Work in tiles: --tile 512 to deblur, test.tile=512 to test.")


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Python would die on the spot, and leave its temporary files behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 1
