"""The source files behind a user's part, found by reading their imports."""

import ast
import os
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from .parts import OURS, is_the_users


def source_files(parts: Iterable[str]) -> dict[str, bytes]:
    """Each file's content, by its path below the folder that holds them all."""
    found: dict[Path, bytes] = {}
    for part in parts:
        waiting = _file_of(part.rpartition(":")[0])
        roots = [*(file.parent for file in waiting), Path.cwd()]
        above = [folder for file in filter(is_the_users, waiting) for folder in file.parents]
        roots += [folder.parent for folder in above if (folder / "__init__.py").is_file()]
        while waiting:
            if (file := waiting.pop().resolve()) not in found:
                found[file] = file.read_bytes()
                waiting += _imported(file, found[file], roots)
    top = os.path.commonpath([file.parent for file in found]) if found else ""
    return {file.relative_to(top).as_posix(): found[file] for file in sorted(found)}


def _file_of(place: str) -> list[Path]:
    if place.endswith(".py"):
        return [file for file in [Path(place).expanduser()] if file.is_file()]
    if nearby := list(_modules(Path.cwd(), place)):
        return nearby
    try:
        spec = find_spec(place)
    except ImportError:
        return []
    return [Path(spec.origin)] if spec and spec.origin and spec.origin.endswith(".py") else []


def _imported(file: Path, content: bytes, roots: list[Path]) -> Iterator[Path]:
    for node in ast.walk(ast.parse(content, file)):
        names, places = [], roots
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            places = [file.parents[node.level - 1]] if node.level else roots
        for name in names:
            if places is not roots or name.partition(".")[0] not in OURS:
                yield from (module for place in places for module in _modules(place, name))


def _modules(folder: Path, name: str) -> Iterator[Path]:
    """The files that importing a dotted name from `folder` runs."""
    for word in name.split("."):
        candidates = (folder / f"{word}.py", (folder := folder / word) / "__init__.py")
        yield from filter(Path.is_file, candidates)
