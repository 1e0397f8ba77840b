"""Turns keywords into the options of `skyfold image`, which the command's own parser then reads."""

import difflib
import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core

Path = str | bytes | os.PathLike[Any]

# What stands between the items of a sequence, where that is not a comma.
_SEPARATORS = {"size": "x", "weight": ":"}


class Settings(NamedTuple):
    parsed: "_core.Parsed"
    threads: int
    memory: int
    real: type[np.floating[Any]]


def _by_keyword(options: dict[str, str]) -> dict[str, str]:
    return {name.replace("-", "_"): value for name, value in options.items() if name != "paramfile"}


# With their values as --help shows them: "" for a flag.
_OF_COMMAND, _OF_RANK, CLEANING = map(_by_keyword, _core.list_options())
KEYWORDS = _OF_COMMAND | _OF_RANK


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = "".join(f"; did you mean {like!r}?" for like in difflib.get_close_matches(name, known, 1))
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def list_inputs(inputs: Path | Iterable[Path]) -> list[str]:
    paths = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else list(inputs)
    for path in paths:
        os.stat(path)  # for Python's own exceptions
    return [os.path.join(os.getcwd(), os.fsdecode(path)) for path in paths]


def to_text(name: str, value: Any, takes: str) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool | np.bool_) or np.ndim(value) and not isinstance(value, range):
        raise TypeError(f"{name} cannot be of the type {type(value).__name__}; it takes {takes}")
    if isinstance(value, slice | range):
        if value.step not in (None, 1):
            raise ValueError(f"{name} is {value}; it can have no step")
        return f"{value.start or 0}:{'' if value.stop is None else value.stop}"
    if hasattr(value, "unit") and value.unit.is_equivalent("deg"):
        return f"{float(value.to_value('deg'))!r}deg"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _words(name: str, value: Any) -> list[str]:
    option, takes = "--" + name.replace("_", "-"), KEYWORDS[name]
    is_flag = isinstance(value, int | np.integer | np.bool_) and takes[:1] in ("", "[")
    if value is None or is_flag:
        return [option] if value else []
    if name == "shift":
        value = (value.ra, value.dec) if hasattr(value, "ra") else value
        value = value.split() if isinstance(value, str) else value
        if len(value) != 2:
            raise ValueError(f"shift is {value!r}; it must be a right ascension and a declination")
        return [option, *(to_text(name, angle, takes) for angle in value)]
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if is_list and takes == "A:B":
        raise TypeError(f"{name} is {value!r}; it must be a slice")
    items = value if is_list or (isinstance(value, range) and takes != "A:B") else [value]
    return [f"{option}={_SEPARATORS.get(name, ',').join(to_text(name, item, takes) for item in items)}"]


def parse(inputs: list[str], options: Mapping[str, object]) -> Settings:
    """The command line that would do the same is the history of any image."""
    words = [word for name, value in options.items() for word in _words(name, value)] + ["--", *inputs]
    history = shlex.join(["skyfold", "image", *words])
    parsed, threads, memory, is_double = _core.parse(tuple(map(os.fsencode, [history, *words])))
    return Settings(parsed, threads, memory, np.float64 if is_double else np.float32)


def for_all_ranks(inputs: list[str], options: Mapping[str, object]) -> dict[str, object]:
    """What must be equal on them."""
    words = {name: " ".join(_words(name, value)) for name, value in options.items() if name != "threads"}
    return {"the input": inputs, "the set of options": sorted(words.values())}
