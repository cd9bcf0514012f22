"""The folder that `evdeblur deblur` writes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from evdeblur.data.errors import UserError, some
from evdeblur.data.formats.layouts import INPUT_FOLDERS, is_container, is_recording
from evdeblur.data.formats.time_table import TIMES
from evdeblur.data.io.files import reading_json, write_json, write_whole
from evdeblur.data.io.images import Image, read_image, to_float, write_disparity, write_image
from evdeblur.data.io.outputs import Output, stamp, written_by_release
from evdeblur.data.io.white import White
from evdeblur.data.overlap import overlapped

from .film import write_film
from .job import Job
from .judging import Deblurred
from .slow_motion import SlowMotion

FORMAT_VERSION = 2  # in 1, "frames" was their number
REPORT = "deblur.json"
VIDEO = "before-after.mp4"
PROGRESS = ".deblur.progress"  # a line of JSON for each finished frame, until the report is whole
REPORTED = ("name", "expected_gain", "kept_blurry")  # of each frame


def refuse_writing_into(output: Path, recording: Path, others: list[Path | None]) -> None:
    """Not even into a folder that the recording lacks, where results would pass for its truth."""
    home = (recording.parent if is_container(recording) else recording).resolve()
    beside = [path for path in home.glob("*") if path.name.lower() in INPUT_FOLDERS]
    inputs = {path.resolve() for path in (recording, *others, *beside) if path and path.is_dir()}
    target = output.resolve()
    clash = inputs & {target / folder for folder in ("", "disparity", "sequence", "slow")}
    # A camera's file with frames of its own takes nothing from the folders beside it.
    heeds_home = not is_container(recording) or is_recording(home)
    if clash or (heeds_home and target.parent == home and target.name.lower() in INPUT_FOLDERS):
        raise UserError(
            f"Writing to {output} would change the input {recording}. Choose another output."
        )


def read_report(folder: Path) -> dict[str, Any]:
    """What `deblur` recorded in a folder, if it wrote that. An unfinished one is refused."""
    if not (path := folder / REPORT).exists():
        return {}
    with reading_json(path, FORMAT_VERSION) as report:
        if not report["complete"]:
            raise UserError(f"{path} says that deblurring did not finish. Run it again.")
    return report


@dataclass
class OutputFolder:
    path: Path
    job: Job
    sequence: int  # the frames of each exposure that go into sequence/
    disparity: bool
    fps: float | None  # asks for a video
    slow: SlowMotion | None

    def __post_init__(self) -> None:
        self.recording, times = self.job.recording, self.slow.times if self.slow else ()
        self.instants = [f"slow/{k:06d}.png" for k in range(len(times))]
        # PNG holds no floats, so those fill 16 bits. Integers keep their level.
        given, self.white = self.recording.white, White("uint16", 65535)
        if given and "int" in given.dtype and given.level <= 65535:
            self.white = White("uint8" if given.dtype == "uint8" else "uint16", given.level)

    def write(self, sources: dict[str, Path], report: dict[str, Any], overwrite: bool) -> list[str]:
        """Goes on from an interrupted run of the same job. Returns the frames kept blurry.

        `sources` are the files and folders that it reads, by the options that name them.
        """
        names = [REPORT, *[VIDEO] * bool(self.fps), *[f"slow/{TIMES}"] * bool(self.slow)]
        names += self.instants + [f for name in self.recording.names for f in self._files(name)]
        inputs = [p for s in sources.values() for p in (sorted(s.iterdir()) if s.is_dir() else [s])]
        inputs = [p for p in inputs if not self.path.resolve().is_relative_to(p.resolve())]
        job = {key: sources[key] for key in sources.keys() & {"recording", "frames", "events"}}
        settings, ours = (report, stamp(*inputs)), written_by_release(self.path, job["recording"])
        output = Output(self.path, "deblur", names, job, overwrite, settings, ours)
        with output.resuming():
            self._report(report, complete=False)
            self._write_frames(self._resume(output.resumes))
            shown = self._write_instants(self.slow) if self.slow else None
            if self.fps:
                self._film(self.fps, shown)
            frames, stretches = list[dict[str, Any]](), list[dict[str, Any]]()
            for entry in self._entries():
                rig = {"calibration": entry["state"]["calibration"], **entry["state"]["sensor"]}
                if not (stretches and stretches[-1].items() >= rig.items()):
                    stretches.append({"from": entry["name"], **rig})
                frames.append({key: entry[key] for key in REPORTED})
            self._report(report | {"stretches": stretches, "frames": frames}, complete=True)
            (self.path / PROGRESS).unlink()
        if len(stretches) > 1:
            tqdm.write(f"Calibrated anew from frame {some([s['from'] for s in stretches[1:]])}.")
        return [frame["name"] for frame in frames if frame["kept_blurry"]]

    def _across(self, name: str) -> list[str]:
        """The files of a frame's sequence, if that is written, and else its one file."""
        return [f"sequence/{k}/{name}.png" for k in range(self.sequence)] or [f"{name}.png"]

    def _files(self, name: str) -> set[str]:
        return {f"{name}.png", *self._across(name), *[f"disparity/{name}.png"] * self.disparity}

    def _entries(self) -> Iterator[dict[str, Any]]:
        """One for each frame whose files were written. A line that was cut off counts for none."""
        with (self.path / PROGRESS).open() as progress:
            yield from (json.loads(line) for line in progress if line.endswith("\n"))

    def _resume(self, resumes: bool) -> int:
        """Takes up what an interrupted run finished, and returns the number of those frames."""
        done = []
        for entry in self._entries() if resumes and (self.path / PROGRESS).exists() else ():
            if not all((self.path / file).exists() for file in self._files(entry["name"])):
                break
            done.append(entry)
        write_whole(self.path / PROGRESS, "".join(f"{json.dumps(entry)}\n" for entry in done))
        if done:
            self.job.tracker.restore(done[-1]["state"])
        return len(done)

    def _write_frames(self, first: int) -> None:
        written, count = overlapped(self._write_frame, self.job.results(first)), len(self.recording)
        with (self.path / PROGRESS).open("a") as progress:
            for entry in tqdm(written, "Deblurring", count, initial=first, unit="frame", delay=1):
                print(json.dumps(entry), file=progress, flush=True)

    def _write_frame(self, result: Deblurred) -> dict[str, Any]:
        images = dict(zip(self._across(result.name), result.frames, strict=False))
        for file, image in (images | {f"{result.name}.png": result.sharp}).items():
            write_image(self.path / file, self.white.stored(image))
        if self.disparity and result.disparity is not None:
            write_disparity(self.path / "disparity" / f"{result.name}.png", result.disparity)
        return {key: getattr(result, key) for key in (*REPORTED, "misfit", "state")}

    def _written(self) -> Iterator[Deblurred]:
        """The results again, from their files."""
        for index, entry in enumerate(self._entries()):
            self.job.tracker.restore(entry["state"])
            recording = self.job.tracker.current
            frames = [self._read(file) for file in self._across(entry.pop("name"))]
            yield Deblurred(index, recording, recording.frame(index), frames, None, **entry)

    def _write_instants(self, slow: SlowMotion) -> list[tuple[int, str]]:
        """Returns each one's nearest blurry frame, and its file."""
        rows, shown = [""] * len(self.instants), [(0, "")] * len(self.instants)
        instants = slow.instants(self._written())
        for instant in tqdm(instants, "Slow motion", len(rows), unit="frame", delay=1):
            k, place = instant.number, "between" if instant.between else "inside"
            if not (path := self.path / self.instants[k]).exists():
                write_image(path, self.white.stored(instant.paint()))
            time = np.format_float_positional(slow.times[k], trim="-")
            rows[k] = f"{path.name},{time},{place},{instant.note}\n"
            shown[k] = instant.nearest.index, self.instants[k]
        write_whole(self.path / "slow" / TIMES, "file,time,exposure,note\n" + "".join(rows))
        return shown

    def _film(self, fps: float, instants: list[tuple[int, str]] | None) -> None:
        """From the written frames, since a video cannot be continued."""
        names, blurry = self.recording.names, lru_cache(1)(self.recording.frame)
        shown = instants or [(k, f) for k, name in enumerate(names) for f in self._across(name)]
        bar = tqdm(shown, "Filming", unit="frame", delay=1)
        pairs = ((blurry(index), self._read(file)) for index, file in bar)
        write_film(self.path / VIDEO, fps, self.recording.size, pairs)

    def _read(self, file: str) -> Image:
        return to_float(self.white.read(read_image(self.path / file)))

    def _report(self, report: dict[str, Any], complete: bool) -> None:
        state = {"complete": complete, "output_white": self.white.level}
        write_json(self.path / REPORT, FORMAT_VERSION, state | report)
