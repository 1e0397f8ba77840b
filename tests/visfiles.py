"""Small observations in memory, and the Measurement Sets, UVFITS files and binMS folders that hold them.

For example:

    seen = observe(correlations="RR LL")
    write_ms(tmp_path / "a.ms", seen)
    truth = direct.image(seen.samples("V"), direct.directions((32, 32), SCALE))
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from casacore import tables
from direct import LIGHT_SPEED, Samples

SCALE = np.radians(0.1)  # a pixel that keeps all of observe()'s default baselines on the grid
CENTRE = (1.0, -0.5)  # radians
FIRST_TIME = 60000 * 86400.0
MS_CODES = dict(
    zip(["I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"], range(1, 13), strict=True)
)
FITS_CODES = dict(zip(MS_CODES, [1, 2, 3, 4, -1, -3, -4, -2, -5, -7, -8, -6], strict=True))
# Each Stokes parameter as a sum of two correlations, for linear and for circular feeds.
STOKES = {
    "I": [{"XX": 0.5, "YY": 0.5}, {"RR": 0.5, "LL": 0.5}, {"XX": 1}, {"YY": 1}, {"RR": 1}, {"LL": 1}],
    "Q": [{"XX": 0.5, "YY": -0.5}, {"RL": 0.5, "LR": 0.5}],
    "U": [{"XY": 0.5, "YX": 0.5}, {"RL": -0.5j, "LR": 0.5j}],
    "V": [{"XY": -0.5j, "YX": 0.5j}, {"RR": 0.5, "LL": -0.5}],
}


@dataclass
class Observation:
    """The rows of one spectral window. Tests change the arrays as they like."""

    frequencies: np.ndarray  # [channel], Hz
    correlations: list
    times: np.ndarray  # [row], seconds since MJD 0
    fields: np.ndarray  # [row]
    antennas: np.ndarray  # [row, 2], from 0
    uvw: np.ndarray  # [row, 3], metres
    data: np.ndarray  # [row, channel, correlation], as are the next two
    weights: np.ndarray
    flags: np.ndarray

    def rows(self, which):
        names = ["times", "fields", "antennas", "uvw", "data", "weights", "flags"]
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    def channels(self, which):
        cut = {name: getattr(self, name)[:, which] for name in ["data", "weights", "flags"]}
        return replace(self, frequencies=self.frequencies[which], **cut)

    def samples(self, pol="I"):
        """What an image of `pol` is made from."""
        terms = next(t for t in [{pol: 1}, *STOKES.get(pol, [])] if set(t) <= set(self.correlations))
        hands = [self.correlations.index(name) for name in terms]
        data, weights = self.data[..., hands], self.weights[..., hands]
        good = (~self.flags[..., hands] & np.isfinite(data) & np.isfinite(weights) & (weights > 0)).all(
            axis=-1
        )
        good &= (np.isfinite(self.uvw).all(axis=1) & np.not_equal(*self.antennas.T))[:, None]
        values = np.where(good[..., None], data, 0) @ np.array(list(terms.values()), complex)
        weights = np.where(good, len(hands) ** 2 * weights.min(axis=-1).astype(float), 0)
        return Samples.of_rows(
            np.where(np.isfinite(self.uvw), self.uvw, 0), self.frequencies, values, weights
        )


def observe(
    antennas=6, steps=4, frequencies=(140e6, 150e6, 160e6), correlations="XX XY YX YY", reach=200, seed=1
):
    """Noise on all baselines, autocorrelations too, a tenth of it flagged. |u| and |v| are below 2 `reach`
    metres. The rows' geometry depends on neither the frequencies, the correlations nor the seed."""
    first, second = np.triu_indices(antennas)
    places = np.random.default_rng(0).uniform(-reach, reach, (steps, antennas, 3)) * [1, 1, 0.3]
    random = np.random.default_rng(seed)
    shape = (steps * len(first), len(frequencies), len(correlations.split()))
    return Observation(
        frequencies=np.array(frequencies, float),
        correlations=correlations.split(),
        times=np.repeat(
            FIRST_TIME + 675.0 * np.arange(steps), len(first)
        ),  # exact in a 32-bit fraction of a day
        fields=np.zeros(shape[0], int),
        antennas=np.tile(np.column_stack([first, second]), (steps, 1)),
        uvw=(places[:, second] - places[:, first]).reshape(-1, 3),
        data=(random.normal(size=shape) + 1j * random.normal(size=shape)).astype(np.complex64),
        weights=random.uniform(0.5, 2, shape).astype(np.float32),
        flags=random.random(shape) < 0.1,
    )


