"""The rule for every command that writes: it replaces only what the same job wrote.

A job is its input's content and the options that shape its result. A hidden record beside the files
names it, and a file is ours only if that record holds its checksum. So a file that someone has
edited is theirs. Make an `Output` before any work, since that is what refuses:

    output = Output(folder, "deblur", names, {INPUT: stamp(source)}, overwrite)
    with output.resuming():
        for name in names:
            if not output.has_written(name):  # before an interruption
                output.write(name, ...)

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

from ..errors import UserError, some
from .files import as_json, checksum, json_digest, write_whole
from .records import Record, Run

ADVICE = "Choose another output, or give --overwrite."
SCRATCH = ".scratch"  # in a folder that is being built, for what is no part of the result
INPUT = "input checksum"  # the key under which a job names its input
_NOT_OURS = "which this job did not write, or which changed since"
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
        additions: Collection[str] = (),
    ) -> None:
        """`names` are the files or folders to write in `folder`, and `label` names their record.

        Runs with an equal `job` may replace each other's files. One goes on from another only if
        their `settings`, all else that the result depends on, are equal too. Both are JSON, with
        paths. `additions` are keys of `job` that only add files, and are None without them.
        """
        self.folder, self.names, self.overwrite = folder, names, overwrite
        self.additions = additions
        self.record = Record(folder / f".{label}.evdeblur")
        self.job, self.settings = json.loads(as_json(job)), json_digest(settings)
        self._check()

    @classmethod
    def file(cls, path: Path, job: Mapping[str, Any], overwrite: bool = False) -> Self:
        return cls(path.parent, path.name, [path.name], job, overwrite)

    def _check(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise UserError(f"The output {self.folder} is a file. Name a folder.")
        before = self._read_record()
        written = before.files if before else {}
        held = {name for name in (*self.names, *written) if os.path.lexists(self.folder / name)}
        found = {name: _checksum_of(self.folder / name) for name in held & written.keys()}
        self._ours = {name: found[name] for name in found if found[name] in written[name]}
        foreign = [name for name in self.names if name in held and name not in self._ours]
        self.replaced = [*foreign, *self._ours]
        self.resumes = self.is_finished = False
        if before and (before.job, before.settings) == (self.job, self.settings) and not foreign:
            self.resumes = not before.finished
            self.is_finished = before.finished and self._ours.keys() == written.keys()
        if self.overwrite:
            return
        if foreign:
            raise self._refusal(f"{some(foreign)}, {_NOT_OURS}")
        if before and self._ours and (changes := self._changes(before.job)):
            raise self._refusal(f"{some(sorted(self._ours))} from another job ({changes})")
        if stale := sorted(self._ours.keys() - set(self.names)):
            raise self._refusal(
                f"{some(stale)} from an earlier run, which would be left among the new results"
            )

    def _refusal(self, cause: str) -> UserError:
        return UserError(f"{self.folder} already holds {cause}. {ADVICE}")

    def _changes(self, then: dict[str, Any]) -> str:
        """From an earlier job to this one, in words."""
        if INPUT in self.job and INPUT not in then:
            return "its record has no checksum of the input, as in evdeblur 0.3 and before"
        changes = []
        for key in then | self.job:
            was, now = then.get(key), self.job.get(key)
            if was == now or (key in self.additions and None in (was, now)):
                continue
            if key.endswith(" checksum"):
                changes.append(f"the {key} differs")
            elif was is None:
                changes.append(f"{key} was not given to it")
            else:
                changes.append(f"{key} was {was}")
        return "; ".join(changes)

    def _read_record(self) -> Run | None:
        try:
            return self.record.read()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            if self.overwrite:
                return None
            raise UserError(f"{self.record.path} is not a record of ours. {ADVICE}") from error

    def _record_all_in(self, folder: Path) -> None:
        there = [name for name in self.names if (folder / name).exists()]
        files = {name: _checksum_of(folder / name) for name in there}
        Record(folder / self.record.path.name).finish(self.job, self.settings, files)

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
        self._record_all_in(self.folder)

    @contextmanager
    def resuming(self) -> Iterator[None]:
        """Goes on from an unfinished run of the very same. Add files with `write` or `adopt`."""
        with locked(self.folder):
            self._check()
            if not self.resumes:
                self._remove(self.replaced)
                self._ours = {}
                self.record.begin(self.job, self.settings)
            yield
            self.record.finish(self.job, self.settings, self._ours)

    def has_written(self, name: str) -> bool:
        return name in self._ours

    def write(self, name: str, content: bytes | str) -> None:
        content = content.encode() if isinstance(content, str) else content
        self._claim(name, _checksum_of_bytes(content))
        write_whole(self.folder / name, content)

    def adopt(self, name: str, made: Path) -> None:
        """Give a finished file its name."""
        self._claim(name, _checksum_of(made))
        made.replace(self.folder / name)

    def _claim(self, name: str, new: str) -> None:
        """The record learns of a file before it appears, so no stop can leave it unknown."""
        path = self.folder / name
        is_foreign = os.path.lexists(path) and _checksum_of(path) != self._ours.get(name)
        if is_foreign and not self.overwrite:
            raise self._refusal(f"{name}, {_NOT_OURS}")
        self.record.add(name, new)
        self._ours[name] = new

    @contextmanager
    def building(self) -> Iterator[Path]:
        """A hidden folder to fill. Its content replaces the old only when it is whole.

        After an interruption, but not after an error, the very same run finds there what it left.
        """
        folder = self.folder.absolute()
        work = folder.with_name(f".{folder.name}.partial")
        run = json_digest({"job": self.job, "settings": self.settings})
        partial, failure = work / f".{run}", None
        with locked(work):
            for other in set(work.glob("*/")) - {partial}:
                shutil.rmtree(other)
            partial.mkdir(exist_ok=True)
            try:
                yield partial
                self._record_all_in(partial)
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
    """A checksum of the content of these files or folders, wherever they lie."""
    return json_digest([_checksum_of(path) for path in inputs if path is not None])


def files_in(path: Path) -> list[Path]:
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file()]


def _checksum_of(path: Path) -> str:
    """Of a file, or of the names and content of a folder's files."""
    return json_digest({f.relative_to(path).as_posix(): checksum(f) for f in files_in(path)})


def _checksum_of_bytes(content: bytes) -> str:
    """What `_checksum_of` gives for a file that holds them."""
    return json_digest({".": hashlib.sha256(content).hexdigest()})
