"""Measurement Sets as other programs write them."""

import ctypes
import functools
import operator
import os
import shutil
import struct

import numpy as np
import pytest
import visfiles as vf
from casacore import tables
from judge import judge as judge


@pytest.fixture
def path(tmp_path):
    return tmp_path / "input.ms"


@pytest.fixture
def seen():
    return vf.observe()


def together(windows, pol="I"):
    return functools.reduce(operator.add, (window.samples(pol) for window in windows))


def add_column(path, name, like, rows, values, manager="StandardStMan"):
    """Leaves all but `rows` undefined."""
    with vf.edit(path) as ms:
        kind = ms.getcoldesc(like)["valueType"] if like in ms.colnames() else "float"
        ms.addcols(
            tables.makearrcoldesc(name, 0, ndim=2, valuetype=kind),
            {"TYPE": manager, "NAME": name, "SPEC": {"DEFAULTTILESHAPE": np.int32([4, 8, 8])}},
        )
        for row in rows:
            ms.putcell(name, int(row), values[row])


def test_twelve_windows_of_different_shapes(judge, path):
    setups = ["XX XY YX YY", "RR LL", "YY", "LL RL RR LR"]
    windows = [
        vf.observe(
            frequencies=100e6 + 5e6 * i + 1e6 * np.arange(1 + i % 5), correlations=setups[i % 4], seed=i
        )
        for i in range(12)
    ]
    vf.write_ms(path, *windows)
    judge.images(together(windows), path)
    judge.images(together(windows[i] for i in [1, 10, 11]), path, "--spws", "1,10:12")
    judge.images(together(w.channels(slice(2, 4)) for w in windows), path, "--channels", "2:4")
    judge.images(together(windows[::4], "U"), path, "--spws", "0,4,8", "--pol", "U")
    judge.refuses("cannot give polarisation U: spectral window 1 has RR, LL", path, "--pol", "U")


@pytest.mark.parametrize("frequencies", [(160e6, 150e6, 140e6), (101e6, 170e6, 103e6, 155e6)])
def test_descending_and_uneven_frequencies(judge, path, frequencies):
    seen = vf.observe(frequencies=frequencies)
    judge.images(seen.samples(), vf.write_ms(path, seen))


def test_several_fields_the_first_without_rows(judge, path, seen):
    seen.fields = 1 + np.arange(len(seen.times)) // 5 % 2
    vf.write_ms(path, seen, centres=[(0, 0), (-1.0, 0.25), (2.0, 0.5)])
    judge.images(seen.rows(seen.fields == 1).samples(), path)
    assert (judge.header["CRVAL1"] % 360, judge.header["OBJECT"]) == (
        pytest.approx(np.degrees(-1) % 360),
        "field 1",
    )
    judge.images(seen.rows(seen.fields == 2).samples(), path, "--field", 2)
    assert judge.header["CRVAL2"] == pytest.approx(np.degrees(0.5))
    judge.refuses("no rows of field 0; of its 3 fields the first with rows is 1", path, "--field", 0)


@pytest.mark.parametrize(
    "frames, codes",
    [
        ([21, 4], {}),
        ([7, 3], {"TabRefTypes": ["B1950", "ICRS"], "TabRefCodes": np.uint32([3, 7])}),
        (["ICRS", "B1950"], {}),
    ],
)
def test_a_frame_for_each_field(judge, path, seen, frames, codes):
    seen.fields = np.arange(len(seen.times)) % 2
    vf.write_ms(path, seen, centres=[vf.CENTRE] * 2)
    with vf.edit(path, "FIELD") as fields:
        fields.addcols(tables.makescacoldesc("PhaseDir_Ref", frames[0]))
        fields.putcol("PhaseDir_Ref", frames)
        fields.putcolkeyword(
            "PHASE_DIR", "MEASINFO", {"type": "direction", "VarRefCol": "PhaseDir_Ref"} | codes
        )
    for field, system in enumerate(["ICRS", "FK4"]):
        judge.images(seen.rows(seen.fields == field).samples(), path, "--field", field)
        assert judge.header["RADESYS"] == system


def test_keywords_that_name_missing_subtables(judge, path, seen):
    vf.write_ms(path, seen)
    for name in ["POINTING", "HISTORY", "FEED", "OBSERVATION", "ANTENNA"]:
        shutil.rmtree(path / name)
    judge.images(seen.samples(), path)
    shutil.rmtree(path / "SPECTRAL_WINDOW")
    judge.refuses("its SPECTRAL_WINDOW table is missing", path)


@pytest.mark.parametrize("ranks", [None, 3])
def test_rows_in_no_order(judge, path, ranks):
    windows = [vf.observe(antennas=9), vf.observe(antennas=9, frequencies=[120e6, 125e6], seed=2)]
    vf.write_ms(path, *windows, order=np.random.default_rng(0).permutation(2 * len(windows[0].times)))
    later = [window.rows(window.times > window.times[0]) for window in windows]
    judge.images(together(later), path, "--interval", "1:", ranks=ranks)


