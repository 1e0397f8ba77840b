"""Wide-field gridding and degridding, with the conventions of ducc0.wgridder, on threads and MPI ranks."""

from . import _core
from ._plan import Plan
from ._transforms import dirty2vis, vis2dirty

__all__ = ["Plan", "dirty2vis", "vis2dirty"]
__version__: str = _core.VERSION
