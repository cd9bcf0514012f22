"""The methods that `sweep` and `figure` compare, all on one set of data."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from evdeblur.config import Config, load_config
from evdeblur.data.errors import UserError
from evdeblur.models.checkpoints import Checkpoint, read_checkpoint

from .results import read_results

Subject = Checkpoint | str
BASELINES = {"blurry": "Blurry input", "edi": "EDI"}


def find_subjects(label: str, name: str, config: Config | None) -> list[tuple[str, Subject]]:
    """A baseline, weights, a test's folder, or a folder of runs such as seeds; with the label."""
    place, files = Path(name).expanduser(), [name]
    if place.is_dir():
        files = [str(file) for file in sorted(place.rglob("last.safetensors"))]
        if not files and (place / "results.json").exists():
            results = read_results(place / "results.json")
            files = [results.get("checkpoint", {}).get("path") or results["method"]]
        if not files and name not in BASELINES:
            raise UserError(f"{place} holds no last.safetensors, and no test's results.json.")
    home = place.absolute().parent if place.stem in ("last", "best") else place.absolute()
    label = label or BASELINES.get(name) or (home.name if home.is_dir() else home.stem)
    return [(label, f if f in BASELINES else read_checkpoint(f, config)) for f in files or [name]]


def shared_config(subjects: Sequence[tuple[str, Subject]], overrides: Iterable[str]) -> Config:
    """That of the first weights, which then names the data."""
    for _, subject in subjects:
        if isinstance(subject, Checkpoint):
            return load_config(subject.config.model_dump(mode="json"), overrides)
    raise UserError("No weights are given whose config could name the data. Give --config.")


def on_shared_data(subject: Subject, shared: Config, overrides: Iterable[str] = ()) -> Config:
    own = shared if isinstance(subject, str) else subject.config
    parts = shared.model_dump(mode="json", include={"data", "test", "device", "precision"})
    return load_config(own.model_dump(mode="json") | parts, overrides)
