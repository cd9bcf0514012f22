"""`results.json`: scores with all that is needed to compare them."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2

import evdeblur
from evdeblur.data import UserError, reading, refuse_newer, write_whole

from .protocols import Protocol
from .scores import Scores

FORMAT_VERSION = 1
OUTPUTS = ("results.json", "frames.csv", "pictures", "predictions")
EARLIER = "earlier-results"

Results = dict[str, Any]

_UNITS = {
    "psnr": ("PSNR", "{:.2f} dB"),
    "epe": ("EPE", "{:.2f} px"),
    "constant_epe": ("EPE of the best constant", "{:.2f} px"),
}


def describe_scores(scores: Scores, protocol: Protocol, method: str) -> Results:
    versions = {"evdeblur": evdeblur.__version__, "python": platform.python_version()}
    for package in ("torch", "numpy", "scikit-image", "lpips"):
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return {
        "format_version": FORMAT_VERSION,
        "method": method,
        **scores.summary(),
        "protocol": asdict(protocol),
        "versions": versions | {"opencv": cv2.__version__},
    }


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder for a test's files, so that one that fails leaves earlier results alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".testing-", dir=folder) as staged:
        yield Path(staged)


def store_results(folder: Path, staged: Path, results: Results, scores: Scores) -> Path | None:
    """Put the results and the staged pictures in `folder`. Returns where earlier ones went."""
    write_whole(staged / "frames.csv", scores.as_csv())
    write_whole(staged / "results.json", json.dumps(results, indent=2, allow_nan=False) + "\n")
    shelf = None
    if earlier := [folder / name for name in OUTPUTS if (folder / name).exists()]:
        shelf = next(p for k in count(1) if not (p := folder / EARLIER / str(k)).exists())
        shelf.mkdir(parents=True)
        for path in earlier:
            path.replace(shelf / path.name)
    for name in reversed(OUTPUTS):  # results.json last: it says that the rest is there
        if (staged / name).exists():
            (staged / name).replace(folder / name)
    return shelf


def read_results(path: Path) -> Results:
    with reading(path, "evdeblur's results"):
        results: Results = json.loads(path.read_text(encoding="utf-8-sig"))
        refuse_newer(results, FORMAT_VERSION, path)
        needed = {"metrics", "method", "protocol", "dataset", "frames", "missing"}
        if lacking := ", ".join(sorted(needed - results.keys())):
            raise UserError(
                f"{path} is not a results.json of `test` or `score`: it lacks {lacking}."
            )
        results["metrics"] = {name: float(value) for name, value in results["metrics"].items()}
    return results


def format_metric(name: str, value: float) -> str:
    base = name.removesuffix("_sequence")
    if base.startswith("over_"):
        return f">{base[5:]} {value:.1f}%"
    label, form = _UNITS.get(base, (base.upper(), "{:.4f}"))
    return f"{label}{'' if base == name else ' (sequence)'} {form.format(value)}"


def summarise(results: Results) -> str:
    lines = [
        f"{results['method']}: {results['frames']} frame(s), {results['protocol']['name']} "
        "protocol",
        "  " + ", ".join(format_metric(name, value) for name, value in results["metrics"].items()),
    ]
    lines += [f"  {name.upper()} is missing: {why}" for name, why in results["missing"].items()]
    return "\n".join(lines)
