"""What may be wrong or unusual in a file of any format."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import visfiles as vf
from judge import judge as judge

WRITERS = {"ms": vf.write_ms, "uvfits": vf.write_uvfits, "binms": vf.write_binms}


@pytest.fixture(params=WRITERS)
def kind(request):
    return request.param


@pytest.fixture
def write(kind, tmp_path):
    """The name says nothing of the format."""
    return lambda seen, name="input": WRITERS[kind](tmp_path / name, seen)


@pytest.fixture
def seen(kind):
    return vf.observe(correlations="XX YY XY YX" if kind == "uvfits" else "XX XY YX YY")


@pytest.mark.parametrize("correlation", ["XX", "LL", "I"])
def test_one_correlation_stands_for_stokes_i(judge, write, correlation):
    seen = vf.observe(correlations=correlation)
    judge.images(seen.samples(), write(seen))


def test_cross_hands_that_are_not_finite(judge, write, seen):
    cross = [seen.correlations.index("XY"), seen.correlations.index("YX")]
    seen.data[..., cross], seen.weights[..., cross] = np.nan, np.inf
    judge.images(seen.samples(), write(seen))
    assert judge.counts["non_finite"] == 0


def test_weights_from_tiny_to_huge(judge, write, seen):
    seen.weights *= 10.0 ** np.random.default_rng(0).integers(-12, 13, (len(seen.times), 1, 1))
    judge.images(seen.samples(), write(seen))


def test_w_is_zero_throughout(judge, write, seen):
    seen.uvw[:, 2] = 0
    judge.images(seen.samples(), write(seen))


def test_the_first_antenna_is_the_higher(judge, write, seen):
    seen.antennas = seen.antennas[:, ::-1]
    judge.images(seen.samples(), write(seen))


def test_nan_under_a_flag_counts_as_flagged(judge, write, seen):
    seen.data[seen.flags] = np.nan
    judge.images(seen.samples(), write(seen))
    assert judge.counts["non_finite"] == 0
    assert judge.counts["flagged"] == 15 * 4 * 3 - judge.counts["gridded"]


@pytest.mark.parametrize("precision", ["single", "double"])
def test_nan_and_infinity_with_no_flag(judge, write, seen, precision):
    seen.flags[:] = False
    second = seen.correlations.index("YY")
    seen.data[1, 0, 0], seen.data[2, 1, second] = np.nan, complex(0, -np.inf)
    seen.weights[3, 2, 0], seen.weights[4, 0, second], seen.weights[4, 1, 0] = np.nan, np.nan, np.inf
    seen.uvw[7, 0], seen.uvw[8, 2] = np.nan, np.inf
    judge.images(seen.samples(), write(seen), "--precision", precision)
    assert (judge.counts["non_finite"], judge.counts["flagged"]) == (5 + 2 * 3, 0)


def test_whole_channels_flagged(judge, write, seen):
    seen.flags[:, [0, 2]] = True
    judge.images(seen.samples(), write(seen))


def test_everything_flagged(judge, write, seen):
    seen.flags[:] = True
    judge.refuses("flagged", write(seen))


@pytest.mark.parametrize("ranks", [None, 3])
def test_one_row(judge, write, seen, ranks):
    seen = seen.rows([1])
    judge.images(seen.samples(), write(seen), ranks=ranks)


def test_baselines_beyond_the_grid(judge, write, seen):
    seen.uvw[::3] *= 4
    judge.images(seen.samples().on_grid(vf.SCALE), write(seen))
    assert judge.counts["outside_grid"] == len(seen.samples().values) - judge.counts["gridded"] > 0


def test_a_path_with_spaces_accents_brackets_and_a_slash(judge, write, seen, kind):
    path = write(seen).rename(judge.folder / "~ café [1] +2 (é).dat")
    judge.images(seen.samples(), path.name + ("" if kind == "uvfits" else "/"), cwd=path.parent)


def test_a_read_only_input_is_left_as_it_was(judge, write, seen):
    def state():
        return {file: file.stat().st_mtime_ns for file in [path, *path.rglob("*")]}

    path = write(seen)
    subprocess.run(["chmod", "-R", "a-w", path], check=True)
    before = state()
    judge.images(seen.samples(), path)
    assert state() == before


def test_channels_and_interval(judge, write, seen):
    steps = np.unique(seen.times, return_inverse=True)[1]
    chosen = seen.rows((steps >= 1) & (steps < 3)).channels(slice(1, 3))
    path = write(seen)
    judge.images(chosen.samples(), path, "--channels", "1:9", "--interval", "1:3")
    judge.refuses("its channels are 0:3", path, "--channels", "3:4")
    judge.refuses("lies in time steps 0:4", path, "--interval", "4:5")
    judge.refuses("has no spectral window 1", path, "--spws", "1")
    judge.refuses("has no rows of field 1", path, "--field", "1")
    judge.refuses("has no column MODEL_DATA", path, "--data-column", "MODEL_DATA")
    judge.refuses("cannot give polarisation RR: spectral window 0 has XX, ", path, "--pol", "RR")


@pytest.mark.parametrize("correlations", ["XX YY XY YX", "RR LL RL LR"])
@pytest.mark.parametrize("writer", ["ms", "uvfits"])
def test_every_polarisation(judge, tmp_path, writer, correlations):
    seen = vf.observe(correlations=correlations)
    path = WRITERS[writer](tmp_path / "input", seen)
    for pol in ["I", "Q", "U", "V", *seen.correlations[:2]]:
        judge.images(seen.samples(pol), path, "--pol", pol)


def test_truncated(judge, write, seen, kind):
    path = write(seen)
    files = (
        [path] if kind == "uvfits" else [*path.glob("*.bin"), *path.glob("*_TSM*"), *path.glob("table.dat")]
    )
    for file in files:
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) * 2 // 5])
        judge.refuses(str(path), path)
        file.write_bytes(whole)


def test_what_is_no_visibility_file(judge, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    shutil.copy(__file__, tmp_path / "text")
    vf.fits.writeto(tmp_path / "image", np.zeros((4, 4)))
    causes = {
        "missing": "No such file",
        "empty": "is empty",
        "folder": "neither a Measurement Set",
        "pipe": "not a regular file",
        "text": "is not a UVFITS file",
        "image": "no random groups",
    }
    for name, cause in causes.items():
        judge.refuses(cause, tmp_path / name)
