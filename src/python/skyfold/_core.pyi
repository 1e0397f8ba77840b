from typing import NewType

from ._arrays import Array
from ._plan import Options

VERSION: str
OPEN_MPI: int
MAX_PIXELS: int
MAX_THREADS: int

Handle = NewType("Handle", object)

def create(
    options: Options,
    uvw: Array,
    frequencies: Array,
    weights: Array | None,
    mask: Array | None,
    has_comm: bool,
    fortran_comm: int,
    /,
) -> Handle: ...
def image(plan: Handle, values: Array, image: Array, /) -> None: ...
def predict(plan: Handle, image: Array, values: Array, /) -> None: ...
def close(plan: Handle, /) -> None: ...
def mpi_is_running() -> bool: ...