def edit(path, subtable=""):
    return tables.table(str(Path(path) / subtable), readonly=False, ack=False)


def add_rows(path, subtable, rows):
    with edit(path, subtable) as table:
        table.addrows(len(rows))
        for number, row in enumerate(rows):
            for column, value in row.items():
                table.putcell(column, number, value)


def write_subtables(path, windows, centres):
    count = 1 + max(window.antennas.max() for window in windows)
    add_rows(
        path,
        "ANTENNA",
        [
            {"NAME": f"A{i}", "DISH_DIAMETER": 25.0, "POSITION": [6.371e6, 10.0 * i, 0.0]}
            for i in range(count)
        ],
    )
    add_rows(path, "OBSERVATION", [{"TELESCOPE_NAME": "TEST"}])
    add_rows(
        path,
        "FIELD",
        [
            {"NAME": f"field {i}"}
            | dict.fromkeys(["PHASE_DIR", "DELAY_DIR", "REFERENCE_DIR"], np.array([centre]))
            for i, centre in enumerate(centres)
        ],
    )
    add_rows(
        path,
        "SPECTRAL_WINDOW",
        [
            {
                "NUM_CHAN": len(w.frequencies),
                "CHAN_FREQ": w.frequencies,
                "REF_FREQUENCY": w.frequencies[0],
                "MEAS_FREQ_REF": 5,
            }
            | dict.fromkeys(["CHAN_WIDTH", "EFFECTIVE_BW", "RESOLUTION"], np.full(len(w.frequencies), 1e6))
            for w in windows
        ],
    )
    add_rows(
        path,
        "POLARIZATION",
        [
            {
                "NUM_CORR": len(w.correlations),
                "CORR_TYPE": np.int32([MS_CODES[name] for name in w.correlations]),
            }
            for w in windows
        ],
    )
    add_rows(
        path,
        "DATA_DESCRIPTION",
        [{"SPECTRAL_WINDOW_ID": i, "POLARIZATION_ID": i} for i in range(len(windows))],
    )


