"""`skyfold predict` into columns that are stored in every way."""

import numpy as np
import pytest
import visfiles as vf
from astropy.io import fits
from casacore import tables

SOURCE = np.array([2, 0, 0, 2])  # the correlations of 2 Jy at the phase centre


@pytest.fixture
def seen():
    return vf.observe(frequencies=np.linspace(100e6, 160e6, 7))


@pytest.fixture
def path(tmp_path, seen):
    return vf.write_ms(tmp_path / "input.ms", seen)


@pytest.fixture
def predict(skyfold, tmp_path):
    header = fits.Header({"BUNIT": "JY/PIXEL"})
    for n, (name, centre, sign) in enumerate(
        zip(["RA---SIN", "DEC--SIN"], vf.CENTRE, [-1, 1], strict=True), 1
    ):
        axis = {"CTYPE": name, "CRPIX": 9, "CRVAL": np.degrees(centre), "CDELT": sign * np.degrees(vf.SCALE)}
        header.update({f"{key}{n}": value for key, value in axis.items()})
    fits.writeto(tmp_path / "model.fits", np.pad([[2.0]], (8, 7)), header)
    return lambda *arguments, **options: skyfold(
        "predict", "--model", tmp_path / "model.fits", "--backend", "cpu", *arguments, **options
    )


def read(path, column="MODEL_DATA"):
    with tables.table(str(path), ack=False) as ms:
        assert "SKYFOLD_INCOMPLETE" not in ms.getcolkeywords(column)
        return [ms.getcell(column, row) for row in range(ms.nrows())]


def data_files(path):
    return {file: file.read_bytes() for file in path.rglob("table.f*")}


@pytest.mark.parametrize(
    "manager, tile",
    [
        ("StandardStMan", (1, 1, 1)),
        ("TiledColumnStMan", (4, 3, 5)),
        ("TiledShapeStMan", (4, 7, 9)),
        ("TiledShapeStMan", (1, 7, 9)),
    ],
)
def test_a_column_that_exists_keeps_what_is_not_selected(predict, tmp_path, seen, manager, tile):
    path = vf.write_ms(tmp_path / "input.ms", seen, manager=manager, tile=tile)
    predict(path, "--column", "DATA", "--channels", "2:6", "--interval", "1:")
    seen.data[seen.times > seen.times[0], 2:6] = SOURCE
    np.testing.assert_allclose(read(path, "DATA"), seen.data, atol=1e-3)
    np.testing.assert_array_equal(read(path, "WEIGHT_SPECTRUM"), seen.weights)


def test_a_new_column_for_windows_of_two_shapes_touches_no_file_of_another(predict, tmp_path, seen):
    path = vf.write_ms(tmp_path / "input.ms", seen, vf.observe(correlations="LL RR"))
    before = data_files(path)
    predict(path, "--spws", 1)
    assert before.items() < data_files(path).items()
    for cell, observed in zip(read(path), read(path, "DATA"), strict=True):
        np.testing.assert_allclose(
            cell, np.full(observed.shape, 2 if observed.shape == (3, 2) else 0), atol=1e-3
        )


@pytest.mark.parametrize("manager", ["StandardStMan", "TiledShapeStMan"])
def test_a_column_with_empty_cells(predict, path, seen, manager):
    with vf.edit(path) as ms:
        storage = {"TYPE": manager, "NAME": "model", "SPEC": {"DEFAULTTILESHAPE": np.int32([4, 8, 8])}}
        ms.addcols(tables.makearrcoldesc("MODEL_DATA", 0j, ndim=2, valuetype="complex"), storage)
        ms.putcell("MODEL_DATA", 30, seen.data[30])
    predict(path, "--interval", "0:1")
    expected = np.zeros_like(seen.data)
    expected[seen.times == seen.times[0]], expected[30] = SOURCE, seen.data[30]
    np.testing.assert_allclose(read(path), expected, atol=1e-3)


def test_a_reference_table(predict, path, tmp_path):
    with vf.edit(path) as ms:
        ms.selectrows(range(5, 40, 2)).copy(str(tmp_path / "part.ms")).close()
    for _ in "new", "existing":
        predict(tmp_path / "part.ms")
        np.testing.assert_allclose(read(tmp_path / "part.ms"), np.broadcast_to(SOURCE, (18, 7, 4)), atol=1e-3)


def test_what_cannot_be_written_is_refused_before_any_change(predict, path):
    before = data_files(path)
    assert "cannot take visibilities" in predict(path, "--column", "FLAG", status=1).stderr
    assert "no name for a column" in predict(path, "--column", "../x", status=2).stderr
    with tables.table(str(path), readonly=False, lockoptions="permanent", ack=False):
        assert "another program has it locked" in predict(path, status=1).stderr
    assert data_files(path) == before
