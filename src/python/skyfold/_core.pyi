from collections.abc import Callable, Mapping
from typing import NewType

from ._arrays import Array
from ._device import Place
from ._plan import Options

VERSION: str
OPEN_MPI: int
MAX_PIXELS: int
MAX_THREADS: int

Handle = NewType("Handle", object)
Parsed = NewType("Parsed", object)
Names = tuple[str, ...]

# core.c
def open(
    has_comm: bool,
    fortran_comm: int,
    threads: int,
    memory: int,
    listener: Callable[[str, int], None] | None,
    /,
) -> Handle: ...
def empty(session: Handle, /) -> None: ...
def close(session: Handle, /) -> None: ...
def mpi_is_running() -> bool: ...

# plan.c
def make_plan(
    session: Handle,
    options: Options,
    beside: int,
    uvw: Array,
    freq: Array,
    weights: Array | None,
    mask: Array | None,
    /,
) -> None: ...
def set_weights(session: Handle, weights: Array | None, /) -> None: ...
def image(session: Handle, values: Array, image: Array, /) -> None: ...
def predict(session: Handle, image: Array, values: Array, /) -> None: ...
def hessian(session: Handle, model: Array, image: Array, /) -> None: ...

# device.c
def describe(capsule: object, /) -> tuple[int, int, int, int, tuple[int, ...], tuple[int, ...]]: ...
def read_device(array: Place, to: Array, /) -> None: ...
def set_device_weights(session: Handle, weights: Place, /) -> None: ...
def device_image(session: Handle, values: Place, image: Place, /) -> None: ...
def device_predict(session: Handle, image: Place, values: Place, /) -> None: ...
def device_hessian(session: Handle, model: Place, image: Place, /) -> None: ...

# settings.c
def parse(history_and_words: tuple[bytes, ...], /) -> tuple[Parsed, int, int, int]: ...
def list_options() -> tuple[dict[str, str], dict[str, str], dict[str, str]]: ...

# imager.c
def open_imager(session: Handle, settings: Parsed, /) -> tuple[int, int, int, int, Names]: ...
def dirty(
    session: Handle, interval: int, channel: int, images: Array | None, psf: Array | None, /
) -> list[tuple[float, float]]: ...
def residual(
    session: Handle, interval: int, channel: int, model: Array | None, images: Array | None, /
) -> None: ...
def predict_into(session: Handle, column: str, model: Array | None, /) -> None: ...
def header(
    session: Handle,
    interval: int,
    channel: int,
    pol: int,
    weight_sum: float,
    data_weight_sum: float,
    psf: Array | None,
    /,
) -> str: ...
def clean(
    session: Handle,
    settings: Parsed,
    writes_files: bool,
    receive: Callable[[str, int, int, int, memoryview, str], None],
    /,
) -> tuple[int, int, str]: ...
def write_file(session: Handle, path: bytes, data: memoryview | bytes, /) -> None: ...

# arrays.c
def read_bands(
    session: Handle, settings: Parsed, provide: Callable[[int, int, bytes, Names], tuple[Array, ...]], /
) -> None: ...
def weigh(
    session: Handle, settings: Parsed, scale_y: float, blocks: tuple[tuple[Array, ...], ...], /
) -> None: ...
def parse_solar(words: tuple[bytes, ...], /) -> tuple[int, int]: ...
def list_solar_options() -> tuple[dict[str, str], dict[str, str]]: ...
def reconstruct(
    handle: Handle,
    words: tuple[bytes, ...],
    arrays: Mapping[str, object],
    receive: Callable[[int, tuple[int, int, int], bytes, bytes | None], None],
    /,
) -> list[dict[str, float]]: ...