def write_ms(
    path, *windows, centres=(CENTRE,), order=None, manager="TiledShapeStMan", tile=(4, 64, 16), spectrum=True
):
    """Rows are in time order, and within a time by window, unless `order` permutes that. Without `spectrum`
    the weights of channel 0 stand for all. `manager` and `tile` (correlations, channels, rows) say how DATA,
    FLAG and WEIGHT_SPECTRUM are stored."""
    kinds = {"DATA": 0j, "FLAG": False} | ({"WEIGHT_SPECTRUM": 0.0} if spectrum else {})
    shape = (
        {"shape": windows[0].data.shape[1:], "options": 4} if manager == "TiledColumnStMan" else {"ndim": 2}
    )
    description = tables.maketabdesc(
        [
            tables.makearrcoldesc(
                name,
                zero,
                valuetype={complex: "complex", bool: "boolean", float: "float"}[type(zero)],
                datamanagertype=manager,
                datamanagergroup=f"Store{name}",
                **shape,
            )
            for name, zero in kinds.items()
        ]
    )
    tiles = {f"Store{name}": {"DEFAULTTILESHAPE": np.int32(tile)} for name in kinds}
    times = np.concatenate([window.times for window in windows])
    place = np.argsort(np.argsort(times, kind="stable")[slice(None) if order is None else order])
    ends = np.cumsum([len(window.times) for window in windows])
    with tables.default_ms(str(path), description, tables.makedminfo(description, tiles)) as ms:
        ms.addrows(len(times))
        for number, (window, rows) in enumerate(zip(windows, np.split(place, ends[:-1]), strict=True)):
            columns = {
                "TIME": window.times,
                "TIME_CENTROID": window.times,
                "INTERVAL": np.full(len(rows), 675.0),
                "FIELD_ID": window.fields,
                "DATA_DESC_ID": np.full(len(rows), number),
                "UVW": window.uvw,
                "ANTENNA1": window.antennas[:, 0],
                "ANTENNA2": window.antennas[:, 1],
                "DATA": window.data,
                "FLAG": window.flags,
                "WEIGHT": window.weights[:, 0],
                "SIGMA": window.weights[:, 0],
            } | ({"WEIGHT_SPECTRUM": window.weights} if spectrum else {})
            with ms.selectrows(rows) as part:
                for name, values in columns.items():
                    part.putcol(name, np.ascontiguousarray(values))
    write_subtables(path, windows, centres)
    return path


def usual_parameters(seen):
    """Random parameters as [name, values] or [name, values, PSCAL, PZERO]."""
    days = seen.times / 86400
    return [
        *([name, seen.uvw[:, i] / LIGHT_SPEED] for i, name in enumerate(["UU", "VV", "WW"])),
        ["BASELINE", (seen.antennas + 1) @ [256, 1]],
        ["DATE", days + 2400000.5, 1 / 128, np.floor(days[0]) + 2400000.5],
    ]


def usual_axes(windows):
    """The axes from the second on, each as its keywords without their number."""
    first, codes = windows[0].frequencies, [FITS_CODES[name] for name in windows[0].correlations]
    ra, dec = np.degrees(CENTRE)
    axes = [
        ("COMPLEX", 3, 1, 1),
        ("STOKES", len(codes), codes[0], codes[1] - codes[0] if codes[1:] else -1),
        ("FREQ", len(first), first[0], first[1] - first[0] if len(first) > 1 else 1e6),
        ("IF", len(windows), 1, 1),
        ("RA", 1, ra, 1),
        ("DEC", 1, dec, 1),
    ]
    return {a[0]: dict(zip(["CTYPE", "NAXIS", "CRVAL", "CDELT"], a, strict=True), CRPIX=1) for a in axes}


def binary_table(name, columns):
    """`columns` maps each name to its values, by row."""
    arrays = [np.asarray(values) for values in columns.values()]
    rows = np.rec.fromarrays(
        arrays, dtype=[(key, a.dtype, a.shape[1:]) for key, a in zip(columns, arrays, strict=True)]
    )
    return fits.BinTableHDU(rows, name=name)


def frequency_table(*setups, reference=None, **more):
    """AIPS FQ, with a row for each list of windows. `reference` is CRVAL, which is that of channel 0."""
    starts = np.array([[window.frequencies[0] for window in windows] for windows in setups])
    widths = np.float32([[np.append(np.diff(w.frequencies), 1e6)[0] for w in windows] for windows in setups])
    columns = {
        "FRQSEL": np.arange(len(setups), dtype=np.int32) + 1,
        "IF FREQ": starts - (reference or starts[0, 0]),
    }
    return binary_table(
        "AIPS FQ", columns | {"CH WIDTH": widths, "SIDEBAND": np.int32(np.sign(widths))} | more
    )


