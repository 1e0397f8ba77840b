"""Python runs this as it starts, since `python -m skyfold.wgridder` puts this folder on PYTHONPATH.

Skyfold is installed only when ducc0 is first imported: programs set up NumPy's threads before they import it.
"""

import importlib
import importlib.util
import os
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _Installer(Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "ducc0" else None

    def exec_module(self, module: ModuleType) -> None:
        """The import gives whatever this leaves in sys.modules."""
        wgridder = importlib.import_module("skyfold.wgridder")
        sys.meta_path.remove(self)
        del sys.modules["ducc0"]
        wgridder.install()
        vars(module).update(vars(sys.modules["ducc0"]))  # threads that waited for the import get this one


def _run_the_one_that_this_hides() -> None:
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = PathFinder.find_spec(__name__, [folder for folder in later if folder != os.path.dirname(__file__)])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _Installer())
_run_the_one_that_this_hides()
