"""`skyfold solar` on arrays."""

import os
import shlex
from typing import Any

import numpy as np

from . import _core, _options
from ._arrays import Array
from ._ranks import Comm, broadcast, check_equal, together
from ._session import Session, pass_on

__all__ = ["reconstruct"]

_KEYWORDS = {
    name.replace("-", "_"): value for table in _core.list_solar_options() for name, value in table.items()
}
_UNITS = {"LENGTH": "m", "ANGLE": "rad"}
_masked: Any = np.ma  # which older NumPy leaves untyped


def _names(keyword: str, frames: Any, arrays: dict[str, Array]) -> list[str]:
    """Of the files; or one that is made up for an array, which joins `arrays`."""
    items = frames if isinstance(frames, list | tuple) else [frames]
    if items and all(isinstance(item, str | bytes | os.PathLike) for item in items):
        return _options.list_inputs(items)
    pixels = _masked.array(frames) if items is frames else np.asanyarray(frames)
    if pixels.dtype.kind not in "iuf":
        raise TypeError(
            f"{keyword} has the type {pixels.dtype}; it must be real numbers, or the names of files"
        )
    if pixels.ndim not in (2, 3):
        raise ValueError(f"{keyword} has the shape {pixels.shape}; it must be (frames, rows, columns)")
    pixels = _masked.filled(pixels.astype(np.float32, copy=False), np.nan)
    arrays[f"<{keyword}>"] = np.ascontiguousarray(pixels[None] if pixels.ndim == 2 else pixels)
    return [f"<{keyword}>"]


def _words(keyword: str, value: Any, arrays: dict[str, Array]) -> list[str]:
    option, takes = "--" + keyword.replace("_", "-"), _KEYWORDS[keyword]
    if value is None or not takes:
        return [option] if value else []
    if takes.startswith("FILE") and keyword != "output":
        names = _names(keyword, value, arrays)
        if takes == "FILE" and len(names) > 1:
            raise ValueError(f"{keyword} takes one file, or an array")
        return [option, *names]
    if takes in _UNITS and hasattr(value, "to_value"):
        value = f"{float(value.to_value(_UNITS[takes]))!r}{_UNITS[takes]}"
    return [f"{option}={_options.to_text(keyword, value, takes)}"]


def reconstruct(
    frames: Any, *, comm: Comm | None = None, bursts: list[dict[str, float]] | None = None, **options: Any
) -> Any:
    """Returns the float32 image of `frames`: an array [frame, y, x], or FITS or SER files.

    The keywords are the options of `skyfold solar`, such as method="speckle", wavelength="705nm" or
    ao_modes=85. Wherever those take files, an array serves too, and `output` may be left out. With `burst`
    the result is the aligned series [burst, y, x]. With `narrow_band` it is a pair, of the broad band's
    result and the narrow one's.

    A list given as `bursts` is extended by a dictionary for each burst, as in the command's report. With a
    `comm`, every rank passes the same frames, and gets the result.
    """
    arrays: dict[str, Array] = {}
    with together(comm):
        _options.check_keywords("reconstruct", options, _KEYWORDS)
        words = [word for keyword, value in options.items() for word in _words(keyword, value, arrays)]
        words += ["--", *_names("frames", frames, arrays)]
        texts = tuple(map(os.fsencode, [shlex.join(["skyfold", "solar", *words]), *words]))
        threads, memory = _core.parse_solar(texts)
    check_equal(
        comm, {"the set of options": sorted(word for word in words if not word.startswith("--threads="))}
    )
    cubes: list[Array] = []

    def receive(burst: int, shape: tuple[int, int, int], *planes: bytes | None) -> None:
        for index, plane in enumerate(filter(None, planes)):
            if burst == 0:
                cubes.append(np.empty(shape, np.float32))
            cubes[index][burst] = np.frombuffer(plane, np.float32).reshape(shape[1:])

    session = Session("Reconstruction", comm, threads, memory, pass_on)
    try:
        with session as handle:
            found = _core.reconstruct(handle, texts, arrays, receive)
    finally:
        session.close()
    if bursts is not None:
        bursts.extend(found)
    images = [cube if options.get("burst") else cube[0] for cube in broadcast(comm, cubes)]
    return tuple(images) if len(images) > 1 else images[0]
