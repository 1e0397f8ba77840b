"""Solar bursts for tests and benchmarks, and measures of the images made from them."""

import json
import struct
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import fft, ndimage, signal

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


def drifting(image, shape, places, noise=5.0):
    """Frames of a `shape`, whose first pixels lie at `places` in the image."""
    frames = [ndimage.shift(image, -place, mode="grid-wrap")[: shape[0], : shape[1]] for place in places]
    return (frames + np.random.default_rng(1).normal(0, noise, (len(places), *shape))).astype("f4")


def granulation(side, seed=0, spot=0):
    """Cells between dark lanes, with a mean of 1; and at its middle an umbra of the radius `spot`."""
    cells = abs(scene((side, side), seed, 7) - 1000) ** 0.7
    sun = 1 + 0.15 * (cells - cells.mean()) / cells.std()
    radius = np.hypot(*np.mgrid[:side, :side] - side / 2)
    return sun * (0.6 + 0.4 * np.tanh((radius - spot) / 4)) if spot else sun


def wavefronts(count, seeing, efficiencies, across, seed):
    """Fields in a pupil, cut from wide Kolmogorov screens, at a D / r0 of `seeing`.

    Adaptive optics removes a share of each mode. Polynomials that are made orthogonal degree by degree
    span what Zernike's do.
    """
    rng, wide = np.random.default_rng(seed), 16 * across
    y, x = (np.mgrid[:across, :across] + 0.5) / across * 2 - 1
    pupil = np.hypot(x, y) <= 1
    legendre = [np.polynomial.legendre.legvander(axis[pupil], 15).T for axis in (x, y)]
    terms = [legendre[0][i] * legendre[1][degree - i] for degree in range(16) for i in range(degree + 1)]
    modes = np.linalg.qr(np.transpose(terms[: len(efficiencies) + 1]))[0][:, 1:]
    cycles = np.hypot(*np.meshgrid(*[fft.fftfreq(wide, 1 / across)] * 2))  # across the pupil
    cycles[0, 0] = np.inf
    amplitudes = np.sqrt(0.0229 * seeing ** (5 / 3) * cycles ** (-11 / 3)) * across / wide
    for number in range(count):
        if number % 16 == 0:
            screen = fft.fft2(amplitudes * (rng.normal(size=(wide, wide, 2)) @ [1, 1j])).real
        row, column = (4 * across * place for place in divmod(number % 16, 4))
        phase = screen[row : row + across, column : column + across][pupil]
        field = np.zeros(pupil.shape, complex)
        field[pupil] = np.exp(1j * (phase - modes @ (efficiencies * (phase @ modes))))
        yield field


def observed(suns, count=60, seeing=8, modes=0, photons=20000, seed=0):
    """Frames of each sun through the same air, at Nyquist's sampling, and what a perfect telescope sees.

    Both lack 32 pixels all round, so that they are not periodic. `photons` is of a pixel, for each sun.
    """
    side, rng = suns.shape[-1], np.random.default_rng(seed)
    spectra, light = fft.rfft2(suns), np.reshape(photons, (*np.shape(photons), 1, 1))

    def expose(field):
        spread = abs(fft.fft2(field, (side, side))) ** 2
        return light * fft.irfft2(spectra * fft.rfft2(spread / spread.sum()))[..., 32:-32, 32:-32]

    fields = list(wavefronts(count, seeing, np.linspace(0.9, 0.6, modes), side // 2, seed))
    frames = np.stack([rng.poisson(expose(field)) for field in fields], -3)
    return frames.astype("f4"), expose(abs(fields[0]))


def ser_bytes(frames, flag=0, colour=0, observer=b"A. N'Other", times=()):
    """The pixels keep the array's byte order, whatever the flag says. `times` are seconds from the start."""
    count, height, width = frames.shape[:3]
    numbers = struct.pack("<7i", 0, colour, flag, width, height, 8 * frames.itemsize, count)
    start = 638_000_208_000_000_000  # 2022-09-29T04:00:00, in steps of 100 ns from the year 1
    texts = struct.pack("<40s40s40s2q", observer, b"camera", b"", start, start)
    trailer = start + np.round(1e7 * np.asarray(times)).astype("<i8")
    return b"LUCAM-RECORDER" + numbers + texts + frames.tobytes() + trailer.tobytes()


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


def error_share(image, frames, truth):
    """Of the mean frame's error."""
    return rms_error(image, truth) / rms_error(frames.mean(0), truth)


def contrast_ratio(image, truth, border=16):
    inside = np.s_[border:-border, border:-border]
    return image[inside].std() / image[inside].mean() / (truth[inside].std() / truth[inside].mean())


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
