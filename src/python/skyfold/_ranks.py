"""The use of an mpi4py communicator. mpi4py itself is imported only by a caller who has one."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol, TypeVar

from . import _core

T = TypeVar("T")
_KINDS = (TypeError, ValueError, MemoryError, FileNotFoundError, PermissionError, OSError)


class Comm(Protocol):
    """What is needed of mpi4py.MPI.Intracomm."""

    @property
    def rank(self) -> int: ...

    def py2f(self) -> int: ...

    def allgather(self, sendobj: Any) -> list[Any]: ...

    def bcast(self, obj: Any) -> Any: ...

    def Bcast(self, buf: Any) -> None: ...


def check_comm(comm: Comm) -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise TypeError(f"comm is {comm!r}; it must be an intracommunicator of mpi4py, or None")
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise RuntimeError("comm was given, but MPI is not running")
    vendor = mpi.get_vendor()[0]
    if (vendor == "Open MPI") != bool(_core.OPEN_MPI) or not _core.mpi_is_running():
        raise RuntimeError(
            f"mpi4py runs on {vendor}, and skyfold was built with another MPI library; "
            "build both with the same mpicc"
        )


def together(comm: Comm | None) -> AbstractContextManager[None]:
    """Raises on every rank if the block raises on any, so that none is left waiting in the library."""
    return nullcontext() if comm is None else _together(comm)


@contextmanager
def _together(comm: Comm) -> Iterator[None]:
    check_comm(comm)
    try:
        yield
    except Exception as error:
        kind = next((kind for kind in _KINDS if isinstance(error, kind)), RuntimeError)
        comm.allgather((kind, str(error)))
        raise
    for rank, failure in enumerate(comm.allgather(None)):
        if failure:
            raise failure[0](f"on rank {rank}: {failure[1]}")


def check_equal(comm: Comm | None, settings: dict[str, object]) -> None:
    everyone = comm.allgather(settings) if comm is not None else []
    for rank, theirs in enumerate(everyone):
        for name, first in everyone[0].items():
            if theirs[name] != first:
                raise ValueError(f"{name} is {first} on rank 0 but {theirs[name]} on rank {rank}")


def broadcast(comm: Comm | None, value: T) -> T:
    """Rank 0's."""
    shared: T = value if comm is None else comm.bcast(value)
    return shared


def on_any(comm: Comm | None, holds: bool) -> bool:
    return holds if comm is None else any(comm.allgather(holds))
