"""Turns keywords into the options of `skyfold image`, which the command's own parser then reads."""

import difflib
import functools
import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core

Path = str | bytes | os.PathLike[Any]

# What stands between the items of a sequence, where that is not a comma.
_SEPARATORS = {"size": "x", "channels": ":", "interval": ":", "weight": ":"}


class Settings(NamedTuple):
    parsed: "_core.Parsed"
    threads: int
    memory: int
    real: type[np.floating[Any]]


@functools.cache
def keywords() -> tuple[frozenset[str], frozenset[str]]:
    """All that an imager takes, and those of them that clean."""
    command, rank, cleaning = ({name.replace("-", "_") for name in names} for names in _core.list_options())
    return frozenset((command | rank) - {"paramfile"}), frozenset(cleaning)


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = "".join(f"; did you mean {like!r}?" for like in difflib.get_close_matches(name, known, 1))
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def list_inputs(inputs: Path | Iterable[Path]) -> list[str]:
    paths = [
        os.fsdecode(path) for path in ([inputs] if isinstance(inputs, str | bytes | os.PathLike) else inputs)
    ]
    for path in paths:
        os.stat(path)  # for Python's own exceptions
    return paths


def _text(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    return "" if value is None else str(value)


def _words(name: str, value: Any) -> list[str]:
    option = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool | np.bool_):
        return [option] if value else []
    if isinstance(value, slice | range) and _SEPARATORS.get(name) == ":":
        if value.step not in (None, 1):
            raise ValueError(f"{name} is {value}; it can have no step")
        value = value.start, value.stop
    if name == "shift":
        value = value.split() if isinstance(value, str) else value
        if len(value) != 2:
            raise ValueError(f"shift is {value!r}; it must be a right ascension and a declination")
        return [option, *map(_text, value)]
    if isinstance(value, str | bytes) or not (isinstance(value, Sequence) or np.ndim(value)):
        value = [value]
    return [f"{option}={_SEPARATORS.get(name, ',').join(map(_text, value))}"]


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
