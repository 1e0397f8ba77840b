"""skyfold simulate radio, read back by casacore, astropy and WSClean."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from casacore import tables
from direct import LIGHT_SPEED

BRIEF = ["--steps", 2, "--channels", 3]


def columns(path, *names):
    with tables.table(str(path), ack=False) as table:
        return [table.getcol(name) for name in names]


def truth_of(path):
    return json.loads(path.with_name(f"{path.stem}-truth.json").read_text())


@pytest.mark.parametrize("preset, antennas", [("dense", 64), ("wide", 128), ("large", 512), ("lofar", 62)])
def test_both_formats_hold_the_sources_of_the_truth(skyfold, tmp_path, preset, antennas):
    for name in ["a.ms", "a.uvfits"]:
        skyfold(
            "simulate",
            "radio",
            tmp_path / name,
            "--preset",
            preset,
            "--steps",
            1,
            "--channels",
            2,
            "--noise",
            0,
        )
    uvw, data, flags, first, second = columns(
        tmp_path / "a.ms", "UVW", "DATA", "FLAG", "ANTENNA1", "ANTENNA2"
    )
    (frequencies,) = columns(tmp_path / "a.ms/SPECTRAL_WINDOW", "CHAN_FREQ")[0]
    flux, east, north = np.array(
        [[s["flux"], s["l"], s["m"]] for s in truth_of(tmp_path / "a.ms")["sources"]]
    ).T
    paths = uvw[::50] @ [east, north, np.sqrt(1 - east**2 - north**2) - 1]
    sky = np.exp(2j * np.pi * paths[:, None] * frequencies[:, None] / LIGHT_SPEED) @ flux
    assert len(uvw) == antennas * (antennas - 1) // 2
    np.testing.assert_allclose(data[::50], sky[..., None] * [1, 0, 0, 1], atol=1e-5)

    groups = fits.getdata(tmp_path / "a.uvfits")
    cube = groups.data[:, 0, 0][:, :, [0, 2, 3, 1]]
    np.testing.assert_array_equal(cube[..., 0] + 1j * cube[..., 1], data)
    np.testing.assert_array_equal(cube[..., 2] < 0, flags)
    np.testing.assert_allclose(groups.par("VV") * np.float64(LIGHT_SPEED), uvw[:, 1], rtol=1e-6)
    radix, offset = (256, 0) if antennas < 256 else (2048, 65536)
    np.testing.assert_array_equal(groups.par("BASELINE"), radix * (first + 1) + second + 1 + offset)


def test_uvw_follow_from_the_antennas_and_the_time(skyfold, tmp_path):
    skyfold("simulate", "radio", tmp_path / "a.ms", *BRIEF)
    uvw, times, first, second = columns(tmp_path / "a.ms", "UVW", "TIME", "ANTENNA1", "ANTENNA2")
    (places,), (centre,) = (
        columns(tmp_path / "a.ms/ANTENNA", "POSITION"),
        columns(tmp_path / "a.ms/FIELD", "PHASE_DIR"),
    )
    ra, dec = centre.ravel()
    days = times / 86400 - 51544.5
    sidereal = (
        2 * np.pi * (0.7790572732640 + 1.00273781191135 * days) + np.radians(4612.16 / 3600) * days / 36525
    )
    longitude = ra - sidereal  # by the IAU's formula of 2000
    source = np.column_stack(
        [np.cos(dec) * np.cos(longitude), np.cos(dec) * np.sin(longitude), np.sin(dec) + 0 * times]
    )
    np.testing.assert_allclose(uvw[:, 2], ((places[second] - places[first]) * source).sum(axis=1), atol=0.01)


def test_noise_flags_and_seed(skyfold, tmp_path):
    def simulate(seed):
        skyfold(
            "simulate",
            "radio",
            tmp_path / "a.ms",
            *BRIEF,
            "--sources",
            0,
            "--noise",
            3,
            "--flagged",
            0.2,
            "--seed",
            seed,
        )
        return columns(tmp_path / "a.ms", "DATA", "WEIGHT_SPECTRUM", "FLAG")

    data, weights, flags = simulate(0)
    assert np.std(data.imag * np.sqrt(weights)) == pytest.approx(3, rel=0.02)
    assert flags.mean() == pytest.approx(0.2, abs=0.02)
    assert (simulate(0)[0] == data).all() and (simulate(1)[0] != data).all()


@pytest.mark.parametrize("imager", ["skyfold", "wsclean"])
def test_a_source_is_imaged_where_the_truth_says(skyfold, launch, tmp_path, imager):
    if imager == "wsclean" and not shutil.which("wsclean"):
        pytest.skip("WSClean is not installed")
    path = tmp_path / ("a.ms" if imager == "wsclean" else "a.uvfits")
    skyfold("simulate", "radio", path, *BRIEF, "--sources", 1, "--noise", 0, "--size", 64)
    if imager == "skyfold":
        skyfold("image", path, "--size", 64, "--scale", "2asec", "--name", tmp_path / "a")
    else:
        options = "-j 1 -size 64 64 -scale 2asec -use-wgridder -name a"
        launch("wsclean", *options.split(), path, cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"})
    pixels, header = fits.getdata(tmp_path / "a-dirty.fits", header=True)
    (source,) = truth_of(path)["sources"]
    assert pixels[0, 0, source["y"], source["x"]] == pixels.max() == pytest.approx(source["flux"], rel=1e-3)
    place = WCS(header, fix=False).celestial.wcs_pix2world([[source["x"], source["y"]]], 0)[0]
    assert place == pytest.approx([source["ra_deg"], source["dec_deg"]], abs=1e-8)


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["a.ms", "--flagged", 2], 2, "flagged share must be from 0 to 1"),
        (["a.ms", "--low", "2GHz"], 2, "band cannot go from 2000 MHz to 1400 MHz"),
        (["a.ms", "--sources", 5000], 2, "number of sources"),
        (["a.ms", "--steps", 10**6, "--channels", 60000], 1, "a.ms: No space left"),
        (["a.uvfits", "--steps", 10**6, "--channels", 60000], 1, "a.uvfits: No space left"),
        (["missing/a.ms"], 1, "No such file"),
        (["real.ms"], 1, "not an earlier simulation"),
    ],
)
def test_refusals_leave_nothing(skyfold, tmp_path, arguments, status, cause):
    (tmp_path / "real.ms").mkdir()
    assert cause in skyfold("simulate", "radio", *arguments, cwd=tmp_path, status=status).stderr
    assert [file.name for file in tmp_path.rglob("*")] == ["real.ms"]


def test_sigterm_leaves_the_earlier_set_and_nothing_else(skyfold, build, tmp_path):
    skyfold("simulate", "radio", tmp_path / "a.ms", *BRIEF)
    with subprocess.Popen(
        [build / "skyfold", "simulate", "radio", "a.ms", "--preset", "dense"], cwd=tmp_path
    ) as run:
        while run.poll() is None and not list(tmp_path.glob(".*/*_TSM0")):
            time.sleep(0.01)
        run.terminate()
    assert run.returncode == -signal.SIGTERM
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a-truth.json", "a.ms"]
    assert len(columns(tmp_path / "a.ms", "TIME")[0]) == 2 * 2016
