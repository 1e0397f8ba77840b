"""`skyfold solar --burst`: a long recording becomes an aligned cube with times."""

import os
import subprocess
from datetime import datetime, timedelta

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from bursts import NYQUIST, drifting, reconstructor, scene, ser_bytes

SUN = scene((120, 160))
FRAMES = drifting(SUN, (64, 80), np.outer(np.arange(24), [0.11, 0.2]))
START, START_MJD = datetime(2022, 9, 29, 4), 59851 + 4 / 24


@pytest.fixture
def solar(skyfold, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return reconstructor(skyfold, tmp_path)


def times_of(path):
    table, header = fits.getdata(path, "BURSTS", header=True)
    return (header["MJDREF"] - START_MJD) * 86400 + table["TIME"]


def test_each_plane_is_its_burst_laid_on_the_first(solar):
    result = solar(FRAMES, "--burst", 6, "--preview")
    subprocess.run(["fitsverify", "-q", "out.fits"], check=True)
    table = fits.getdata("out.fits", "BURSTS", memmap=False)
    assert result.image.shape == (4, 64, 80) and list(table["FIRST"]) == [0, 6, 12, 18]
    assert table["SHIFT_X"] == pytest.approx(-1.2 * np.arange(4), abs=0.15)
    assert [burst["y"] for burst in result.report["bursts"]] == pytest.approx(-0.66 * np.arange(4), abs=0.15)
    assert (result.image - result.image[0])[:, 8:-8, 8:-8].std(axis=(1, 2)).max() < 5
    assert np.array_equal(result.image[0], solar(FRAMES[:6]).image)


def test_times_come_from_any_form(solar, tmp_path):
    seconds, words = 0.25 * np.arange(24), FRAMES.astype("<u2")
    headers = [
        fits.Header({"DATE-OBS": (START + timedelta(seconds=second)).isoformat()}) for second in seconds
    ]
    (tmp_path / "a.ser").write_bytes(ser_bytes(words, times=seconds))
    fits.HDUList([fits.PrimaryHDU(), *map(fits.ImageHDU, words, headers)]).writeto("extensions.fits")
    axis = {"CTYPE3": "TIME", "CUNIT3": "ms", "CD1_1": 1, "CD2_2": 1, "CD3_3": 250}
    fits.writeto("cube.fits", words, headers[0] + fits.Header(axis))
    for number, frame in enumerate(words):
        fits.writeto(f"{number}.fits", frame, headers[number])
    for name, key, values in [
        ("clock.fits", "TIME-OBS", [header["DATE-OBS"][11:] for header in headers]),
        ("days.fits", "MJD-OBS", START_MJD + seconds / 86400),
    ]:
        units = [
            fits.ImageHDU(frame, fits.Header({key: value}))
            for frame, value in zip(words, values, strict=True)
        ]
        fits.HDUList(
            [fits.PrimaryHDU(header=fits.Header({"DATE-OBS": "2022-09-29T01:00:00"})), *units]
        ).writeto(name)
    for name, part, cards in [
        ("early.fits", words[:12], {"MJDREF": 59851, "CRVAL3": 4 * 3600e3}),
        ("late.fits", words[12:], {"DATEREF": START.isoformat(), "CRVAL3": 3500, "CRPIX3": 3}),
    ]:
        fits.writeto(name, part, fits.Header(axis | cards))
    forms = ["a.ser", "extensions.fits", "cube.fits", "clock.fits", "days.fits", ["early.fits", "late.fits"]]
    for form in [*forms, [f"{number}.fits" for number in range(24)]]:
        wcs = WCS(solar(form, "--burst", 8).header, fix=False)
        assert times_of("out.fits") == pytest.approx([0.875, 2.875, 4.875], abs=1e-3), form
        assert wcs.pixel_to_world_values(0, 0, 2)[2] == pytest.approx(4 * 3600 + 4.875, abs=1e-3)
        subprocess.run(["fitsverify", "-q", "out.fits"], check=True)

    seconds[16:] += 60
    (tmp_path / "a.ser").write_bytes(ser_bytes(words, times=seconds))
    assert "CTYPE3" not in solar("a.ser", "--burst", 8).header
    assert times_of("out.fits")[2] == pytest.approx(64.875, abs=1e-3)


def test_undated_cubes_that_each_start_anew_give_no_times(solar):
    fits.writeto("a.fits", FRAMES[:8], fits.Header({"CADENCE": 0.25}))
    result = solar(["a.fits", "a.fits"], "--burst", 8)
    assert "run backwards" in result.stderr and result.report["bursts"][1]["time"] is None


def test_long_steps_are_followed_and_a_lost_scene_is_told(solar):
    places = np.repeat([[0, 0], [0, 44], [33, 50]], 2, 0)
    frames = [*drifting(SUN, (64, 80), places), *drifting(scene((64, 80), 9), (64, 80), places[:2])]
    result = solar(np.array(frames), "--burst", 2)
    shifts = np.array([[burst["y"], burst["x"]] for burst in result.report["bursts"]])
    assert shifts == pytest.approx(-places[[0, 2, 4, 4]], abs=0.15)
    assert "not aligned at 1 of its bursts, the first being number 3" in result.stderr


def test_a_clouded_burst_keeps_its_place_and_spare_frames_are_told(solar):
    frames = FRAMES[:23].copy()
    frames[:5] = frames[10:15] = np.random.default_rng(2).poisson(100, frames[:5].shape)
    frames[16] = 0
    result = solar(frames, "--burst", 5)
    assert [burst["used"] for burst in result.report["bursts"]] == [0, 5, 0, 4]
    assert np.isnan(result.image[[0, 2]]).all()
    assert (result.image[3] - result.image[1])[8:-8, 8:-8].std() < 6
    assert "last 3 of the 23" in result.stderr and "2 of the 4 bursts" in result.stderr
    assert "only 23 frames" in solar(frames, "--burst", 24, status=2).stderr
    assert "too few" in solar(frames, "--burst", 1, "--method", "speckle", *NYQUIST, status=2).stderr


def test_ten_times_the_bursts_take_no_more_memory(solar, tmp_path):
    burst, peaks = np.tile(FRAMES[:4], (1, 4, 4)).astype("<u2"), []
    sanitizer = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
    for count in [3, 30]:
        (tmp_path / "a.ser").write_bytes(ser_bytes(np.tile(burst, (count, 1, 1))))
        peaks.append(
            solar("a.ser", "--burst", 4, "--threads", 1, env=sanitizer).report["bytes"]["peak_resident"]
        )
    assert peaks[1] - peaks[0] < 27 * burst[0].size  # a quarter of the images that were added
