"""The library's context: a team of ranks, their threads and their memory."""

import logging
import os
import threading
import warnings
from collections.abc import Callable

from . import _core
from ._ranks import Comm

_of_thread = threading.local()


def pass_on(line: str, is_warning: int) -> None:
    """What the command would print."""
    if is_warning:
        warnings.warn(line, RuntimeWarning, stacklevel=2)
    else:
        logging.getLogger("skyfold").info("%s", line)


class Session:
    """`with session as handle` takes a turn at it. `owner` names what it serves, for messages."""

    _handle: "_core.Handle | None" = None

    def __init__(
        self,
        owner: str,
        comm: Comm | None,
        threads: int,
        memory: int = 0,
        listener: Callable[[str, int], None] | None = None,
    ) -> None:
        self._owner, self._comm = owner, comm
        self._lock = threading.RLock()
        self._handle = _core.open(
            comm is not None, 0 if comm is None else comm.py2f(), threads, memory, listener
        )

    def __enter__(self) -> "_core.Handle":
        self._lock.acquire()
        if self._handle is None:
            self._lock.release()
            raise ValueError(f"the {self._owner.lower()} is closed")
        return self._handle

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def close(self) -> None:
        with self._lock:
            if self._handle is not None:
                self._end(self._handle)
            self._handle = None

    def _end(self, handle: "_core.Handle") -> None:
        _core.close(handle)

    def __del__(self) -> None:
        if self._handle is not None and self._comm is not None:
            message = f"a skyfold.{self._owner} with a comm was not closed, and keeps its memory to the end"
            warnings.warn(message, ResourceWarning, stacklevel=1, source=self)


class LentSession(Session):
    """For a job that would be done before threads had started, or the free memory had been looked up.

    It has no threads of its own, and its context is kept for the calling thread's next.
    """

    def __init__(self, owner: str) -> None:
        process, handle = _of_thread.__dict__.pop("spare", (None, None))
        if process != os.getpid():
            handle = _core.open(False, 0, 1, 0, None)
        self._owner, self._comm, self._lock, self._handle = owner, None, threading.RLock(), handle
        self._process = os.getpid()

    def _end(self, handle: "_core.Handle") -> None:
        _core.empty(handle)
        _of_thread.spare = self._process, handle
