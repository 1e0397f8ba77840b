"""Runs a command among the simulated meters of machines.py, with counters as wide as real ones.

python3 tests/energy/pretend.py BUILD MACHINE COMMAND...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import machines

if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    machines.WRAP_SECONDS = 2000
    with tempfile.TemporaryDirectory() as folder:
        machine = getattr(machines, sys.argv[2])(Path(folder))
        prefix = machines.inside(Path(sys.argv[1]).resolve(), Path(folder), machine)
        sys.exit(subprocess.call([*prefix, *sys.argv[3:]]))
