"""From files to the arrays that the transforms take, and imaging weights for those."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _core, _options
from ._arrays import Array
from ._ranks import Comm, check_equal, together
from ._session import Session, pass_on

_ARRAYS = ("uvw", "freq", "vis", "wgt", "mask")
_LIMITS = ["min_uv", "max_uv"]
_SELECTION = [
    *_LIMITS, "field", "spws", "channels", "interval", "timesteps", "pol", "data_column",
    "subtract_column", "frame", "frequency", "channel_width", "precision", "threads",
]  # fmt: skip
_WEIGHTING = [*_LIMITS, "taper", "inner_taper", "outer_taper", "rank_filter"]


@dataclass(frozen=True, eq=False)
class Band(Mapping[str, Array]):
    """The selected rows of one spectral window. As a mapping it holds the first five, for vis2dirty(**band).

    uvw       (rows, 3), metres
    freq      (channels,), Hz
    vis       (rows, channels), in Jy; with several polarisations, this and the next two have a leading axis
    wgt       the weights of the data
    mask      0 where a sample is flagged, not finite, an autocorrelation or outside the uv limits; else 1
    rows      each row's number in the file
    spw       the spectral window's number
    pols      the names of the polarisations, in WSClean's order; XY is (XY + YX) / 2, and XYi (XY - YX) / 2i
    """

    uvw: Array
    freq: Array
    vis: Array
    wgt: Array
    mask: Array
    rows: Array
    spw: int
    pols: tuple[str, ...]

    def __getitem__(self, name: str) -> Array:
        if name not in _ARRAYS:
            raise KeyError(name)
        array: Array = getattr(self, name)
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(_ARRAYS)

    def __len__(self) -> int:
        return len(_ARRAYS)


def read(
    path: _options.Path | Iterable[_options.Path], *, comm: Comm | None = None, **selection: Any
) -> list[Band]:
    """Returns each band of a Measurement Set, UVFITS file or binMS, or of several, as the command reads it.

    The keywords are options of `skyfold image`: field, spws, channels, interval, timesteps, pol (by
    default I), data_column, subtract_column, frame, min_uv, max_uv, frequency, channel_width, precision and
    threads. With a `comm`, each rank gets every band, and its own share of the rows.
    """
    with together(comm):
        _options.check_keywords("read", selection, _SELECTION)
        inputs = _options.list_inputs(path)
        settings = _options.parse(inputs, selection)
    check_equal(comm, _options.for_all_ranks(inputs, selection))
    bands = []

    def provide(spw: int, rows: int, frequencies: bytes, pols: tuple[str, ...]) -> tuple[Array, ...]:
        freq = np.frombuffer(frequencies).copy()
        shape = (len(pols), rows, len(freq))[len(pols) == 1 :]
        vis, wgt = (
            np.empty(shape, np.result_type(settings.real, np.complex64)),
            np.empty(shape, settings.real),
        )
        band = Band(
            np.empty((rows, 3)),
            freq,
            vis,
            wgt,
            np.empty(shape, np.uint8),
            np.empty(rows, np.int64),
            spw,
            pols,
        )
        bands.append(band)
        return band.uvw, band.rows, vis, wgt

    with closing(Session("read", comm, settings.threads, listener=pass_on)) as session, session as handle:
        _core.read_bands(handle, settings.parsed, provide)
    for band in bands:
        np.not_equal(band.wgt, 0, out=band.mask.view(np.bool_))
    return bands


def _block(band: Mapping[str, Any], real: type[np.floating[Any]]) -> tuple[Array, ...]:
    """uvw, freq, and a copy of the weights that is 0 wherever a sample is left out."""
    uvw = _arrays.reals("uvw", band["uvw"], np.float64, ("rows", 3))
    freq = _arrays.reals("freq", band["freq"], np.float64, ("channels",))
    wgt, mask = _arrays.weights_and_mask(band.get("wgt"), band.get("mask"), real, (len(uvw), len(freq)))
    is_finite = np.isfinite(uvw).all(axis=1, keepdims=True)
    weights = np.where(
        is_finite if mask is None else is_finite & (mask != 0), real(1) if wgt is None else wgt, real(0)
    )
    if weights.size and not 0 <= weights.min() <= weights.max() < np.inf:
        raise ValueError("wgt has a weight that is negative or not finite; mask that sample")
    full = np.require(np.broadcast_to(weights, (*weights.shape[:-1], len(freq))), requirements=["C", "W"])
    return np.where(is_finite, uvw, 0), freq, full


def imaging_weights(
    bands: Iterable[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    /,
    *,
    uvw: ArrayLike | None = None,
    freq: ArrayLike | None = None,
    vis: ArrayLike | None = None,
    wgt: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    npix_x: int,
    npix_y: int,
    pixsize_x: float,
    pixsize_y: float,
    weight: str | tuple[str, float] = "uniform",
    nthreads: int = 1,
    comm: Comm | None = None,
    **tapers: Any,
) -> Any:
    """Returns the `wgt` that `skyfold image` would grid with, for the arguments of vis2dirty().

    bands    in place of the arrays, one from read(), or a list, which is counted together and gives a list
    vis      only sets the precision where there is no `wgt`
    weight   "natural", "uniform", or "briggs:R" or ("briggs", R)
    tapers   the command's taper, inner_taper, outer_taper, min_uv, max_uv and rank_filter
    comm     the weights of all ranks' rows are counted together

    A sample that is masked, or too far out for the pixels, gets 0. Each item of a leading axis is counted by
    itself. Nothing is normalised.
    """
    arrays = {"uvw": uvw, "freq": freq, "vis": vis, "wgt": wgt, "mask": mask}
    with together(comm):
        _options.check_keywords("imaging_weights", tapers, _WEIGHTING)
        if (uvw is None or freq is None) if bands is None else any(a is not None for a in arrays.values()):
            raise TypeError("imaging_weights() takes either uvw and freq, or bands")
        bands = arrays if bands is None else bands
        given = [bands] if isinstance(bands, Mapping) else list(bands)
        types = (
            getattr(band.get("vis" if band.get("wgt") is None else "wgt"), "dtype", None) for band in given
        )
        is_single = all(dtype in (np.float32, np.complex64) for dtype in types)
        scale_y = _arrays.real("pixsize_y", pixsize_y, positive=True)
        options = tapers | {
            "size": [
                _arrays.integer(*side, 1, _core.MAX_PIXELS)
                for side in (("npix_x", npix_x), ("npix_y", npix_y))
            ],
            "scale": f"{_arrays.real('pixsize_x', pixsize_x, positive=True)!r}rad",
            "weight": weight,
            "precision": "single" if is_single else "double",
        }
        settings = _options.parse([], options)
        threads = _arrays.integer("nthreads", nthreads, 0, _core.MAX_THREADS)
        blocks = [_block(band, settings.real) for band in given]
        leading = {block[2].shape[:-2] for block in blocks}
        if len(leading) != 1:
            raise ValueError("there must be some bands, and all must have the same leading axis or none")
    check_equal(
        comm, _options.for_all_ranks([], options) | {"pixsize_y": scale_y, "the leading axis": leading}
    )
    with closing(Session("weighting", comm, threads)) as session, session as handle:
        for index in np.ndindex(*leading):
            _core.weigh(
                handle, settings.parsed, scale_y, tuple((*block[:2], block[2][index]) for block in blocks)
            )
    return blocks[0][2] if isinstance(bands, Mapping) else [block[2] for block in blocks]
