"""Where weights and results came from: the code that ran, and the data that was learned from."""

import hashlib
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cmta
import evdeblur
import stednet
from evdeblur import data
from evdeblur.config import Config
from evdeblur.data.io.files import write_whole
from evdeblur.data.sources import source_files

Code = dict[str, Any]
"""The project's "version", "commit" and "project" hash; and the hashes of the user's "sources"."""

Origin = dict[str, Any]
"""Each "code" that trained the weights, each "data" set, and the hash of any "init" weights."""

_NO_EFFECT = {"cli", "tables"}  # on any score


def _hash(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


@cache
def _project() -> Code:
    folders = [Path(package.__path__[0]) for package in (evdeblur, data, cmta, stednet)]
    files = [
        file
        for folder in folders
        for file in sorted(folder.rglob("*.py"))
        if file.relative_to(folder).parts[0] not in {*_NO_EFFECT, "data", "data.py"}
    ]
    commit = None
    if (folders[0].parent / ".git").exists():
        try:
            command = ["git", "-C", str(folders[0]), "rev-parse", "HEAD"]
            commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
        except FileNotFoundError:  # a clone on a machine without git
            pass
    content = b"".join(file.read_bytes() for file in files)
    return {"version": evdeblur.__version__, "commit": commit, "project": _hash(content)}


def own_sources(config: Config, training: bool) -> dict[str, dict[str, bytes]]:
    parts = {section: config.own_parts(section) for section in ("model", "events", "data")}
    parts["loss"] = [term.name for term in config.loss.terms if training]
    parts["metrics"] = [] if training else config.own_parts("test")
    return {section: source_files(names) for section, names in parts.items() if names}


def code_of(sources: Mapping[str, Mapping[str, bytes]]) -> Code:
    hashes = {
        s: {name: _hash(text) for name, text in files.items()} for s, files in sources.items()
    }
    return _project() | {"sources": hashes}


def keep_sources(sources: Mapping[str, Mapping[str, bytes]], folder: Path) -> None:
    """Each file under its hash, so that no edit replaces an earlier copy."""
    for name, content in (item for files in sources.values() for item in files.items()):
        write_whole(folder / Path(name).with_suffix(f".{_hash(content)[:8]}.py"), content)


def essence(code: Code) -> list[Any]:
    """What decides the numbers. A commit that changes only the manual does not."""
    return [code["project"], {s: sorted(files.values()) for s, files in code["sources"].items()}]


def code_changes(then: Code, now: Code) -> list[str]:
    """What is different now, in words."""
    edited: dict[str, None] = {}
    for section in sorted(then["sources"].keys() & now["sources"].keys()):
        old, new = then["sources"][section], now["sources"][section]
        names = [name for name, content in new.items() if content not in old.values()]
        edited |= dict.fromkeys(
            names or sorted(old.keys() - new.keys() if len(old) > len(new) else ())
        )
    changes = [f"{name} has changed" for name in edited]
    if then["project"] != now["project"]:
        was, is_now = (f"{c['version']} at {(c['commit'] or 'no commit')[:9]}" for c in (then, now))
        changes.append(f"evdeblur's source has changed (it was {was}, and is {is_now})")
    return changes


def extended(origin: Origin | None, code: Code, dataset: Mapping[str, Any]) -> Origin:
    """The origin of weights that go on learning, with this code and from this data."""
    origin = {"code": [], "data": [], "init": None} | (origin or {})
    same = origin["code"] and essence(origin["code"][-1]) == essence(code)
    return origin | {
        "code": origin["code"] + [code] * (not same),
        "data": origin["data"] + [dict(dataset)] * (dataset not in origin["data"]),
    }
