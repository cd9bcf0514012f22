"""Reading configs: inheritance, overrides, and errors that suggest the right key."""

import difflib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from evdeblur.data.datasets.catalog import DataSettings
from evdeblur.data.errors import UserError, some
from evdeblur.data.io.yaml_files import parse_yaml, read_yaml
from evdeblur.data.parts import is_own, spell_out
from evdeblur.data.settings import checked, flatten

from .schema import PARTS, Config, Uninherited
from .subclasses import inherited_settings

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_OTHER_SCHEMAS = ("tables/", "bundled/camera/")  # their files describe no `Config`
_LABELS = ("label", "val_sequences")  # which stay as typed, even 1.10
_TEXT_KEYS = (
    "output",
    "data.root",
    "data.calibration",
    "train.init",
    "loss.vgg_weights",
    "test.lpips_weights",
)


def shipped_configs() -> list[str]:
    names = (p.relative_to(SHIPPED).with_suffix("").as_posix() for p in SHIPPED.rglob("*.yaml"))
    return sorted(name for name in names if not name.startswith(_OTHER_SCHEMAS))


def find_config(name: str | Path, beside: Path = Path()) -> Path:
    """A file, or the name of a shipped config such as `cmta/gopro`."""
    given = Path(name).expanduser()
    shipped = SHIPPED / given.as_posix().removeprefix("configs/")
    for place in (beside / given, shipped):
        for path in (place, Path(f"{place}.yaml")):
            if path.is_file():
                return path
    close = difflib.get_close_matches(str(name).removesuffix(".yaml"), shipped_configs(), 1)
    hint = f"Did you mean {close[0]}?" if close else f"Shipped ones: {some(shipped_configs(), 40)}."
    raise UserError(f"There is no config {beside / given}. {hint}")


def load_config(source: str | Path | Mapping[str, Any], overrides: Iterable[str] = ()) -> Config:
    """A config from a file, a shipped name or plain values, with `key=value` overrides."""
    changes = parse_overrides(overrides)
    if isinstance(source, Mapping):  # which may be a checkpoint's, so nothing may be imported
        values = merge(source, changes)
        return validate(values, "the config or its overrides" if changes else "the config")
    path = find_config(source)
    label = f"{path} or its overrides" if changes else str(path)
    layers = [{"output": default_output(path)}, *_layers(path, []), changes]
    values = _merged(layers)
    config = validate(values, label)
    uninherited = reduce(merge, layers).get("model")
    if uninherited != values.get("model") and is_own(config.model["name"]):
        config._uninherited = Uninherited(uninherited)
    return config


def stated_values(source: str | Path, overrides: Iterable[str] = ()) -> dict[str, Any]:
    """What a file, its bases and the overrides give, not yet checked."""
    return _merged([{}, *_layers(find_config(source), []), parse_overrides(overrides)])


def default_output(path: Path) -> str:
    path = path.resolve().with_suffix("")
    name = path.relative_to(SHIPPED).as_posix() if path.is_relative_to(SHIPPED) else path.name
    return f"runs/{name}"


def _layers(path: Path, children: list[Path]) -> list[dict[str, Any]]:
    """What each of a file's bases states, and last what it states itself."""
    if path.resolve() in children:
        raise UserError(f"Configs inherit in a circle: {' -> '.join(map(str, [*children, path]))}.")
    values = read_yaml(path, _LABELS)
    base = values.pop("base", None)
    if children:
        values.pop("output", None)  # two configs must not share a run by accident
    if base is None:
        return [values]
    return [*_layers(find_config(str(base), path.parent), [*children, path.resolve()]), values]


def _merged(layers: list[dict[str, Any]]) -> dict[str, Any]:
    """A subclass of a built-in model keeps the settings that `merge` drops."""
    values = reduce(merge, layers)
    if isinstance(values.get("model"), dict):
        sections = [layer["model"] for layer in layers if isinstance(layer.get("model"), dict)]
        values["model"] = inherited_settings(sections) | values["model"]
    return values


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key. Naming another part drops the settings of the first."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if value is None and key in ("model", "events", "data", "train", "loss", "test"):
            continue  # a section whose lines are all commented out
        if isinstance(old, dict) and isinstance(value, dict):
            value = merge(_still_meant(key, old, value), value)
        merged[key] = value
    return merged


def _still_meant(section: str, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    default = next(iter(PARTS.get(section, ())), None)
    if new.get("name") in (None, old.get("name", default)):
        return old
    if section == "data" and is_own(str(old.get("name"))):  # its loader's arguments go
        return {key: value for key, value in old.items() if key in DataSettings.model_fields}
    return {} if section in PARTS else old


def listed(overrides: Iterable[str]) -> list[str]:
    """One alone would otherwise be taken letter by letter."""
    return [overrides] if isinstance(overrides, str) else list(overrides)


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for override in listed(overrides):
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise UserError(
                f"{override!r} is not an override. Write key=value, like train.lr=1e-4."
            )
        if key == "base":
            raise UserError(
                "Only a config file can have a base. To run that config, give --config."
            )
        as_typed = key in _TEXT_KEYS and text != "null"
        value = text if as_typed else parse_yaml(text, override, _LABELS)
        *sections, last = key.split(".")
        section = values
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[last] = value
    return values


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """One `key: old -> new` for each setting that differs."""
    old, new = flatten(old), flatten(new)
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    return [f"{key}: {old.get(key)} -> {new.get(key)}" for key in keys]


def validate(values: Mapping[str, Any], source: object) -> Config:
    keys: dict[str, Any] = Config().model_dump() | {"base": None}
    for section, built_in in PARTS.items():  # so that hints know the keys of the part that is named
        if isinstance(given := values.get(section), dict) and str(given.get("name")) in built_in:
            keys[section] = spell_out({"name": given["name"]}, built_in)
    keys["model"]["replace"] = None
    return checked(Config, values, source, keys)
