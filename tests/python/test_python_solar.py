"""skyfold.solar against the command."""

import numpy as np
import package
import pytest
from astropy import units
from astropy.io import fits
from bursts import NYQUIST, jittered, reconstructor, scene

reconstruct = package.load().solar.reconstruct
FRAMES = jittered(scene((48, 56)), 100)
OPTICS = {"wavelength": 500 * units.nm, "diameter": "1m", "scale": 0.05157 * units.arcsec}


@pytest.mark.filterwarnings("ignore:the frames do not vary")  # they only jitter
def test_arrays_and_files_give_what_the_command_gives(skyfold, tmp_path):
    solar, dark = reconstructor(skyfold, tmp_path), scene((48, 56), 1).astype("f4") / 10
    fits.writeto(tmp_path / "dark.fits", dark)
    expected = solar(FRAMES, "--keep", 0.5, "--dark", "dark.fits").image
    for frames in [FRAMES, FRAMES.astype(">f8", order="F"), list(FRAMES), tmp_path / "frames.fits"]:
        assert np.array_equal(reconstruct(frames, keep=0.5, dark=dark), expected)

    fits.writeto(tmp_path / "line.fits", FRAMES / 9)
    command = solar(FRAMES, "--method", "speckle", *NYQUIST, "--burst", 50, "--narrow-band", "line.fits")
    bursts = []
    broad, narrow = reconstruct(
        FRAMES, method="speckle", burst=50, narrow_band=FRAMES / 9, bursts=bursts, **OPTICS
    )
    np.testing.assert_allclose(broad, command.image, rtol=1e-4)
    np.testing.assert_allclose(narrow, fits.getdata(tmp_path / "out-narrow.fits"), rtol=1e-4)
    assert [burst["first"] for burst in bursts] == [0, 50]


def test_masks_hold_in_an_array_and_in_a_list():
    frames = FRAMES[:6].copy()
    frames[3, 20:24, 20:24] = 1e9
    masked = np.ma.masked_greater(frames, 1e8)
    with pytest.warns(RuntimeWarning, match="16 pixels"):
        assert np.array_equal(reconstruct(list(masked)), reconstruct(masked))


def test_faults_warn_and_errors_raise(tmp_path):
    frames = FRAMES[:6].copy()
    frames[2] = 0
    with pytest.warns(RuntimeWarning, match="1 blank frame"):
        image = reconstruct(frames, output=tmp_path / "a.fits")
    assert np.array_equal(fits.getdata(tmp_path / "a.fits"), image)
    with pytest.raises(TypeError, match="methd"):
        reconstruct(frames, methd="stack")
    with pytest.raises(ValueError, match="wavelength"):
        reconstruct(FRAMES, method="speckle")
    with pytest.raises(ValueError, match="shape"):
        reconstruct(frames[0, 0])
    with package.interrupted_after(0.05):
        reconstruct(np.tile(FRAMES, (1, 8, 8)), method="speckle", output=tmp_path / "b.fits", **OPTICS)
    assert [path.name for path in tmp_path.iterdir()] == ["a.fits"]
