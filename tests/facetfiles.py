"""Facets over the field of skies.py, gains for them, their files, and the sums that they should give."""

from dataclasses import dataclass, replace

import direct
import h5py
import numpy as np
from imagetools import axes_at
from matplotlib.path import Path as Polygon
from skies import SCALE, SIDE
from visfiles import CENTRE, FIRST_TIME, observe

SHAPE = (SIDE, SIDE)
LMN = direct.directions(SHAPE, SCALE)
AXES = ["time", "freq", "ant", "dir", "pol"]

# Ten facets, which is more than one batch, with slanted edges. Corners are (column, row).
CORNERS = np.stack(np.meshgrid(np.linspace(-9, SIDE + 9, 6), np.linspace(-9, SIDE + 9, 3)), axis=-1)
CORNERS += np.random.default_rng(3).uniform(-5, 5, CORNERS.shape)
OUTLINES = [CORNERS[[j, j, j + 1, j + 1], [i, i + 1, i + 1, i]] for j, i in np.ndindex(2, 5)]
PIXELS = np.indices(SHAPE)[::-1].reshape(2, -1).T
FACET = sum(k * Polygon(outline).contains_points(PIXELS) for k, outline in enumerate(OUTLINES)).reshape(SHAPE)


def on_sky(places, shape=SHAPE, scale=SCALE, centre=CENTRE):
    """RA and Dec in radians of (column, row)."""
    lmn = direct.directions_at(*np.transpose(places)[::-1], shape, scale, (0, 0)) + [0, 0, 1]
    x, y, z = (lmn @ axes_at(*centre)).T
    return np.stack([np.arctan2(y, x), np.arcsin(z)], axis=-1)


DIRECTIONS = on_sky([outline.mean(axis=0) for outline in OUTLINES])


def degrees(radians, separator=","):
    return separator.join(f"{value:.10f}" for value in np.degrees(radians).ravel())


def region_text(outlines=OUTLINES, *field):
    lines = ["# Region file format: DS9 version 4.1", "fk5"]
    for k, outline in enumerate(outlines):
        corners, point = on_sky(outline, *field), on_sky(outline.mean(axis=0), *field)
        lines += [f"polygon({degrees(corners)})", f"point({degrees(point)}) # text={{P{k}}}"]
    return "\n".join(lines) + "\n"


def track(antennas=6, steps=100, channels=5, seconds=40.0, **more):
    """Noise as in observe(), but on baselines that turn with the Earth."""
    seen = observe(antennas, steps, 140e6 + 2e5 * np.arange(channels), **more)
    step = np.arange(len(seen.times)) // (len(seen.times) // steps)
    places = np.random.default_rng(5).normal(size=(antennas, 3)) * np.geomspace(5, 600, antennas)[:, None]
    x, y, z = (places[seen.antennas[:, 1]] - places[seen.antennas[:, 0]]).T
    sin, cos = np.sin(7.29e-5 * seconds * step), np.cos(7.29e-5 * seconds * step)
    uvw = np.column_stack(
        [x * sin + y * cos, 0.6 * (x * cos - y * sin) + 0.8 * z, 0.8 * (x * cos - y * sin) - 0.6 * z]
    )
    return replace(seen, times=FIRST_TIME + seconds * step, uvw=uvw)


@dataclass
class Table:
    title: str
    axes: dict  # as in AXES; one of length 1 may be left out of the file
    values: np.ndarray
    weights: np.ndarray

    def at(self, seen, facet):
        """[row, channel, antenna of the baseline, hand], with NaN for a flag."""
        time = np.abs(seen.times[:, None] - self.axes["time"]).argmin(axis=1)
        channel = np.abs(seen.frequencies[:, None] - self.axes["freq"]).argmin(axis=1)
        values = np.where(self.weights > 0, self.values, np.nan)[:, :, :, facet]
        found = values[time[:, None, None], channel[:, None], seen.antennas[:, None, :]]
        return np.exp(1j * found) if self.title == "phase" else found


