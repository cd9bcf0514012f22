"""The folder that `evdeblur deblur` writes."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from evdeblur.data.errors import UserError, reading, refuse_newer
from evdeblur.data.formats.layouts import INPUT_FOLDERS, is_container, is_recording
from evdeblur.data.formats.time_table import TIMES
from evdeblur.data.io.files import some, write_whole
from evdeblur.data.io.images import Image, read_image, write_disparity, write_image
from evdeblur.data.io.outputs import Output, stamp, written_by_release
from evdeblur.runtime.overlap import overlapped

from .deblurring import Deblurred, results
from .film import Film
from .request import Job
from .slow_motion import SlowMotion

FORMAT_VERSION = 2  # in 1, "frames" was their number
REPORT = "deblur.json"
VIDEO = "before-after.mp4"
PROGRESS = ".deblur.progress"  # a line of JSON for each finished frame, until the report is whole


def refuse_writing_into(output: Path, recording: Path, others: list[Path | None]) -> None:
    """Not even into a folder that the recording lacks, where results would pass for its truth."""
    home, target = (
        (recording.parent if is_container(recording) else recording).resolve(),
        output.resolve(),
    )
    inputs = [
        recording,
        *filter(None, others),
        *(p for p in home.glob("*") if p.name.lower() in INPUT_FOLDERS),
    ]
    clash = any(
        p.is_dir()
        and p.resolve() in (target, target / "disparity", target / "sequence", target / "slow")
        for p in inputs
    )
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
    with reading(path, "JSON"):
        report: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        refuse_newer(report, FORMAT_VERSION, path)
        if not report["complete"]:
            raise UserError(f"{path} says that deblurring did not finish. Run it again.")
    return report


class OutputFolder:
    def __init__(
        self,
        path: Path,
        job: Job,
        sequence: int,
        disparity: bool,
        fps: float | None,
        slow: SlowMotion | None,
    ) -> None:
        """`sequence` frames of each exposure go into sequence/; `fps` asks for a video."""
        self.path, self.job, self.recording, self.fps = path, job, job.recording, fps
        self.slow, self.noted = slow, Counter[str]()
        self.instants = [f"slow/{k:06d}.png" for k in range(len(slow.times) if slow else 0)]
        self.sequence = [f"sequence/{k}/" for k in range(sequence)]
        self.folders = ["", *self.sequence, *["disparity/"] * disparity]

    def write(self, sources: dict[str, Path], report: dict[str, Any], overwrite: bool) -> list[str]:
        """Goes on from an interrupted run of the same job. Returns the frames kept blurry.

        `sources` are the files and folders that it reads, by the options that name them.
        """
        names = [
            REPORT,
            *[VIDEO] * bool(self.fps),
            *[f"slow/{TIMES}"] * bool(self.slow),
            *self.instants,
        ]
        names += [file for name in self.recording.names for file in self._files(name)]
        source = sources["recording"]
        inputs = [p for s in sources.values() for p in (sorted(s.iterdir()) if s.is_dir() else [s])]
        settings = (
            report,
            stamp(*(p for p in inputs if not self.path.resolve().is_relative_to(p.resolve()))),
        )
        job = {key: sources[key] for key in sources.keys() & {"recording", "frames", "events"}}
        ours = written_by_release(self.path, source)
        output = Output(self.path, "deblur", names, job, overwrite, settings, ours)
        with output.resuming():
            self._report(report, complete=False)
            frames, stretches = list[dict[str, Any]](), list[dict[str, Any]]()
            for entry in self._entries(output.resumes):
                state = entry.pop("state")
                del entry["misfit"]
                rig = {"calibration": state["calibration"], **state["sensor"]}
                if not (stretches and stretches[-1].items() >= rig.items()):
                    stretches.append({"from": entry["name"], **rig})
                frames.append(entry)
            shown = [
                (k, f"{folder}{name}.png")
                for k, name in enumerate(self.recording.names)
                for folder in self.sequence or [""]
            ]
            if self.slow:
                shown = self._write_instants(self.slow)
            if self.fps:
                self._film(self.fps, shown)
            self._report(report | {"stretches": stretches, "frames": frames}, complete=True)
            (self.path / PROGRESS).unlink()
        if len(stretches) > 1:
            tqdm.write(f"Calibrated anew from frame {some([s['from'] for s in stretches[1:]])}.")
        return [frame["name"] for frame in frames if frame["kept_blurry"]]

    def _files(self, name: str) -> list[str]:
        return [f"{folder}{name}.png" for folder in self.folders]

    def _entries(self, resumes: bool) -> Iterator[dict[str, Any]]:
        """What the report says of each frame, once that frame's files are written."""
        path = self.path / PROGRESS
        lines = path.read_text().split("\n")[:-1] if resumes and path.exists() else []
        done = list(
            takewhile(
                lambda entry: all((self.path / f).exists() for f in self._files(entry["name"])),
                map(json.loads, lines),
            )
        )
        write_whole(path, "".join(f"{line}\n" for line in lines[: len(done)]))
        if done:
            self.job.tracker.restore(done[-1]["state"])
        yield from done
        written = overlapped(self._write_frame, results(self.job, len(done)))
        count = len(self.recording)
        with path.open("a") as progress:
            for entry in tqdm(
                written, "Deblurring", count, initial=len(done), unit="frame", delay=1
            ):
                print(json.dumps(entry), file=progress, flush=True)
                yield entry

    def _write_frame(self, result: Deblurred) -> dict[str, Any]:
        name = f"{result.name}.png"
        for folder, image in zip(
            ["", *self.sequence], [result.sharp, *result.frames], strict=False
        ):
            write_image(self.path / folder / name, self._storable(image))
        if "disparity/" in self.folders and result.disparity is not None:
            write_disparity(self.path / "disparity" / name, result.disparity)
        return {
            "name": result.name,
            "expected_gain": result.expected_gain,
            "kept_blurry": result.kept_blurry,
            "misfit": result.misfit,
            "state": result.state,
        }

    def _written(self) -> Iterator[Deblurred]:
        """The results again, from their files."""
        with (self.path / PROGRESS).open() as progress:
            for index, entry in enumerate(map(json.loads, progress)):
                self.job.tracker.restore(entry["state"])
                recording, name = self.job.tracker.current, entry["name"]
                frames = [self._read(f"{folder}{name}.png") for folder in self.sequence or [""]]
                verdict = entry["expected_gain"], entry["kept_blurry"], entry["misfit"]
                yield Deblurred(index, recording, recording.frame(index), frames, None, *verdict)

    def _write_instants(self, slow: SlowMotion) -> list[tuple[int, str]]:
        """Returns each one's nearest blurry frame, and its file."""
        rows, shown = [""] * len(self.instants), [(0, "")] * len(self.instants)
        instants = slow.instants(self._written())
        for instant in tqdm(instants, "Slow motion", len(rows), unit="frame", delay=1):
            k = instant.number
            if not (path := self.path / self.instants[k]).exists():
                write_image(path, self._storable(instant.paint()))
            time = np.format_float_positional(slow.times[k], trim="-")
            rows[k] = (
                f"{path.name},{time},{'between' if instant.between else 'inside'},{instant.note}\n"
            )
            shown[k] = instant.nearest.index, self.instants[k]
            self.noted[instant.note] += 1
        write_whole(self.path / "slow" / TIMES, "file,time,exposure,note\n" + "".join(rows))
        return shown

    def _film(self, fps: float, shown: list[tuple[int, str]]) -> None:
        """From the written frames, since a video cannot be continued."""
        blurry = lru_cache(1)(self.recording.frame)
        with closing(Film(self.path / VIDEO, fps)) as film:
            for index, file in tqdm(shown, "Filming", unit="frame", delay=1):
                film.add(blurry(index), self._read(file))
            film.finish()

    def _read(self, file: str) -> Image:
        return read_image(self.path / file) / np.float32(self._white())

    def _report(self, report: dict[str, Any], complete: bool) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "complete": complete,
            "output_white": self._white(),
        }
        write_whole(self.path / REPORT, json.dumps(stored | report, indent=2) + "\n")

    def _white(self) -> float:
        """PNG holds no floats, so those fill 16 bits. Integers keep their level."""
        white = self.recording.white
        return white.level if white and "int" in white.dtype and white.level <= 65535 else 65535

    def _storable(self, image: Image) -> Image:
        narrow = self.recording.white and self.recording.white.dtype == "uint8"
        return np.rint(image * self._white()).astype(np.uint8 if narrow else np.uint16)