def write_uvfits(
    path, *windows, parameters=None, axes=None, extensions=None, keywords=None, bitpix=-32, bscale=1
):
    """The windows are IFs, and share their rows. FITS has the correlations in the order XX YY XY YX.
    `parameters` and `axes` default to usual_parameters() and usual_axes(); axes may be left out or moved."""
    parameters = [(*entry, 1, 0)[:4] for entry in parameters or usual_parameters(windows[0])]
    axes = axes or usual_axes(windows)
    cube = np.stack([[w.data.real, w.data.imag, np.where(w.flags, -w.weights, w.weights)] for w in windows])
    sources = {"IF": 0, "COMPLEX": 1, "FREQ": 3, "STOKES": 4}
    kept = [sources[name] for name in reversed(axes) if name in sources]
    cube = cube[:, : axes["COMPLEX"]["NAXIS"]].transpose(2, *(set(sources.values()) - set(kept)), *kept)
    groups = np.column_stack(
        [
            *((values - zero) / scale for _, values, scale, zero in parameters),
            cube.reshape(len(cube), -1) / bscale,
        ]
    )

    header = fits.Header({"SIMPLE": True, "BITPIX": bitpix, "NAXIS": len(axes) + 1, "NAXIS1": 0})
    header.update({f"NAXIS{n}": axis["NAXIS"] for n, axis in enumerate(axes.values(), 2)})
    header.extend(
        {"GROUPS": True, "PCOUNT": len(parameters), "GCOUNT": len(groups), "EXTEND": True}.items(),
        strip=False,
    )
    header.update(
        {
            "BSCALE": bscale,
            "OBJECT": "field 0",
            "TELESCOP": "TEST",
            "DATE-OBS": "2023-02-25",
            "EQUINOX": 2000.0,
        }
    )
    for n, axis in enumerate(axes.values(), 2):
        header.update({f"{key}{n}": value for key, value in axis.items()})
    for n, (name, _, scale, zero) in enumerate(parameters, 1):
        header.update({f"PTYPE{n}": name, f"PSCAL{n}": scale, f"PZERO{n}": zero})
    for key, value in (keywords or {}).items():
        header.remove(key) if value is None else header.set(key, value)

    stored = (groups if bitpix < 0 else np.rint(groups)).astype(
        f">{'f' if bitpix < 0 else 'i'}{abs(bitpix) // 8}"
    )
    parts = [header.tostring().encode(), stored.tobytes()]
    for table in [frequency_table(windows)] if extensions is None else extensions:
        parts += [
            table.header.tostring().encode(),
            table.data.astype(table.data.dtype.newbyteorder(">")).tobytes(),
        ]
    Path(path).write_bytes(b"".join(part + bytes(-len(part) % 2880) for part in parts))
    return path


def write_binms(path, seen, frequency_type="<f8", spectrum=True):
    """It has no flags, so they become weights of 0. A `frequency_type` of None leaves out freq_file.bin."""
    path.mkdir()
    finite = seen.uvw[np.isfinite(seen.uvw).all(axis=1)]
    limit, low, high = np.abs(finite[:, :2]).max(), finite[:, 2].min(), finite[:, 2].max()
    weights = np.where(seen.flags, 0, seen.weights)
    with np.errstate(invalid="ignore"):
        arrays = {
            "ucoord": (seen.uvw[:, 0] + limit) / (2 * limit),
            "vcoord": (seen.uvw[:, 1] + limit) / (2 * limit),
            "wcoord": (seen.uvw[:, 2] - low) / (high - low),
            "visibilities_real": np.float32(seen.data.real),
            "visibilities_img": np.float32(seen.data.imag),
            "weights": np.float32(weights if spectrum else weights[:, 0]),
        } | ({"freq_file": seen.frequencies.astype(frequency_type)} if frequency_type else {})
    for name, values in arrays.items():
        values.tofile(path / f"{name}.bin")
    (rows, channels, correlations), steps = seen.data.shape, len(set(seen.times))
    meta = [rows, seen.data.size, channels, correlations, steps, 675.0, steps * 675 / 3600, rows // steps]
    (path / "meta.txt").write_text("".join(f"{n}\n" for n in [*meta, finite[:, :2].min(), limit, low, high]))
    return path
