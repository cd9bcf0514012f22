"""`data.cache`: `auto` belongs to its job, and only a folder that the user names lasts."""

import logging
import math
import os
import platform
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.datasets.identity import digest
from evdeblur.data.errors import UserError
from evdeblur.data.io.array_store import PARTIAL
from evdeblur.data.io.checksums import stamp
from evdeblur.data.io.job_folders import (
    JobFolder,
    remove_abandoned,
    temporary_places,
    why_no_local_disk,
)
from evdeblur.data.parts import is_own
from evdeblur.data.sampling.cache import Cache, Place
from evdeblur.data.sampling.clips import Clips
from evdeblur.data.sampling.keys import KeyFile, code_digest
from evdeblur.data.scopes import INPUT_PATH, MACHINE, keys_with

from .filling import Stopped, bytes_each, fill, in_threads, in_units, require_room, shares

Say = Callable[[str], None]

SHARE = 0.5  # of the free space that `auto` may take; checkpoints and other jobs need room too
RESERVE = 0.25  # ... and that must still be free as it fills
ABANDONED = 24 * 3600  # seconds after which no job is still writing a partial file

_LOG = logging.getLogger(__name__)
times_made: Counter[str] = Counter()  # how often this process has made each kind of `auto` cache


def _never() -> bool:
    return False


def use_cache(
    clips: Clips,
    data: DataSettings,
    say: Say,
    stopped: Stopped = _never,
    log: Say = _LOG.info,
    reads: float = math.inf,
) -> None:
    """Fill the cache and have `clips` read it. Any number of processes may do so at once.

    Args:
        say: Is told if `auto` has to go on without a cache.
        log: Is told where the cache is, and how large.
        reads: How many exposures the job will read.
    """
    remove_abandoned()
    if not data.cache:
        return
    if data.cache != "auto":
        home = Path(os.path.expanduser(data.cache)).absolute()  # noqa: PTH111
        try:
            clips.cache = _lasting_cache(clips, data, home, stopped, log)
        except OSError as error:
            raise UserError(
                f"The sample cache cannot be kept in {home}: {error.strerror}. Choose another "
                "data.cache, or false."
            ) from error
        return
    # Simulated scenes have the pool, and a user's loader may give other data at each reading.
    if data.name != "simulated" and not is_own(data.name) and reads >= len(clips):
        _use_temporary(clips, data, say, stopped, log)


def _use_temporary(clips: Clips, data: DataSettings, say: Say, stopped: Stopped, log: Say) -> None:
    name = _job_name(clips, data)
    places = clips.places()
    causes = []
    size = len(places) * bytes_each(clips.cache_in(Path()), places)
    for place in temporary_places():
        cause = why_no_local_disk(place)
        if cause:
            causes.append(f"{place}: {cause}")
            continue
        try:
            with ExitStack() as undo:
                folder = JobFolder(place, name)
                undo.callback(folder.close)
                _fill_temporary(clips.cache_in(folder.path), places, size, stopped, log)
                undo.pop_all()
        except OSError as error:
            causes.append(f"{place}: {error.strerror}")
        else:
            clips.cache = replace(clips.cache_in(folder.path), temporary=folder)
            return
    say(
        f"There is no place for the sample cache on {platform.node()} ({'; '.join(causes)}). "
        "Loading goes on without it, more slowly; data.cache=FOLDER names a place."
    )


def _fill_temporary(
    cache: Cache, places: list[Place], size: float, stopped: Stopped, log: Say
) -> None:
    there = _size_of(cache.folder)  # by the job's other ranks
    free = require_room(cache.folder, size - there, SHARE)
    log(
        f"The sample cache takes about {in_units(size)} in {cache.folder} on {platform.node()}, "
        "until this job ends."
    )
    try:
        fill(cache, places, stopped, RESERVE * free)
    except OSError:
        shutil.rmtree(cache.folder, ignore_errors=True)  # so that the other ranks give up too
        raise


