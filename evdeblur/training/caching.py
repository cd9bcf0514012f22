"""`data.cache`: where a training split's cache lies, what it is keyed on, and filling it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.datasets.identity import digest, fingerprint
from evdeblur.data.errors import UserError
from evdeblur.data.parts import is_own
from evdeblur.data.sampling.cache import Cache
from evdeblur.data.sampling.clips import Clips
from evdeblur.data.sources import source_files
from evdeblur.runtime.devices import cpu_count, ranks_here

FORMAT_VERSION = 1  # a part of the key: a cache can always be made again
MOST_THREADS = 8  # each holds a whole frame's grid


def use_cache(
    clips: Clips,
    data: DataSettings,
    say: Callable[[str], None],
    stopped: Callable[[], object] = bool,
) -> None:
    """Fill the cache and have `clips` read it. Any number of processes may do so at once."""
    auto = data.cache == "auto"
    # Simulated scenes have the pool, and only its author knows what a loader's samples depend on.
    if not data.cache or (auto and (data.name == "simulated" or is_own(data.name))):
        return
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "evdeblur")
    home = Path(os.path.expanduser(usual if auto else data.cache)).absolute()  # noqa: PTH111
    purpose, content, size = _survey(clips, data, home)
    cache = clips.cache_in(home / f"samples-{purpose}-{content}")
    try:
        for outdated in set(home.glob(f"samples-{purpose}-*")) - {cache.folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        if missing := [place for place in clips.places() if not cache.path(*place).exists()]:
            cache.folder.mkdir(parents=True, exist_ok=True)
            needed, free = size * len(missing), shutil.disk_usage(home).free
            if needed > (free / 2 if auto else free):  # checkpoints need room too
                raise OSError(0, f"it needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")
            _fill(cache, missing, stopped)
    except OSError as error:
        shutil.rmtree(cache.folder, ignore_errors=True)
        problem = f"The sample cache cannot be kept in {home}: {error.strerror}."
        if not auto:
            raise UserError(f"{problem} Choose another data.cache, or false.") from error
        say(f"{problem} Loading goes on without it, more slowly; data.cache=FOLDER names a place.")
        return
    clips.cache = cache


def _survey(clips: Clips, data: DataSettings, home: Path) -> tuple[str, str, float]:
    """Digests of what is to be cached and of what that holds now; and the bytes of an exposure."""
    cache, own = clips.cache_in(home), [data.name] * is_own(data.name)
    entries = [cache.make(*clips.locate(number)) for number in {0, len(clips) // 2}]
    purpose = [
        data.model_dump_json(exclude={"root", "cache", "calibration", "allow_misfit", "degrade"}),
        (clips.encoding.name, clips.encoding.options, clips.disparity, list(entries[0])),
        [(r.name, len(r), r.provenance) for r in clips.recordings],
    ]
    content = [
        FORMAT_VERSION,
        sorted(_file_states(data.folder, home)),
        own and (fingerprint(clips.recordings, data, "train"), source_files(own)),
        *(array for entry in entries for array in entry.values()),  # these show a change of code
    ]
    size = fmean(sum(array.nbytes for array in entry.values()) for entry in entries)
    return digest(purpose), digest(content), size


def _file_states(root: Path, home: Path) -> Iterator[tuple[str, int, int]]:
    """Name, size and time of every file, since the fingerprint only samples a large dataset."""
    paths = [root] * root.is_file()
    for folder, inner, names in os.walk(root, followlinks=True):
        inner[:] = [n for n in inner if n[0] != "." and Path(folder, n).absolute() != home]
        if "state.pt" in names:  # a run that lies among its data
            inner.clear()
        else:
            paths += [Path(folder, name) for name in names if name[0] != "."]
    for path in filter(Path.is_file, paths):
        yield os.path.relpath(path, root), (state := path.stat()).st_size, state.st_mtime_ns


def _fill(cache: Cache, missing: list[tuple[int, int]], stopped: Callable[[], object]) -> None:
    """A rank makes its own share, and then whatever it does not see of the others'."""
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    for left in cache.folder.glob(".*.partial"):  # by a job that was killed
        with suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > 600:
                left.unlink()

    def add(place: tuple[int, int]) -> None:
        if not stopped() and not cache.path(*place).exists():
            cache.write(*place, cache.make(*place))

    order = [place for share in range(ranks) for place in missing[(rank + share) % ranks :: ranks]]
    label, quiet = f"Caching samples in {cache.folder}", bool(rank) or None
    with (
        ThreadPoolExecutor(min(max(cpu_count() // ranks_here(), 1), MOST_THREADS)) as threads,
        closing(threads.map(add, order)) as added,  # type: ignore[type-var]
    ):
        for _ in tqdm(added, label, len(order), leave=False, unit="frame", delay=2, disable=quiet):
            pass
