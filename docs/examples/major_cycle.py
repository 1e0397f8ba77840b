"""Cleans a simulated field, with Skyfold as the operator of the major cycle. It needs only NumPy."""

import numpy as np
import skyfold
from numpy.typing import NDArray

Reals = NDArray[np.float64]

PIXELS = 256
SCALE = 6e-4  # a field of 9 degrees, over which the PSF changes: minor cycles alone would not do
SOURCES = {(128, 128): 1.0, (40, 200): 0.5, (215, 60): 0.2, (133, 121): 0.05}  # pixel: Jy
NOISE = 0.02  # Jy in each part of a visibility
LOOP_GAIN, MAJOR_GAIN = 0.2, 0.8


def observe() -> tuple[Reals, Reals, NDArray[np.complex128]]:
    """Returns uvw, frequencies, and visibilities by the direct sum, for 24 antennas over 6 hours."""
    random = np.random.default_rng(1)
    antennas = random.normal(scale=[250, 250, 40], size=(24, 3))
    first, second = np.triu_indices(len(antennas), 1)
    x, y, z = (antennas[first] - antennas[second]).T
    hour, dec = np.linspace(-np.pi / 4, np.pi / 4, 40)[:, None], np.radians(60)
    u, along = np.sin(hour) * x + np.cos(hour) * y, np.cos(hour) * x - np.sin(hour) * y
    v, w = np.cos(dec) * z - np.sin(dec) * along, np.sin(dec) * z + np.cos(dec) * along
    uvw = np.stack([u, v, w], axis=-1).reshape(-1, 3)
    freq = np.linspace(140e6, 160e6, 8)

    vis = random.normal(scale=NOISE, size=(len(uvw), len(freq), 2)) @ np.array([1, 1j])
    for pixel, flux in SOURCES.items():
        offset = (np.array(pixel) - PIXELS // 2) * SCALE
        delay = uvw @ np.append(offset, 1 - np.sqrt(1 - offset @ offset)) / 299792458
        vis += flux * np.exp(-2j * np.pi * np.outer(delay, freq))
    return uvw, freq, vis


def minor_cycle(residual: Reals, psf: Reals, floor: float) -> Reals:
    """Högbom's CLEAN down to `floor`. Returns the components that it found."""
    components = np.zeros_like(residual)
    padded = np.pad(psf, PIXELS // 2)
    while True:
        i, j = divmod(int(np.abs(residual).argmax()), PIXELS)
        if abs(residual[i, j]) <= floor:
            return components
        flux = LOOP_GAIN * residual[i, j]
        components[i, j] += flux
        residual = residual - flux * padded[PIXELS - i : 2 * PIXELS - i, PIXELS - j : 2 * PIXELS - j]


def main() -> None:
    uvw, freq, vis = observe()
    model = np.zeros((PIXELS, PIXELS))
    with skyfold.Plan(
        uvw=uvw, freq=freq, npix_x=PIXELS, npix_y=PIXELS, pixsize_x=SCALE, pixsize_y=SCALE,
        epsilon=1e-6, divide_by_n=False, nthreads=0,
    ) as plan:  # fmt: skip
        psf = plan.vis2dirty(np.ones_like(vis)) / vis.size
        threshold = 5 * NOISE / np.sqrt(vis.size)
        for cycle in range(20):
            residual = plan.vis2dirty(vis - plan.dirty2vis(model)) / vis.size
            peak = np.abs(residual).max()
            print(f"cycle {cycle}: peak residual {peak:.5f} Jy")
            if peak <= threshold:
                break
            model += minor_cycle(residual, psf, max(peak * (1 - MAJOR_GAIN), threshold))

    for pixel, flux in SOURCES.items():
        print(
            f"source at {pixel}: simulated {flux:.4f} Jy, recovered {model[pixel] + residual[pixel]:.4f} Jy"
        )


if __name__ == "__main__":
    main()
