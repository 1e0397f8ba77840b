"""Solar bursts for tests and benchmarks, and measures of the images made from them."""

import json
import struct
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import ndimage, signal

IMAX = ["--wavelength", "525nm", "--diameter", "1m", "--obscuration", "0.324", "--scale", "0.055asec"]
NYQUIST = ["--wavelength", "500nm", "--diameter", "1m", "--scale", "0.05157asec"]


def scene(shape, seed=0, width=2.0):
    """Smooth random structure with a mean of 1000 and a contrast of 10%."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width, mode="wrap")
    return 1000 + 100 * (field - field.mean()) / field.std()


def jittered(image, frames=6, jitter=1.0, noise=5.0, seed=1):
    """Frames that move about the image's own position."""
    rng = np.random.default_rng(seed)
    shifts = rng.normal(0, jitter, (frames, 2))
    burst = np.array([ndimage.shift(image, shift, mode="grid-wrap") for shift in shifts - shifts.mean(0)])
    return (burst + rng.normal(0, noise, burst.shape)).astype("f4")


def ser_bytes(frames, flag=0, colour=0, observer=b"A. N'Other"):
    """The pixels keep the byte order of the array, whatever the flag says."""
    count, height, width = frames.shape
    numbers = struct.pack("<7i", 0, colour, flag, width, height, 8 * frames.itemsize, count)
    noon = 638_000_208_000_000_000  # 2022-09-29T04:00:00, in steps of 100 ns from the year 1
    texts = struct.pack("<40s40s40s2q", observer, b"camera", b"", noon, noon)
    return b"LUCAM-RECORDER" + numbers + texts + frames.tobytes()


def reconstructor(skyfold, folder):
    """A function that runs `skyfold solar` in `folder`, on files or on an array, and keeps what it gave."""

    def run(frames, *options, **how):
        if isinstance(frames, np.ndarray):
            fits.writeto(folder / "frames.fits", frames, overwrite=True)
            frames = "frames.fits"
        files = frames if isinstance(frames, list) else [frames]
        (folder / "out.fits").unlink(missing_ok=True)
        result = skyfold(
            "solar", *files, "--output", "out.fits", "--report", "r.json", *options, cwd=folder, **how
        )
        assert (folder / "out.fits").exists() == (result.returncode == 0)
        if result.returncode == 0:
            result.image, result.header = fits.getdata(folder / "out.fits", header=True, memmap=False)
            result.report = json.loads(Path(folder / "r.json").read_text())
        return result

    return run


def rms_error(image, truth, border=16):
    """After registration to a fraction of a pixel, inside a border."""
    window = np.outer(*map(np.hanning, truth.shape))
    first, second = (np.fft.rfft2((each - each.mean()) * window) for each in (image, truth))
    correlation = np.fft.fftshift(np.fft.irfft2(first * second.conj(), truth.shape))
    y, x = np.unravel_index(correlation.argmax(), truth.shape)
    lines = correlation[y - 1 : y + 2, x], correlation[y, x - 1 : x + 2]
    peak = np.array([y, x]) + [(a - c) / (2 * (a - 2 * b + c)) for a, b, c in lines]
    moved = ndimage.shift(image.astype(float), np.array(truth.shape) // 2 - peak, mode="reflect")
    return np.sqrt(np.mean((moved - truth)[border:-border, border:-border] ** 2))


def ring_limit(first, second):
    """Where the Fourier ring correlation first falls to 0.5, in cycles a pixel."""
    window = np.outer(*(signal.windows.tukey(side, 0.25) for side in first.shape))
    a, b = (np.fft.fft2((each - each.mean()) * window).ravel() for each in (first, second))
    rings = (np.hypot(*np.meshgrid(*map(np.fft.fftfreq, first.shape[::-1]))) / 0.01).astype(int).ravel()
    cross, power_a, power_b = (np.bincount(rings, (p * q.conj()).real) for p, q in [(a, b), (a, a), (b, b)])
    correlation = cross / np.sqrt(power_a * power_b)
    ring = np.argmax(correlation < 0.5)
    return 0.01 * (ring - 0.5 + (correlation[ring - 1] - 0.5) / (correlation[ring - 1] - correlation[ring]))


def seam_strength(difference):
    """The roughest row or column of a difference of images, over the median one. A seam is a rough line."""
    lines = [np.diff(difference, axis=axis).std(axis=1 - axis) for axis in (0, 1)]
    return max((line / ndimage.median_filter(line, 31)).max() for line in lines)
