"""The reference pages say what the code has: no less, and no more."""

import dataclasses
import inspect
import re
from importlib import import_module
from pkgutil import resolve_name
from typing import Literal, get_args, get_origin

import pytest
import torch
import yaml
from helpers import ROOT, make_clip, write_plain
from pydantic import BaseModel

from evdeblur.config.loading import load_config
from evdeblur.config.loss import PIXEL_LOSS_NAMES
from evdeblur.config.schema import PARTS, Config, Replacement
from evdeblur.config.test import PROTOCOL_NAMES
from evdeblur.data.datasets.catalog import DATASETS
from evdeblur.data.scopes import MACHINE, keys_with
from evdeblur.data.settings import flatten

CONFIGURATION = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
SIMULATION = (ROOT / "docs/simulation.md").read_text(encoding="utf-8")  # has `data.simulated`
PYTHON = (ROOT / "docs/python.md").read_text(encoding="utf-8")
REQUIRED = "required"


@dataclasses.dataclass
class Key:
    default: object
    choices: tuple = ()


def types_in(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from types_in(inner)


def is_settings(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def fields_of(schema):
    """The name, type and default of each field of a pydantic model or a dataclass."""
    if is_settings(schema):
        for name, field in schema.model_fields.items():
            yield name, field.annotation, REQUIRED if field.is_required() else field.default
    else:
        for field in dataclasses.fields(schema):
            yield field.name, field.type, getattr(schema(), field.name)


def keys_of(schema, prefix=""):
    """By their dotted names. The keys of a list's entries are written as `list[].key`."""
    keys = {}
    for name, annotation, default in fields_of(schema):
        if is_settings(annotation):
            keys |= keys_of(annotation, f"{prefix}{name}.")
            continue
        choices = []
        for kind in types_in(annotation):
            if get_origin(kind) is Literal:
                choices += get_args(kind)
            if is_settings(kind):
                brackets = "[]" if get_origin(annotation) is tuple else ""
                keys |= keys_of(kind, f"{prefix}{name}{brackets}.")
        keys[prefix + name] = Key(default, tuple(choices))
    return keys


def keys_in_the_code():
    """By the model or encoding that has them, or else by None, and by their name."""
    common = keys_of(Config) | keys_of(Replacement, "model.replace[].")
    common["base"] = Key(None)
    common["model.replace"] = Key(Config().replacements)
    common["output"] = Key(load_config("demo").output.replace("demo", "<config name>"))
    common["data.name"].choices = tuple(DATASETS)
    common["loss.pixel"].choices = PIXEL_LOSS_NAMES
    common["test.protocol"].choices = PROTOCOL_NAMES
    keys = {}
    for section, parts in PARTS.items():
        del common[section]
        common[f"{section}.name"] = Key(getattr(Config(), section)["name"], tuple(parts))
        for part, schema in parts.items():
            keys |= {(part, name): key for name, key in keys_of(schema, f"{section}.").items()}
    return keys | {(None, name): key for name, key in common.items()}


def rows_in_the_manual():
    """Keyed as above. A table of one model's keys is headed "Key of `cmta`"."""
    rows = {}
    heading = r"^\| Key(?: of `(\w+)`)? \| Default \|.*\n.*\n((?:\|.*\n)+)"
    for part, table in re.findall(heading, CONFIGURATION + SIMULATION, re.M):
        for line in table.splitlines():
            name, default, meaning = line.strip("| ").split(" | ")
            key = part or None, name.strip("`")
            assert key not in rows, f"{key} is described twice"
            rows[key] = yaml.safe_load(default.strip("`")), meaning
    return rows


def test_every_config_key_is_described_with_its_default_and_choices():
    keys = keys_in_the_code()
    rows = rows_in_the_manual()
    assert rows.keys() == keys.keys()

    for (part, name), (stated, meaning) in rows.items():
        key = keys[part, name]
        if name == "train.crop":  # one number stands for a square
            stated = [stated, stated]
        default = list(key.default) if isinstance(key.default, tuple) else key.default
        assert stated == default, (part, name)
        assert isinstance(stated, bool) == isinstance(default, bool), (part, name)
        for choice in key.choices:
            assert f"`{choice}`".lower() in meaning.lower(), (part, name, choice)


def test_the_keys_of_the_machine_are_listed():
    listed = re.search(r"the scope \*machine\*:\n\n(.*?)\n\n", CONFIGURATION, re.S)[1]
    assert set(re.findall(r"`(.*?)`", listed)) == set(flatten(keys_with(Config, MACHINE)))


def test_the_example_configs_load(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", CONFIGURATION, re.S)
    assert len(examples) >= 5
    for text in examples:
        (tmp_path / "mine.yaml").write_text(text)
        assert load_config("mine.yaml").output == "runs/mine"


SECTIONS = dict(re.findall(r"^### `([\w.]+)`\n(.*?)(?=^##|\Z)", PYTHON, re.M | re.S))
# A settings class has its fields in docs/configuration.md. Users call none of the others.
WITHOUT_A_SIGNATURE = [
    "cmta.CMTAConfig",
    "stednet.StEDNetConfig",
    "evdeblur.data.Events",
    "evdeblur.data.Recording",
    "evdeblur.UserError",
    "evdeblur.__version__",
]


def signature_of(function):
    """As the manual writes it: without types and `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def test_every_public_name_is_described():
    packages = ("evdeblur", "evdeblur.data", "cmta", "stednet")
    public = [f"{package}.{n}" for package in packages for n in import_module(package).__all__]
    assert sorted(SECTIONS) == sorted([*public, "evdeblur.__version__"])


@pytest.mark.parametrize("name", SECTIONS)
def test_each_name_has_its_signature_and_an_example(name):
    section = SECTIONS[name]
    thing = resolve_name(":".join(name.rsplit(".", 1)))
    assert "```python\n" in section

    stated = [" ".join(text.split()) for text in re.findall(r"```text\n(.*?)```", section, re.S)]
    assert stated == ([] if name in WITHOUT_A_SIGNATURE else [name + signature_of(thing)])

    for table in re.findall(r"^\| Argument \|.*\n.*\n((?:\|.*\n)+)", section, re.M):
        first_cells = " ".join(line.split("|")[1] for line in table.splitlines())
        assert set(re.findall(r"\w+", first_cells)) == set(inspect.signature(thing).parameters)

    for table in re.findall(r"^\| Member \|.*\n.*\n((?:\|.*\n)+)", section, re.M):
        for member, signature in re.findall(r"^\| `(\w+)(\(.*?\))?`", table, re.M):
            if signature:
                assert signature == signature_of(getattr(thing, member))
            elif dataclasses.is_dataclass(thing):
                assert member in [field.name for field in dataclasses.fields(thing)]
            else:
                with torch.device("meta"):
                    assert hasattr(thing(), member)


def test_the_examples_run_as_one_script(tmp_path):
    write_plain(tmp_path / "scene", make_clip(frames=2))  # smaller than `evdeblur simulate` makes
    script = "\n".join(re.findall(r"```python\n(.*?)```", PYTHON, re.S))
    names = {}
    exec(script, names)
    assert names["after"]["psnr"] > names["before"]["psnr"] + 1
