"""Self-calibrates the antennas' phases in a Measurement Set of one band (pip install python-casacore).

skyfold simulate radio test.ms
python self_calibration.py test.ms 512 2asec       # writes selfcal.fits, MODEL_DATA and SELFCAL_DATA
"""

import sys

import numpy as np
import skyfold
from casacore import tables


def calibrate(path: str) -> None:
    """For each time step, turns DATA by the phases that bring it nearest to MODEL_DATA."""
    with tables.table(path, readonly=False, ack=False) as table:
        if "SELFCAL_DATA" not in table.colnames():
            table.addcols(tables.makearrcoldesc("SELFCAL_DATA", 0j, ndim=2, valuetype="complex"))
        for step in table.iter("TIME"):
            first, second, data, model, flags = map(
                step.getcol, ["ANTENNA1", "ANTENNA2", "DATA", "MODEL_DATA", "FLAG"]
            )
            products = np.zeros((1 + max(first.max(), second.max()),) * 2, complex)
            products[first, second] = np.where(flags, 0, data * model.conj()).sum(axis=(1, 2))
            np.fill_diagonal(products, 0)
            gains = np.exp(1j * np.angle(np.linalg.eigh(products + products.conj().T)[1][:, -1]))
            step.putcol("SELFCAL_DATA", data * (gains[first].conj() * gains[second])[:, None, None])


path, size, scale = sys.argv[1:]
for column, sigmas in ("DATA", 10), ("SELFCAL_DATA", 7), ("SELFCAL_DATA", 5):
    with skyfold.Imager(path, size, scale, data_column=column, weight="briggs:0") as imager:
        cleaned = imager.clean(auto_threshold=sigmas)
        print(f"{column}: peak {cleaned.image.max():.3f} Jy, residual RMS {cleaned.residual.std():.5f} Jy")
        imager.write("selfcal.fits", cleaned)
        imager.predict(cleaned.model)
    calibrate(path)
