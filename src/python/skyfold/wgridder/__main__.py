"""usage: python -m skyfold.wgridder (SCRIPT | -m MODULE | -c COMMAND) [ARGUMENT...]

Runs a Python program, and those that it starts, with Skyfold in the place of ducc0.wgridder.
SKYFOLD_WGRIDDER_LOG=FILE adds a line to that file for each call.
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.argv[1:2] in ([], ["-h"], ["--help"]):
        print(__doc__.strip(), file=sys.stdout if sys.argv[1:] else sys.stderr)
        sys.exit(0 if sys.argv[1:] else 2)
    if sys.flags.ignore_environment or sys.flags.no_site:
        sys.exit(
            "skyfold.wgridder: -E, -I and -S keep it from reaching the program; call install() there instead"
        )
    # A new interpreter, so that the program finds nothing imported, and is the main module.
    folders = [str(Path(__file__).parent / "_startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    *flags, module = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if not module.startswith("-"):  # the last flag is -m, or ends with it
        flags[-1] = flags[-1][:-1]
    os.execv(sys.executable, [sys.executable, *(flag for flag in flags if flag != "-"), *sys.argv[1:]])
