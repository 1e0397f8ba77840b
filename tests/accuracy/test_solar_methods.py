"""The three solar methods, against simulated truth and on real data."""

from math import factorial

import numpy as np
import pytest
from astropy.io import fits
from bursts import IMAX, NYQUIST, reconstructor, ring_limit, rms_error, scene, seam_strength

# Noll's modes 4 to 21 as radial order and azimuthal frequency, which is negative for a sine.
NOLL = [(2, 0), (2, -2), (2, 2), (3, -1), (3, 1), (3, -3), (3, 3), (4, 0), (4, 2), (4, -2), (4, 4), (4, -4)]
NOLL += [(5, 1), (5, -1), (5, 3), (5, -3), (5, 5), (5, -5)]


@pytest.fixture
def solar(skyfold, tmp_path):
    return reconstructor(skyfold, tmp_path)


@pytest.fixture
def simulate(skyfold, tmp_path):
    def run(*options):
        skyfold("simulate", "solar", "burst.fits", *options, cwd=tmp_path)
        return [fits.getdata(tmp_path / name, memmap=False) for name in ["burst.fits", "burst-truth.fits"]]

    return run


def test_a_long_exposure_has_frieds_transfer_function(simulate):
    frames, truth = simulate("--size", 96, "--frames", 600, "--seeing", 3, "--uniform", "--noise", 0)
    window = np.outer(np.hanning(96), np.hanning(96))
    seen, sharp = (np.fft.fft2((each - each.mean()) * window) for each in (frames.mean(0), truth))
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(96), np.fft.fftfreq(96))) / 0.5
    theory = np.exp(-3.44 * (3 * frequency) ** (5 / 3))
    for low in [0.05, 0.1, 0.15, 0.2, 0.3]:
        ring = (frequency >= low) & (frequency < low + 0.05)
        measured = np.average((seen / sharp).real[ring], weights=abs(sharp[ring]) ** 2)
        assert measured == pytest.approx(np.average(theory[ring], weights=abs(sharp[ring]) ** 2), abs=0.04)


def test_noise_is_as_asked_and_threads_change_nothing(simulate):
    frames, truth = simulate("--size", "70x40", "--frames", 4, "--seeing", 0, "--threads", 1)
    assert np.std((frames - truth) / np.sqrt(truth)) == pytest.approx(0.005, rel=0.03)
    bursts = [simulate("--size", 32, "--frames", 3, "--threads", threads)[0] for threads in (1, 3)]
    assert np.array_equal(*bursts)


def test_stack_beats_the_mean_and_nine_frames_in_ten(simulate, solar):
    frames, truth = simulate("--size", 128)
    image = solar("burst.fits").image
    assert rms_error(image, truth) < rms_error(frames.mean(0), truth)
    assert rms_error(image, truth) < np.percentile([rms_error(frame, truth) for frame in frames], 10)
    assert image.mean() == pytest.approx(frames.mean(), rel=0.005)


@pytest.mark.parametrize("obscuration", [0, 0.3])
def test_speckle_halves_the_error_and_finds_r0(simulate, solar, obscuration):
    frames, truth = simulate("--size", 160, "--uniform", "--obscuration", obscuration)
    result = solar("burst.fits", "--method", "speckle")
    assert rms_error(result.image, truth) < 0.25 * rms_error(frames.mean(0), truth)
    assert result.report["r0"] == pytest.approx(0.125, rel=0.1)
    assert result.header["FRIED_R0"] == pytest.approx(result.report["r0"])
    assert result.image.mean() == pytest.approx(frames.mean(), rel=0.005)
    assert "warning" not in result.stderr


