"""Speckle on bursts as real telescopes and cameras make them, which NumPy simulates."""

import numpy as np
import pytest
from astropy.io import fits
from bursts import NYQUIST, contrast_ratio, error_share, granulation, observed, reconstructor, rms_error
from scipy import ndimage

SPECKLE = ["--method", "speckle", *NYQUIST]


@pytest.fixture
def solar(skyfold, tmp_path):
    return reconstructor(skyfold, tmp_path)


@pytest.mark.parametrize(("seeing", "modes"), [(5, 15), (10, 35), (15, 100)])
def test_behind_adaptive_optics(solar, seeing, modes):
    frames, truth = observed(granulation(224), 80, seeing, modes)
    result = solar(frames, *SPECKLE, "--ao-modes", modes)
    assert error_share(result.image, frames, truth) < 0.3
    assert contrast_ratio(result.image, truth) == pytest.approx(1, abs=0.07)
    assert result.header["AO_MODES"] == modes and 0.5 < result.report["ao_efficiency"] < 0.95
    assert "warning" not in result.stderr
    if modes == 35:
        assert "give --ao-modes" in solar(frames, *SPECKLE).stderr


def test_modes_that_are_not_corrected_are_told(solar):
    assert "leave out --ao-modes" in solar(observed(granulation(192))[0], *SPECKLE, "--ao-modes", 35).stderr


def test_a_narrow_band_at_a_tenth_of_the_light(solar, tmp_path):
    suns = np.array([granulation(224), granulation(224, seed=1)])
    (broad, narrow), (_, truth) = observed(suns, modes=35, photons=[20000, 2000])
    fits.writeto(tmp_path / "line.fits", narrow + 100)
    fits.writeto(tmp_path / "dark.fits", np.full_like(truth, 100))
    options = ["--narrow-band", "line.fits", "--narrow-dark", "dark.fits"]
    assert "out of step" not in solar(broad, *SPECKLE, "--ao-modes", 35, *options).stderr
    image = fits.getdata(tmp_path / "out-narrow.fits")
    assert error_share(image, narrow, truth) < 0.5
    assert image.mean() == pytest.approx(truth.mean(), rel=0.01)
    assert "its frame n-1 moves" in solar(np.roll(broad, 1, 0), *SPECKLE, *options).stderr
    assert "in pairs" in solar(broad[1:], *SPECKLE, "--narrow-band", "line.fits", status=1).stderr


def test_banding_is_not_amplified(solar):
    frames, truth = observed(granulation(192))
    clean = solar(frames, *SPECKLE)
    assert clean.report["banded"] == 0
    rng = np.random.default_rng(1)
    rows = rng.normal(0, 200, (60, 128, 1))
    halves = rng.normal(0, 200, (60, 128, 2)).repeat(64, 2)
    hum = 280 * np.sin(np.arange(128)[:, None] + rng.uniform(0, 7, (60, 1, 1)))
    for offsets in [rows, rows.swapaxes(1, 2), halves, hum]:
        result = solar(frames + offsets, *SPECKLE)
        assert result.report["banded"] == 60
        assert rms_error(result.image, truth) < 1.4 * rms_error(clean.image, truth)
    pairs = solar(frames + rows[:, :64].repeat(2, 1), *SPECKLE)
    assert rms_error(pairs.image, truth) < 2 * rms_error(clean.image, truth)


def test_tiles_do_not_show_around_a_sunspot(solar):
    def broad_error(spot):
        frames, truth = observed(granulation(256, spot=spot))
        return rms_error(
            *(ndimage.gaussian_filter(each, 4) for each in (solar(frames, *SPECKLE).image, truth)), 32
        )

    assert broad_error(30) < 1.5 * broad_error(0)
