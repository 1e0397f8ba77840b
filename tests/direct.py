"""The imaging equations by brute force, in double precision: the truth that images are held against."""

from dataclasses import dataclass, replace

import numpy as np

LIGHT_SPEED = 299792458.0


@dataclass
class Samples:
    uvw: np.ndarray  # [sample, 3], wavelengths
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_rows(cls, uvw, frequencies, values, weights):
        """From uvw [row, 3] in metres and arrays [row, channel]. Leaves out samples of weight 0."""
        waves = np.asarray(uvw)[:, None, :] * (np.asarray(frequencies) / LIGHT_SPEED)[None, :, None]
        keep = weights > 0
        return cls(waves[keep], values[keep].astype(complex), weights[keep].astype(float))

    def __add__(self, other):
        return Samples(*(np.concatenate([mine, getattr(other, name)]) for name, mine in vars(self).items()))

    def where(self, keep):
        return Samples(self.uvw[keep], self.values[keep], self.weights[keep])

    def on_grid(self, scale):
        return self.where(np.abs(self.uvw[:, :2]).max(axis=1) < 0.5 / scale)

    def of_point_source(self):
        return replace(self, values=np.ones_like(self.values))

    def weighted(self, scheme, shape, scale, among=None):
        """By natural, uniform or briggs:R, counted over `among` or these. `shape` is (height, width)."""
        if scheme == "natural":
            return self
        among = self if among is None else among
        cells, place = np.unique(among.cells(shape, scale), return_inverse=True)
        density = np.bincount(place, among.weights)
        local = density[np.searchsorted(cells, self.cells(shape, scale))]
        if scheme != "uniform":
            robustness = float(scheme.removeprefix("briggs:"))
            local = 1 + local * 25 * 100**-robustness * density.sum() / np.square(density).sum()
        return replace(self, weights=self.weights / local)

    def cells(self, shape, scale):
        height, width = (4 * ((6 * side + 19) // 20) for side in shape)
        u = np.where(self.uvw[:, 1] < 0, -self.uvw[:, 0], self.uvw[:, 0])
        return np.floor(np.abs(self.uvw[:, 1]) * height * scale) * width + np.floor(
            u * width * scale + width / 2
        )

    def tapered(self, fwhm):
        exponent = (np.pi * fwhm) ** 2 * np.square(self.uvw[:, :2]).sum(axis=1) / (4 * np.log(2))
        return replace(self, weights=self.weights * np.exp(-exponent))


def directions(shape, scale, centre=(0, 0)):
    """(l, m, n - 1) of each pixel, as [row, column, 3]; n is NaN beyond the horizon."""
    return directions_at(*np.indices(shape), shape, scale, centre)


def directions_at(rows, columns, shape, scale, centre):
    east = centre[0] - (columns - shape[1] // 2) * scale
    north = centre[1] + (rows - shape[0] // 2) * scale
    radius2 = east**2 + north**2
    return np.stack(
        [east, north, -radius2 / (1 + np.sqrt(np.where(radius2 < 1, 1 - radius2, np.nan)))], axis=-1
    )


def image(samples, lmn):
    """The dirty image in the directions `lmn`, which may have any shape that ends in 3."""
    flat, values = lmn.reshape(-1, 3), samples.values * samples.weights / samples.weights.sum()
    parts = np.array_split(flat, 1 + len(flat) * len(values) // 1_000_000)
    phases = (2 * np.pi * part @ samples.uvw.T for part in parts)
    pixels = np.concatenate([np.cos(phase) @ values.real + np.sin(phase) @ values.imag for phase in phases])
    return np.nan_to_num(pixels).reshape(lmn.shape[:-1])


def predict(uvw, model, lmn):
    """The visibilities at `uvw` [..., 3], in wavelengths, of a `model` in Jy per pixel."""
    lit = (model != 0) & np.isfinite(lmn[..., 2])
    return np.exp(2j * np.pi * uvw @ lmn[lit].T) @ model[lit].astype(float)


def relative_error(found, expected):
    return np.linalg.norm((found - expected).ravel()) / np.linalg.norm(expected.ravel())