@pytest.mark.parametrize("manager", ["StandardStMan", "TiledShapeStMan"])
def test_weight_spectrum_undefined_in_some_rows(judge, path, seen, manager):
    vf.write_ms(path, seen, spectrum=False)
    filled = np.arange(len(seen.times)) % 5 >= 2
    add_column(path, "WEIGHT_SPECTRUM", None, np.flatnonzero(filled), seen.weights, manager)
    seen.weights[~filled] = seen.weights[~filled, :1]
    judge.images(seen.samples(), path)


@pytest.mark.parametrize("manager", ["StandardStMan", "TiledShapeStMan"])
def test_corrected_data_undefined_in_some_rows(judge, path, seen, manager):
    corrected = vf.replace(seen, data=seen.data * 3j)
    first_step = seen.times == seen.times[0]
    add_column(
        vf.write_ms(path, seen), "CORRECTED_DATA", "DATA", np.flatnonzero(first_step), corrected.data, manager
    )
    judge.refuses("or give --data-column DATA", path)
    judge.images(seen.samples(), path, "--data-column", "DATA")
    judge.images(corrected.rows(first_step).samples(), path, "--interval", "0:1")
    judge.images(seen.rows(~first_step).samples(), path, "--interval", "1:4")
    assert "CORRECTED_DATA is empty, so DATA is used" in judge.warnings
    judge.refuses(
        "has no column CORRECTED; it has DATA and CORRECTED_DATA", path, "--data-column", "CORRECTED"
    )


@pytest.mark.parametrize("correlations", ["YY XX", "YX YY XX XY", "LR LL RL RR", "V I", "XY YY"])
def test_correlations_in_any_order(judge, path, correlations):
    seen = vf.observe(correlations=correlations)
    judge.images(seen.samples(), vf.write_ms(path, seen))


def test_cross_hands_alone(judge, path):
    judge.refuses("cannot give polarisation I", vf.write_ms(path, vf.observe(correlations="XY YX")))


def test_flag_row(judge, path, seen):
    with vf.edit(vf.write_ms(path, seen)) as ms:
        ms.putcol("FLAG_ROW", np.arange(len(seen.times)) % 3 == 1)
    seen.flags[1::3] = True
    judge.images(seen.samples(), path)


@pytest.mark.parametrize(
    "manager, tile",
    [
        ("StandardStMan", (1, 1, 1)),
        ("TiledColumnStMan", (3, 7, 5)),
        ("TiledColumnStMan", (3, 2, 11)),
        ("TiledShapeStMan", (3, 3, 1000)),
        ("TiledShapeStMan", (2, 7, 4)),
    ],
)
def test_tiles_of_any_shape(judge, path, manager, tile):
    """Three correlations of seven channels put rows of flags at every bit of a byte."""
    seen = vf.observe(antennas=20, frequencies=np.linspace(100e6, 160e6, 7), correlations="XX YY XY")
    vf.write_ms(path, seen, manager=manager, tile=tile)
    judge.images(seen.samples(), path)
    judge.images(seen.channels(slice(1, 5)).samples(), path, "--channels", "1:5")


def test_big_endian(judge, path, seen, tmp_path):
    with vf.edit(vf.write_ms(tmp_path / "little.ms", seen)) as ms:
        ms.copy(str(path), deep=True, valuecopy=True, endian="big").close()
    judge.images(seen.samples(), path)


def test_a_reference_table(judge, path, seen, tmp_path):
    rows = np.random.default_rng(0).permutation(len(seen.times))[:50]
    with vf.edit(vf.write_ms(tmp_path / "whole.ms", seen)) as ms:
        ms.selectrows(rows).copy(str(path)).close()
    assert not list(path.glob("table.f*"))
    judge.images(seen.rows(rows).samples(), path)


def test_a_concatenation_of_sets(judge, path, tmp_path):
    parts = [vf.observe(seed=seed) for seed in (1, 2)]
    names = [str(vf.write_ms(tmp_path / f"part{i}.ms", part)) for i, part in enumerate(parts)]
    with tables.table(names, ack=False) as joined:
        joined.rename(str(path))
    judge.images(together(parts), path)


