"""Where weights and results came from: the code that ran, and the data that was learned from."""

import hashlib
import shutil
import subprocess
from collections.abc import Callable, Mapping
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
    if (folders[0].parent / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(folders[0]), "rev-parse", "HEAD"]
        commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    content = b"".join(file.read_bytes() for file in files)
    return {"version": evdeblur.__version__, "commit": commit, "project": _hash(content)}


def own_sources(config: Config, training: bool) -> dict[str, dict[str, bytes]]:
    parts = {section: config.own_parts(section) for section in ("model", "events", "data")}
    parts["loss"] = [term.name for term in config.loss.terms if training]
    parts["metrics"] = [] if training else config.own_parts("test")
    return {section: source_files(names) for section, names in parts.items() if names}


def code_of(sources: Mapping[str, Mapping[str, bytes]]) -> Code:
    hashes = {s: {n: _hash(text) for n, text in files.items()} for s, files in sources.items()}
    return _project() | {"sources": hashes}


def code_changes(then: Code, now: Code) -> list[str]:
    """What is different now, in words. A commit that changes only the manual is no change."""
    edited: dict[str, None] = {}
    for section in sorted(then["sources"].keys() & now["sources"].keys()):
        old, new = then["sources"][section], now["sources"][section]
        names = [name for name, content in new.items() if content not in old.values()]
        removed = sorted(old.keys() - new.keys()) if len(old) > len(new) else []
        edited |= dict.fromkeys(names or removed)
    changes = [f"{name} has changed" for name in edited]
    if then["project"] != now["project"]:
        was, is_now = (f"{c['version']} at {(c['commit'] or 'no commit')[:9]}" for c in (then, now))
        changes.append(f"evdeblur's source has changed (it was {was}, and is {is_now})")
    return changes


def extended(
    origin: Origin, config: Config, dataset: dict[str, Any], say: Callable[[str], None]
) -> Origin:
    """The origin of weights that go on learning, with the present code and from this data.

    The run keeps each of the user's files under its hash, so that no edit replaces an earlier copy.
    """
    sources, folder = own_sources(config, training=True), Path(config.output).expanduser() / "code"
    for name, content in (item for files in sources.values() for item in files.items()):
        write_whole(folder / Path(name).with_suffix(f".{_hash(content)[:8]}.py"), content)
    code, codes, datasets = code_of(sources), origin.get("code", []), origin.get("data", [])
    if changes := code_changes(codes[-1], code) if codes else []:
        say(f"This run began with other code: {'; '.join(changes)}. Its weights record both.")
    return {
        "code": codes if codes and not changes else [*codes, code],
        "data": datasets if dataset in datasets else [*datasets, dataset],
        "init": origin.get("init"),
    }
