"""The package with an mpi4py communicator."""

import sys
from pathlib import Path

import package
import pytest
import skies
from imagetools import pixels
from visfiles import write_uvfits

pytestmark = pytest.mark.ranks
skyfold = package.load()
pytest.importorskip("mpi4py")


@pytest.fixture(scope="module")
def same_mpi(launch):
    script = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor()[0])"
    return (launch(sys.executable, "-c", script).stdout.strip() == "Open MPI") == bool(skyfold._core.OPEN_MPI)


def test_three_ranks_give_what_one_gives(build, launch, same_mpi, tmp_path):
    if not same_mpi:
        pytest.skip("mpi4py was built with another MPI")
    script, env = Path(__file__).with_name("on_ranks.py"), {"PYTHONPATH": str(package.FOLDER)}
    write_uvfits(sky := tmp_path / "sky.uvfits", skies.see(skies.POINTS, steps=6))
    assert launch(sys.executable, "-m", "mpi4py", script, sky, ranks=3, env=env).stdout == "all checked\n"
    launch(build / "skyfold", "image", sky, *skies.FIELD, "--clean", "--name", tmp_path / "c")
    assert package.error(pixels(tmp_path / "ranks.fits"), pixels(tmp_path / "c-image.fits")) < 1e-4


def test_ranks_with_arrays_on_their_devices(launch, same_mpi, standins):
    if not same_mpi:
        pytest.skip("mpi4py was built with another MPI")
    script = Path(__file__).with_name("on_device.py")
    launch(sys.executable, script, "cuda", "on_ranks", ranks=3, env=standins)


def test_a_communicator_of_another_mpi_is_refused(launch, same_mpi):
    script = f"""
from mpi4py import MPI
import skyfold
skyfold._core.OPEN_MPI ^= {same_mpi}
skyfold.dirty2vis(uvw=[[1, 2, 3]], freq=[1e8], dirty=[[1.0]], pixsize_x=0.1, pixsize_y=0.1, epsilon=1e-4,
                  comm=MPI.COMM_WORLD)
"""
    result = launch(sys.executable, "-c", script, env={"PYTHONPATH": str(package.FOLDER)}, status=1)
    assert "built with another MPI library" in result.stderr
