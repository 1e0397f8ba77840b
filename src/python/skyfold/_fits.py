"""Headers and files for an imager's arrays. Astropy is slow to import, so that waits for the first."""

import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._arrays import Array

if TYPE_CHECKING:
    from astropy.io.fits import BinTableHDU, Header

_WEIGHT_SUMS = ("WSCIMGWG", "WSCVWSUM")
_BEAM = ("BMAJ", "BMIN", "BPA")


class Beam(NamedTuple):
    """The FWHM of a Gaussian's axes, and the angle of the first from north through east, all in degrees."""

    major: float
    minor: float
    angle: float


def parse(cards: str) -> "Header":
    from astropy.io import fits

    return fits.Header.fromstring(cards)


def beam_of(header: "Header") -> Beam:
    """NaN for a blank image."""
    return Beam(*(header.get(key, np.nan) for key in _BEAM))


def _span(header: "Header", axis: int, planes: "list[Header]", name: str) -> None:
    """Makes an axis run through the planes."""
    values = np.array([plane[f"CRVAL{axis}"] for plane in planes])
    if len(values) > 1:
        step = header[f"CDELT{axis}"] = (values[-1] - values[0]) / (len(values) - 1)
        if np.abs(values - values[0] - step * np.arange(len(values))).max() >= 1e-3 * abs(step):
            raise ValueError(
                f"the {name}s are not evenly spaced, as FITS needs; write one at a time, with {name}="
            )
        for key in _WEIGHT_SUMS:
            header.remove(key, ignore_missing=True)


def _beam_table(channels: "list[Header]", pols: int) -> "BinTableHDU":
    """As CASA reads it. That needs a beam in every plane, so a blank one borrows the nearest."""
    from astropy.io import fits

    beams = np.array([beam_of(channel) for channel in channels])
    known = np.flatnonzero(beams[:, 1] > 0)
    pol, channel = np.indices((pols, len(beams))).reshape(2, -1)
    major, minor, angle = beams[known[np.abs(channel[:, None] - known).argmin(axis=1)]].T
    columns = [
        fits.Column("BMAJ", "E", "arcsec", array=3600 * major),
        fits.Column("BMIN", "E", "arcsec", array=3600 * minor),
        fits.Column("BPA", "E", "deg", array=angle),
        fits.Column("CHAN", "J", array=channel),
        fits.Column("POL", "J", array=pol),
    ]
    return fits.BinTableHDU.from_columns(
        columns, fits.Header({"NCHAN": len(beams), "NPOL": pols}), name="BEAMS", ver=1
    )


def encode(pixels: Array, planes: "list[list[Header]]", unit: str) -> memoryview:
    """A whole file. `pixels` are [channel, pol, y, x], and `planes` the headers of its images."""
    from astropy.io import fits

    order = np.argsort([abs(pol["CRVAL4"]) for pol in planes[0]], kind="stable")
    pixels, planes = pixels[:, order], [[pols[i] for i in order] for pols in planes]
    header, channels = planes[0][0].copy(), [pols[0] for pols in planes]
    header["BUNIT"] = unit
    _span(header, 3, channels, "channel")
    _span(header, 4, planes[0], "pol")
    tables = []
    if len(channels) > 1 and any(beam_of(channel).minor > 0 for channel in channels):
        tables.append(_beam_table(channels, len(planes[0])))
        header["CASAMBM"] = True
        for key in _BEAM:
            header.remove(key, ignore_missing=True)
    stream = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(np.array(pixels.swapaxes(0, 1), order="C"), header), *tables]).writeto(
        stream
    )
    return stream.getbuffer()
