"""ducc0.wgridder on Skyfold: its functions, with their signatures, defaults and errors.

install() makes ducc0's name mean this module, and `python -m skyfold.wgridder` runs a whole program so.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec

from . import experimental
from ._calls import dirty2ms, dirty2vis, ms2dirty, vis2dirty

__all__ = ["dirty2ms", "dirty2vis", "experimental", "install", "ms2dirty", "vis2dirty"]


def install() -> None:
    """Makes `ducc0.wgridder` mean this module in this process, and leaves the rest of ducc0 alone.

    Call it before anything takes names from that module. ducc0 need not be installed.
    """
    if "ducc0" not in sys.modules and importlib.util.find_spec("ducc0") is None:
        sys.modules["ducc0"] = importlib.util.module_from_spec(ModuleSpec("ducc0", None, is_package=True))
    ducc0 = importlib.import_module("ducc0")
    sys.modules["ducc0.wgridder.experimental"] = experimental
    sys.modules["ducc0.wgridder"] = vars(ducc0)["wgridder"] = sys.modules[__name__]