def zernike(order, frequency, radius, angle):
    m = abs(frequency)
    radial = sum(
        (-1) ** s
        * factorial(order - s)
        / (factorial(s) * factorial((order + m) // 2 - s) * factorial((order - m) // 2 - s))
        * radius ** (order - 2 * s)
        for s in range((order - m) // 2 + 1)
    )
    wave = np.sqrt(2) * (np.cos(m * angle) if frequency > 0 else np.sin(m * angle)) if m else 1
    return np.sqrt(order + 1) * radial * wave


def test_diversity_recovers_wavefronts_made_by_other_optics(solar, tmp_path):
    """NumPy forms these images, on a scene twice as wide as the patch."""
    y, x = (np.mgrid[:512, :512] - 256) / 128
    radius = np.hypot(x, y)
    modes = np.array([zernike(*mode, radius, np.arctan2(y, x)) * (radius <= 1) for mode in NOLL])
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        coefficients = rng.normal(size=18)
        coefficients /= np.linalg.norm(coefficients)
        sky = np.fft.rfft2(scene((512, 512), seed, 4) + 0.5 * scene((512, 512), seed + 10, 1))
        pair = []
        for defocus in [0, np.pi / np.sqrt(3)]:
            phase = np.tensordot(coefficients, modes, 1) + defocus * modes[0]
            spread = abs(np.fft.fft2((radius <= 1) * np.exp(1j * phase))) ** 2
            image = np.fft.irfft2(sky * np.fft.rfft2(spread / spread.sum()))[:256, :256]
            pair.append(image + rng.normal(0, 0.001 * image.mean(), image.shape))
        fits.writeto(tmp_path / "out-of-focus.fits", 0.5 * np.roll(pair[1], 1, 0), overwrite=True)
        result = solar(
            pair[0], "--method", "diversity", "--defocused", "out-of-focus.fits", "--defocus", 1, *NYQUIST
        )
        errors.append(np.linalg.norm(list(result.report["zernike"].values()) - coefficients))
    assert np.median(errors) < 0.05, errors


def test_diversity_restores_one_image_from_pairs_under_seeing(simulate, solar):
    frames, truth = simulate(
        "--size", 128, "--frames", 3, "--seeing", 3, "--uniform", "--defocus", 1, "--noise", 0.001
    )
    result = solar("burst.fits", "--method", "diversity", "--defocused", "burst-defocused.fits")
    assert rms_error(result.image, truth, 24) < 0.5 * min(rms_error(frame, truth, 24) for frame in frames)
    assert "Z21" in result.stdout


def test_the_real_burst_gains_resolution_without_seams(solar, real_data):
    frames = fits.getdata(real_data / "solar/granulation_burst.fits").astype("f4")
    halves = frames[0::2], frames[1::2]
    stacks = [solar(half, "--keep", 1).image for half in halves]
    assert ring_limit(*stacks) > 1.08 * ring_limit(*(half.mean(0) for half in halves))
    assert stacks[0].mean() == pytest.approx(halves[0].mean(), rel=0.005)
    assert seam_strength(stacks[0] - halves[0].mean(0)) < 1.6

    result = solar(frames[:, :, :256], "--method", "speckle", *NYQUIST)
    assert seam_strength((result.image - frames.mean(0)[:, :256])[8:-8, 8:-8]) < 1.6
    assert "11 frames are too few" in result.stderr


def test_the_imax_pair_gains_contrast(solar, real_data, tmp_path):
    focused, defocused = (
        fits.getdata(real_data / f"solar/imax_{name}.fits")[270:686, 270:686] for name in ["focus", "defocus"]
    )
    fits.writeto(tmp_path / "defocus.fits", defocused)
    result = solar(focused, "--method", "diversity", "--defocused", "defocus.fits", "--defocus", 1, *IMAX)
    inside = result.image[32:-32, 32:-32]
    assert 0.09 < inside.std() / inside.mean() < 0.13
    assert result.image.mean() == pytest.approx(focused.mean(), rel=0.005)
    assert result.report["zernike"]["6"] == pytest.approx(-1, abs=0.3)
    assert seam_strength((result.image - focused)[32:-32, 32:-32]) < 1.6