def compress(path, seen, normalization="AF", distribution="TruncatedGaussian", bits=(10, 12)):
    """Three columns share one file, in an order that is not that of their names."""
    settings = {"dataBitCount": bits[0], "weightBitCount": bits[1], "distributionTruncation": 2.5}
    settings |= {"distribution": distribution, "normalization": normalization, "studentTNu": 5.0}
    cells = {"OTHER": 3 * seen.data, "WEIGHT_SPECTRUM": seen.weights, "CORRECTED_DATA": seen.data}
    with vf.edit(vf.write_ms(path, seen, spectrum=False)) as ms:
        columns = [
            tables.makearrcoldesc(name, 0, shape=seen.data.shape[1:], valuetype=kind, options=5)
            for name, kind in zip(cells, ["complex", "float", "complex"], strict=True)
        ]
        ms.addcols(tables.maketabdesc(columns), {"TYPE": "DyscoStMan", "NAME": "dysco", "SPEC": settings})
        for row in range(len(seen.times)):
            for name, values in cells.items():
                ms.putcell(name, row, values[row])
    with tables.table(str(path), ack=False) as ms:
        return vf.replace(seen, data=ms.getcol("CORRECTED_DATA"), weights=ms.getcol("WEIGHT_SPECTRUM"))


@pytest.mark.parametrize(
    "settings",
    [
        ("AF", "TruncatedGaussian", (10, 12)),
        ("RF", "Gaussian", (6, 3)),
        ("Row", "Uniform", (16, 10)),
        ("RF", "TruncatedGaussian", (3, 16)),
        ("AF", "StudentT", (8, 8)),
    ],
    ids=str,
)
def test_dysco_is_decoded_as_casacore_does(judge, path, seen, settings):
    stored = compress(path, seen, *settings)
    assert 0 < np.median(np.abs(stored.data - seen.data)) < 0.7 * np.median(np.abs(seen.data))
    exactly = ["--precision", "double", "--epsilon", 1e-9]
    judge.images(stored.samples(), path, *exactly, within=1e-6)
    judge.images(stored.channels([1]).samples(), path, "--channels", "1:2", *exactly, within=1e-6)


def test_dysco_with_antennas_that_it_has_no_factors_for(judge, path, seen):
    compress(path, seen)
    with vf.edit(path) as ms:
        ms.putcell("ANTENNA2", 3, 500)
    judge.refuses("renumbered", path)


def test_a_storage_manager_that_is_not_installed(judge, path, seen):
    description = vf.write_ms(path, seen) / "table.dat"
    description.write_bytes(description.read_bytes().replace(b"TiledShapeStMan", b"NeverHeardStMan"))
    judge.refuses("storage manager neverheardstman is not installed", path)


@pytest.mark.parametrize(
    "table, column, value, cause",
    [
        ("", "FIELD_ID", 7, "is of field 7"),
        ("", "DATA_DESC_ID", -1, "frequency setup that the file does not describe"),
        ("", "TIME", np.nan, "time that is not finite"),
        ("DATA_DESCRIPTION", "SPECTRAL_WINDOW_ID", 3, "does not give it channels"),
        ("SPECTRAL_WINDOW", "CHAN_FREQ", np.array([0, 1e8, 2e8]), "a frequency of 0 Hz"),
        ("SPECTRAL_WINDOW", "CHAN_FREQ", np.array([1e8, 2e8]), "of the wrong shape"),
    ],
)
def test_tables_that_disagree(judge, path, seen, table, column, value, cause):
    with vf.edit(vf.write_ms(path, seen), table) as edited:
        edited.putcell(column, 0, value)
    judge.refuses(cause, path)


def test_tables_that_are_no_observation(judge, path):
    tables.default_ms(str(path)).close()
    judge.refuses("has no rows", path)
    judge.refuses("not a Measurement Set: it has no column UVW", path / "ANTENNA")


def count_openings(files, run):
    """How often any process opens one of `files` during `run`."""
    libc, opened, closed = ctypes.CDLL(None), 0x20, 0x10  # a close in between keeps two openings from merging
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb") as events:
        for file in files:
            assert libc.inotify_add_watch(events.fileno(), bytes(file), opened | closed) >= 0
        run()
        # The kernel merges like events only if no other file's comes between, so merge them all by file.
        count, last = 0, {}
        for watch, mask, _, _ in struct.iter_unpack("iIII", events.read()):
            count += mask == opened and last.get(watch) != opened
            last[watch] = mask
        return count


def test_240_subbands_are_not_opened_by_every_rank(judge, tmp_path):
    windows = [vf.observe(antennas=3, steps=2, frequencies=[120e6 + 1e7 * i], seed=i) for i in range(3)]
    originals = [vf.write_ms(tmp_path / f"original{i}.ms", window) for i, window in enumerate(windows)]
    paths = [tmp_path / f"SB{i:03}.ms" for i in range(240)]
    for i, path in enumerate(paths):
        path.mkdir()
        for file in originals[i % 3].iterdir():
            (shutil.copy if file.name == "table.dat" else os.symlink)(file, path / file.name)
    samples, watched = together(windows * 80), [path / "table.dat" for path in paths]
    alone = count_openings(watched, lambda: judge.images(samples, *paths))
    assert 240 <= count_openings(watched, lambda: judge.images(samples, *paths, ranks=4)) < 1.2 * alone