def _job_name(clips: Clips, data: DataSettings) -> str:
    """The same on all ranks of a job. No two jobs that run at once meet at one address."""
    address = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or not all(address):
        return uuid.uuid4().hex[:16]
    kind = digest([address, _sample_format(clips), data.model_dump_json(), data.folder.resolve()])
    times_made[kind] += 1
    return digest([kind, times_made[kind]])


def _sample_format(clips: Clips) -> list[object]:
    """All but the data that decides what an exposure's file holds."""
    encoding = clips.encoding
    return [
        code_digest("events", "sampling"),
        (encoding.name, sorted(encoding.options.items())),
        (clips.outputs, clips.disparity, clips.augmentation.reverse, bool(clips.degrade.amounts())),
    ]


def settings_of_samples(data: DataSettings) -> str:
    """Those that decide what a simulated exposure's file holds, as JSON."""
    left_out = keys_with(DataSettings, MACHINE).keys() - keys_with(DataSettings, INPUT_PATH).keys()
    left_out.add("degrade")  # it acts on a sample that has been read from the cache
    return data.model_dump_json(exclude=left_out)


def _lasting_cache(
    clips: Clips, data: DataSettings, home: Path, stopped: Stopped, log: Say
) -> Cache | None:
    """It adds what is missing, and removes nothing that another job could read."""
    contents = _sample_format(clips)
    if data.name == "simulated":  # all follows from the settings, and reading is what takes long
        photos: object = data.simulated.photos
        if data.simulated.photos:
            photos = stamp(Path(data.simulated.photos).expanduser())
        settings = settings_of_samples(data)
        contents += [code_digest("."), settings, photos, clips.recordings[0].provenance]
    cache = clips.cache_in(home / f"samples-{digest(contents)}")
    cache.folder.mkdir(parents=True, exist_ok=True)
    if data.name != "simulated":
        cache = replace(cache, keys=_keys(cache, is_own(data.name), stopped))
    if stopped():
        return None

    paths = {cache.path(*place): place for place in clips.places()}
    missing = [place for path, place in paths.items() if not path.exists()]
    each = bytes_each(cache, missing) if missing else 0
    needed = each * sum(not cache.path(*place).exists() for place in missing)  # ranks fill at once
    require_room(cache.folder, needed)
    size = needed + sum(map(_file_size, paths))
    log(f"The sample cache takes about {in_units(size)} in {cache.folder}, and stays.")
    others = sum(map(_size_of, home.glob("samples-*"))) - sum(map(_file_size, paths))
    if others > max(size / 10, 1e6):
        log(f"Another {in_units(others)} in {home} is of other data or settings.")
    _remove_partial_files(cache.folder)
    fill(cache, list(paths.values()), stopped, reserve=each)
    return cache


def _keys(cache: Cache, own_loader: bool, stopped: Stopped) -> list[list[str]]:
    """Which files a user's loader reads is unknown, so all its data is read each time."""
    found: dict[int, list[str]] = {}
    for share in shares(range(len(cache.recordings))):
        for which in share:
            if which in found:
                continue
            if own_loader:
                found[which] = _read_keys(cache, which, stopped)
                continue
            file = KeyFile.of(cache.recordings[which], cache.folder)
            keys = file.read()
            if keys is None:
                keys = _read_keys(cache, which, stopped)
                if not stopped():
                    file.write(keys)
            found[which] = keys
    return [found[which] for which in sorted(found)]


def _read_keys(cache: Cache, which: int, stopped: Stopped) -> list[str]:
    def key(index: int) -> str:
        return "" if stopped() else cache.key(which, index)

    recording = cache.recordings[which]
    return in_threads(key, range(len(recording)), f"Reading {recording.name}")


def _remove_partial_files(folder: Path) -> None:
    """Those of jobs that were killed."""
    for file in folder.glob(f".*{PARTIAL}"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > ABANDONED:
                file.unlink()


def _size_of(folder: Path) -> int:
    return sum(map(_file_size, folder.glob("*.*")))


def _file_size(file: Path) -> int:
    """Another process may rename or remove it at any time."""
    with suppress(OSError):
        return file.stat().st_size
    return 0