def solve(seen, hands=2, times=(3, 23), seed=1):
    """Amplitudes and phases, each on a grid of its own, with a mean amplitude for each facet."""
    random, tables = np.random.default_rng(seed), {}
    for title, count, bands in zip(["amplitude", "phase"], times, [2, 3], strict=True):
        axes = {
            "time": np.linspace(seen.times.min() + 1, seen.times.max() + 2.2, count),
            "freq": np.linspace(seen.frequencies.min() + 1e3, seen.frequencies.max() + 7e3, bands),
            "ant": [f"A{i}" for i in range(1 + seen.antennas.max())],
            "dir": [f"[P{k}]" for k in range(len(OUTLINES))],
            "pol": ["XX", "YY"][:hands],
        }
        shape = [len(values) for values in axes.values()]
        values = random.normal(0, 0.7, shape)
        if title == "amplitude":
            values = (1 + values / 7) * np.linspace(0.7, 1.3, len(OUTLINES))[:, None]
        tables[f"{title}000"] = Table(title, axes, values, np.ones(shape))
    return tables


def write_h5parm(
    path, tables, order=AXES, text="S16", weight="f2", solset="sol000", directions=DIRECTIONS, **storage
):
    """Axes that `order` lacks are left out. `text` is the type of names and attributes."""
    with h5py.File(path, "w") as file:
        group = file.create_group(solset)
        names = [f"[P{k}]" for k in range(len(directions))]
        group["source"] = np.array(
            list(zip(names, directions, strict=True))[::-1], [("name", text), ("dir", "f4", 2)]
        )
        attribute = np.bytes_ if text == "S16" else str
        for name, table in tables.items():
            own = group.create_group(name)
            own.attrs["TITLE"] = attribute(table.title)
            for axis in order:
                own[axis] = np.array(table.axes[axis], float if axis in AXES[:2] else text)
            for array, values in {"val": table.values, "weight": table.weights.astype(weight)}.items():
                values = np.moveaxis(values, [AXES.index(axis) for axis in order], range(len(order)))
                own.create_dataset(array, data=values.reshape(values.shape[: len(order)]), **storage)
                own[array].attrs["AXES"] = attribute(",".join(order))
    return path


def gains(seen, tables, facet):
    """Of each baseline, as [row, channel, hand], with NaN for a flag."""
    own = np.ones((1, 1, 2, 2))
    for table in tables.values():
        own = own * table.at(seen, facet)
    return own[:, :, 0] * own[:, :, 1].conj()


def waves(seen):
    return seen.uvw[:, None, :] * seen.frequencies[:, None] / direct.LIGHT_SPEED


def predict(seen, tables, model, hands=(0.5, 0.5), facets=None):
    """Through a sum of the hands' gains."""
    return sum(
        np.nan_to_num(gains(seen, tables, k) @ hands) * direct.predict(waves(seen), model * (k == FACET), LMN)
        for k in facets or range(len(OUTLINES))
    )


def image(seen, tables, pol="I", diagonal=False, every=7):
    """Every so many pixels of the plain image and of the one in true flux, with natural weights."""
    hands = {"I": [0, -1], "XX": [0], "YY": [-1]}[pol]
    flags, data = seen.flags[..., hands].any(axis=-1), seen.data[..., hands]
    weights = np.where(flags | np.equal(*seen.antennas.T)[:, None], 0, seen.weights[..., hands].min(axis=-1))
    lmn, facet = LMN[::every, ::every], FACET[::every, ::every]
    plain, corrected = np.zeros((2, *facet.shape))
    for k in range(len(OUTLINES)):
        gain = gains(seen, tables, k)[..., hands] * np.ones(data.shape)
        live = weights * np.isfinite(gain).all(axis=-1)
        gain = np.nan_to_num(gain if diagonal else gain.mean(axis=-1, keepdims=True))
        if live.any():
            power = np.average(np.square(np.abs(gain)).mean(axis=-1), weights=live)
            samples = direct.Samples.of_rows(
                seen.uvw, seen.frequencies, (gain.conj() * data).mean(axis=-1), live
            )
            corrected[facet == k] = direct.image(samples, lmn[facet == k]) / power
            plain[facet == k] = corrected[facet == k] * np.sqrt(power)
    return plain, corrected
