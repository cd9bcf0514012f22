"""The base of every config section, and errors that suggest the right key."""

import difflib
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from .errors import UserError


class Settings(BaseModel):
    """Immutable, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]


def one_of(names: Collection[str]) -> AfterValidator:
    """For a setting that names an entry of a table."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"must be one of {', '.join(names)}, not {name!r}")
        return name

    return AfterValidator(check)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict):
            flat |= flatten(value, f"{name}.")
        else:
            flat[name] = value
    return flat


def checked[S: Settings](
    kind: type[S], values: Mapping[str, Any], source: object, keys: Mapping[str, Any] | None = None
) -> S:
    """Settings from plain values, or a `UserError` that lists what is wrong with them.

    Hints are drawn from the nested `keys`, or else from the defaults of `kind`.
    """
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A list also counts as too short if its items are wrong.
        found = [p for p in error.errors() if p["type"] != "too_short"] or error.errors()
        problems = dict.fromkeys(_explain(problem, kind, keys) for problem in found)
        raise UserError(f"In {source}: " + "\n  ".join(problems)) from error


def _explain(problem: Any, kind: type[Settings], keys: Mapping[str, Any] | None) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        message = problem["msg"].removeprefix("Value error, ")
        got = "" if problem["type"] == "value_error" else f" (got {problem['input']!r})"
        return f"{key}: {message}{got}.".removeprefix(": ")
    leaves = list(flatten(keys or kind.model_construct().model_dump()))
    known = list(dict.fromkeys(leaves + [leaf.rpartition(".")[0] for leaf in leaves]))
    section, _, last = key.rpartition(".")
    siblings = {k.rpartition(".")[2]: k for k in known if k and k.rpartition(".")[0] == section}
    if key in known:
        return f"write {key} as nested sections; the dotted form is for the command line."
    close = [k for k in known if k.rpartition(".")[2] == last]
    close += [siblings[k] for k in difflib.get_close_matches(last.lower(), siblings, 1)]
    close += [siblings[k] for k in siblings if k == "".join(w[:1] for w in last.split("_"))]
    hint = f"Did you mean {close[0]}?" if close else f"The keys there are {', '.join(siblings)}."
    return f"unknown key {key}. {hint}"
