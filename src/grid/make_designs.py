"""Write designs.inc: the best shape of a kernel for each support and oversampling, and its error.

Run as `python3 src/grid/make_designs.py > src/grid/designs.inc`. design.h defines the terms.
"""

import numpy as np
from numpy.typing import NDArray

OVERSAMPLINGS = [1.125, 1.2, 1.25, 1.3, 1.4, 1.5, 1.6, 1.75, 1.875, 2, 2.5, 3, 4, 6, 10, 30, 1000]
SUPPORTS = range(2, 17)
FLOOR = 8e-15  # below this, double precision decides the error
MOST_GAIN = 3e3  # of the correction at the edge; beyond it a polynomial cannot follow the correction


def correction(x: NDArray[np.float64], support: int, beta: float) -> NDArray[np.float64]:
    s = np.sqrt(beta**2 - (np.pi * support * x) ** 2)
    return np.asarray(s / np.sinh(s) * np.sinh(beta) / beta)


def measure(support: int, oversampling: float, beta: float) -> tuple[float, float]:
    """The error at the worst offset and pixel, and the correction's rms."""
    edge = 0.5 / oversampling
    taps, offsets = np.arange(support) - (support - 1) / 2, np.linspace(-0.5, 0.5, 21)

    def system(x: NDArray[np.float64]) -> list[NDArray[np.complex128]]:
        left, right = (np.exp(2j * np.pi * np.outer(x, cells)) for cells in (taps, offsets))
        return [correction(x, support, beta)[:, None] * left, right]

    nodes = edge * np.cos(np.pi * (np.arange(24) + 0.5) / 48)
    left, right = (np.vstack([side.real, side.imag]) for side in system(nodes))
    weights = np.linalg.lstsq(left, right, rcond=1e-17)[0]
    pixels = np.linspace(0, edge, 97)
    basis, wanted = system(pixels)
    error = np.abs(basis @ weights - wanted).max()
    return float(error), float(np.sqrt((correction(pixels, support, beta) ** 2).mean()))


def main() -> None:
    print("/* Written by make_designs.py: support, oversampling, beta, error, gain, peak gain. */")
    for oversampling in OVERSAMPLINGS:
        for support in SUPPORTS:
            # The correction's argument must stay real at the edge; the upper end puts aliases at cut-off.
            lowest, highest = (np.pi * support * f for f in (0.505 / oversampling, 1 - 0.5 / oversampling))
            betas = np.round(np.linspace(max(lowest, highest - 4), highest, 41), 3)
            (error, gain), beta = min((measure(support, oversampling, beta), beta) for beta in betas)
            peak = correction(np.array([0.5 / oversampling]), support, beta)[0]
            if error < FLOOR or peak > MOST_GAIN:
                break
            print(f"{{{support}, {oversampling}, {beta}, {error:.2e}, {gain:.3g}, {peak:.3g}}},")


if __name__ == "__main__":
    main()
