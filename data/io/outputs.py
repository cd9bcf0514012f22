"""The rule for every command that writes: it replaces only what the same job wrote.

A hidden record beside the files names the job, with a checksum of each file, so a file that
someone has edited since is theirs. Make an `Output` before any work, since that is what refuses:

    settings, ours = [weights, tile, stamp(source)], written_by_release(folder, source)
    output = Output(folder, "deblur", names, {"recording": source}, overwrite, settings, ours)
    with output.resuming():
        for name in names:
            if not (folder / name).exists():  # else an unfinished run wrote it
                write_whole(folder / name, ...)

Short work uses `writing`, and a folder that must be whole or absent uses `building`.
"""

import errno
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from ..errors import UserError, refuse_newer, some
from .files import write_whole

FORMAT_VERSION = 1
ADVICE = "Choose another output, or give --overwrite."
SCRATCH = ".scratch"  # in a folder that is being built, for what is no part of the result
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class Output:
    def __init__(
        self,
        folder: Path,
        label: str,
        names: Collection[str],
        job: Mapping[str, Any],
        overwrite: bool = False,
        settings: object = None,
        ours: Collection[str] = (),
    ) -> None:
        """`names` are the files or folders to write in `folder`, and `label` names their record.

        Runs with an equal `job` may replace each other's files. One goes on from another only if
        their `settings`, all else that the result depends on, are equal too. Both are JSON, with
        paths. `ours` are names known to be this job's where there is no record.
        """
        self.folder, self.names, self.overwrite, self.ours = folder, names, overwrite, ours
        self.record = folder / f".{label}.evdeblur"
        self.run = {"job": json.loads(_as_json(job)), "settings": _digest(settings)}
        self._check()

    @classmethod
    def file(cls, path: Path, job: Mapping[str, Any], overwrite: bool = False) -> Self:
        return cls(path.parent, path.name, [path.name], job, overwrite)

    def _check(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise UserError(f"The output {self.folder} is a file. Name a folder.")
        before = self._read_record()
        written = before["files"] if before else dict.fromkeys(self.ours)
        held = {name for name in (*self.names, *written) if os.path.lexists(self.folder / name)}
        intact = {
            name
            for name in written.keys() & held
            if written[name] is None or written[name] == _checksum(self.folder / name)
        }
        stale = sorted(intact.difference(self.names))
        foreign = [name for name in self.names if name in held and name not in intact]
        now, then = self.run["job"], (before or self.run)["job"]
        same_run = before is not None and before.items() >= self.run.items() and not foreign
        self.replaced = [*foreign, *(intact if before else intact.difference(stale))]
        self.resumes = same_run and None in written.values()
        self.is_finished = same_run and not self.resumes and intact == written.keys()
        if self.overwrite:
            return
        if foreign:
            cause = f"{some(foreign)}, which this job did not write, or which changed since"
        elif then != now and intact:
            changes = [f"{k} was {then.get(k)}" for k in then | now if then.get(k) != now.get(k)]
            cause = f"{some(sorted(intact))} from another job ({'; '.join(changes)})"
        elif stale:
            cause = f"{some(stale)} from an earlier run, which would be left among the new results"
        else:
            return
        raise UserError(f"{self.folder} already holds {cause}. {ADVICE}")

    def _read_record(self) -> dict[str, Any] | None:
        if not self.record.exists():
            return None
        try:
            stored = json.loads(self.record.read_bytes())
            refuse_newer(stored, FORMAT_VERSION, self.record)
            files = {  # a record gives no right to anything outside its folder
                name: checksum
                for name, checksum in stored["files"].items()
                if not Path(name).anchor and Path(name).name and ".." not in Path(name).parts
            }
            return {"job": dict(stored["job"]), "settings": stored["settings"], "files": files}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            if self.overwrite:
                return None
            raise UserError(f"{self.record} is not a record of ours. {ADVICE}") from error

    def _write_record(self, folder: Path, finished: bool = True) -> None:
        files = {
            name: _checksum(folder / name) if finished else None
            for name in sorted(self.names)
            if not finished or (folder / name).exists()
        }
        stored = {"format_version": FORMAT_VERSION, **self.run, "files": files}
        write_whole(folder / self.record.name, json.dumps(stored, indent=1) + "\n")

    def _remove(self, names: Collection[str]) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The old files stay until the block replaces them."""
        self._check()
        yield
        self._remove(set(self.replaced).difference(self.names))
        self._write_record(self.folder)

    @contextmanager
    def resuming(self) -> Iterator[None]:
        """Within the block, any of `names` that exists was written by this very run."""
        with locked(self.folder):
            self._check()
            if not self.resumes:
                self._remove(self.replaced)
                self._write_record(self.folder, finished=False)
            yield
            self._write_record(self.folder)

    @contextmanager
    def building(self) -> Iterator[Path]:
        """A hidden folder to fill. Its content replaces the old only when it is whole.

        After an interruption, but not after an error, the very same run finds there what it left.
        """
        folder = self.folder.absolute()
        work = folder.with_name(f".{folder.name}.partial")
        partial, failure = work / f".{_digest(self.run)}", None
        with locked(work):
            for other in set(work.glob("*/")) - {partial}:
                shutil.rmtree(other)
            partial.mkdir(exist_ok=True)
            try:
                yield partial
                self._write_record(partial)
                self._check()
                self._remove(self.replaced)
                if (partial / SCRATCH).exists():
                    (partial / SCRATCH).rename(work / SCRATCH)
                if folder.exists():  # Windows cannot rename onto a folder, even an empty one
                    for made in sorted(partial.iterdir()):  # the hidden record goes first
                        made.replace(folder / made.name)
                else:
                    partial.rename(folder)
            except Exception as error:
                failure = error
        shutil.rmtree(work, ignore_errors=True)
        if failure:
            raise failure


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other jobs out. The system frees the lock however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:  # unlike flock, this works over NFS and is not inherited by loader workers
                os.lockf(file.fileno(), os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError) as error:
            raise UserError(
                f"Another job is writing to {folder}. Stop it, or choose another output."
            ) from error
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            # A marker file in the lock's place would outlive a killed job, and block its restart.
            print(
                f"The file system of {folder} has no locks ({error.strerror}), so nothing keeps "
                "a second job out. Take care to run only one there.",
                file=sys.stderr,
            )
        yield


def stamp(*inputs: Path | None) -> str:
    """For `settings`: it changes when a file in `inputs` does, and reads none of them."""
    states = [(f, f.stat()) for path in filter(None, inputs) for f in files_in(path)]
    return _digest([(file, state.st_size, state.st_mtime_ns) for file, state in states])


def files_in(path: Path) -> list[Path]:
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file()]


def _checksum(path: Path) -> str:
    sums = {}
    for file in files_in(path):
        with file.open("rb") as content:
            name = file.relative_to(path).as_posix()
            sums[name] = hashlib.file_digest(content, "sha256").hexdigest()
    return _digest(sums)


def _as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=lambda path: str(Path(path).resolve()))


def _digest(value: object) -> str:
    return hashlib.sha256(_as_json(value).encode()).hexdigest()[:16]


def written_by_release(folder: Path, recording: Path) -> list[str]:
    """For `ours`: what `deblur` wrote of this recording when deblur.json was its only record."""
    try:
        report = json.loads((folder / "deblur.json").read_bytes())
        if "output_white" not in report or not recording.samefile(report["recording"]):
            return []
    except (OSError, ValueError, LookupError, TypeError):
        return []
    patterns = "[!.]*.png", "disparity/[!.]*.png", "sequence/*/[!.]*.png", "before-after.mp4"
    found = (path for pattern in patterns for path in folder.glob(pattern))
    return ["deblur.json", *(path.relative_to(folder).as_posix() for path in found)]
