"""Radio imaging on threads and MPI ranks: from files with Imager, or on arrays in the manner of ducc0."""

from . import _core, solar
from ._bands import Band, imaging_weights, read
from ._fits import Beam
from ._imager import Cleaned, Imager
from ._plan import Plan
from ._transforms import dirty2vis, vis2dirty

__all__ = [
    "Band",
    "Beam",
    "Cleaned",
    "Imager",
    "Plan",
    "dirty2vis",
    "imaging_weights",
    "read",
    "solar",
    "vis2dirty",
]
__version__: str = _core.VERSION
