"""ducc0.wgridder.experimental: the transforms by keyword, and a pair for rows with their own channels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from ._calls import BadValue, dirty2vis, vis2dirty

__all__ = ["dirty2vis", "dirty2vis_bda", "vis2dirty", "vis2dirty_bda"]


def _as_rows(
    uvw: ArrayLike, ids: ArrayLike, counts: ArrayLike, freqs: ArrayLike, rest: dict[str, Any]
) -> dict[str, Any]:
    """Each sample becomes a row of one channel at 1 Hz. Such data have little left to resample."""
    uvw, freqs = np.asarray(uvw, np.float64), np.asarray(freqs, np.float64)
    ids, counts = np.asarray(ids, np.int64), np.asarray(counts, np.int64)
    if uvw.shape != (*ids.shape, 3) or ids.ndim != 1 or np.any((ids < 0) | (ids >= counts.size)):
        raise BadValue(f"freqlist_id must give each row of uvw one of the {counts.size} lists of frequencies")
    if freqs.shape != (counts.sum(),) or np.any(counts < 0) or not np.all(freqs > 0):
        raise BadValue(
            f"freqlist_freqs must hold the {counts.sum()} frequencies of freqlist_nfreqs, all above 0"
        )
    lengths = counts[ids]
    shifts = (np.cumsum(counts) - counts)[ids] - (np.cumsum(lengths) - lengths)
    hz = freqs[np.arange(lengths.sum()) + np.repeat(shifts, lengths)]
    columns = {
        name: np.asarray(rest[name])[..., None]
        for name in ("vis", "wgt", "mask")
        if rest.get(name) is not None
    }
    return dict(rest | columns, uvw=np.repeat(uvw, lengths, axis=0) * hz[:, None], freq=np.ones(1))


def vis2dirty_bda(
    *,
    uvw: ArrayLike,
    freqlist_id: ArrayLike,
    freqlist_nfreqs: ArrayLike,
    freqlist_freqs: ArrayLike,
    **rest: Any,
) -> Array:
    """vis2dirty() after baseline-dependent averaging.

    Row r has list freqlist_id[r] of the frequencies, which lie end to end in `freqlist_freqs`, with the
    lengths `freqlist_nfreqs`. `vis`, `wgt` and `mask` hold the rows' samples end to end.
    """
    return vis2dirty(**_as_rows(uvw, freqlist_id, freqlist_nfreqs, freqlist_freqs, rest))


def dirty2vis_bda(
    *,
    uvw: ArrayLike,
    freqlist_id: ArrayLike,
    freqlist_nfreqs: ArrayLike,
    freqlist_freqs: ArrayLike,
    **rest: Any,
) -> Array:
    """The adjoint of vis2dirty_bda()."""
    result: Array = dirty2vis(**_as_rows(uvw, freqlist_id, freqlist_nfreqs, freqlist_freqs, rest))[..., 0]
    return result if rest.get("vis") is None else rest["vis"]
