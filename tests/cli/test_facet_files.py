"""Region files and H5parms as programs and people write them, and the complaints about unusable ones."""

from dataclasses import replace
from pathlib import Path

import direct
import facetfiles
import h5py
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from facetfiles import (
    AXES,
    DIRECTIONS,
    OUTLINES,
    SHAPE,
    degrees,
    on_sky,
    region_text,
    solve,
    track,
    write_h5parm,
)
from imagetools import complaint, pixels, sparse_model, write_model
from skies import FIELD, SCALE
from visfiles import edit, write_ms, write_uvfits

SEEN = track(antennas=4, steps=6, channels=3)
GAINS = solve(SEEN, times=(2, 4))
TEXT = region_text()
EXPECTED = facetfiles.image(SEEN, GAINS)[1]


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    return write_ms(tmp_path_factory.mktemp("input") / "a.ms", SEEN)


@pytest.fixture
def image(skyfold, ms, tmp_path, monkeypatch):
    """Gives some pixels of the image in true flux, or with a `status` the complaint."""
    monkeypatch.chdir(tmp_path)
    Path("f.reg").write_text(TEXT)
    write_h5parm("s.h5", GAINS)

    def run(*more, path=ms, **options):
        files = ["--facets", "f.reg", "--solutions", "s.h5"]
        result = skyfold(
            "image", path, *FIELD, *files, "--weight", "natural", "--name", "a", *more, **options
        )
        if result.returncode == 0:
            return pixels("a-dirty-pb.fits")[::7, ::7]
        assert not list(Path().glob("a-*"))
        return complaint(result)

    return run


def sexagesimal(places, **style):
    words = SkyCoord(np.atleast_2d(places), unit="rad").to_string("hmsdms", precision=7, **style)
    return ",".join(" ".join(words).split())


POLYGONS = [f"polygon({degrees(on_sky(outline))})" for outline in OUTLINES]
POINTS = [f"point({degrees(direction)})" for direction in DIRECTIONS]
REGIONS = {
    "capitals and CRLF": TEXT.upper().replace("\n", "\r\n\r\n").encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "spaces": TEXT.replace(",", " ").replace("(", " ").replace(")", "").encode(),
    "one line": ";".join(["ICRS", *POLYGONS]).encode(),
    "points first": "\n".join(["j2000", *POINTS[::-1], *POLYGONS]).encode(),
    "points last": "\n".join(["fk5", *POLYGONS, *POINTS]).encode(),
    "one point, drawn last": "\n".join(["fk5", *POLYGONS, POINTS[0]]).encode(),
    "properties": TEXT.replace("fk5", 'global color=green font="helvetica 10 normal" dashlist=8 3\nfk5')
    .replace("# text={", '# point=cross font="a; b" text = {a; ')
    .encode(),
    "colons": "\n".join(["fk5", *(f"polygon({sexagesimal(on_sky(o), sep=':')})" for o in OUTLINES)]).encode(),
    "letters": "\n".join(["fk5", *(f"+polygon({sexagesimal(on_sky(o))})" for o in OUTLINES)]).encode(),
    "closed, with units": "\n".join(
        ["fk5", *(f"polygon({degrees(on_sky([*o, o[0]]) - [2 * np.pi, 0], 'd, ')}d)" for o in OUTLINES)]
    ).encode(),
}


@pytest.mark.parametrize("form", REGIONS)
def test_forms_of_a_region_file(image, form):
    Path("f.reg").write_bytes(REGIONS[form])
    assert direct.relative_error(image(), EXPECTED) < 1e-4


def test_slivers_go_to_a_neighbour(image):
    random = np.random.default_rng(1)
    Path("f.reg").write_text(region_text([o + random.uniform(-0.4, 0.4, o.shape) for o in OUTLINES]))
    found = image()
    assert (
        pixels("a-dirty.fits").all() and np.mean(np.abs(found - EXPECTED) < 1e-4 * EXPECTED.std() * 10) > 0.95
    )


@pytest.mark.parametrize(
    "text,words",
    [
        (TEXT.replace("fk5", "galactic"), "line 3 of the region file f.reg: the frame is galactic"),
        (TEXT.replace("fk5", ""), "the frame is not given"),
        (TEXT + "circle(57.3,-28.6,1)", "line 23 of the region file f.reg: 'circle' is not a polygon"),
        (TEXT + "-" + POLYGONS[0], "'-polygon' is not"),
        (TEXT + "polygon(1,2,3,4,5)", "this has 5 numbers"),
        (TEXT + "polygon(1,2,3,4,5,six)", "'six'"),
        (TEXT + "polygon(1,2,3,4,5,96)", "beyond the pole"),
        (TEXT + "polygon(237,28,238,28,238,29)", "beyond the horizon"),
        (TEXT + POINTS[0], "has a second point"),
        (TEXT + POLYGONS[4], "the facets P4 and on line 23 of f.reg overlap"),
        (region_text(OUTLINES[1:]), "leave holes: the image has pixels outside them all, within columns 0:"),
        ("fk5\n", "has no polygon"),
        ("\0\1", "is not a region file"),
    ],
    ids=lambda value: value[-24:].replace("\0", ""),
)
def test_region_files_that_are_refused(image, text, words):
    Path("f.reg").write_text(text)
    assert words in image(status=1)


def reverse(table, axis):
    place = AXES.index(axis)
    return replace(
        table, axes=table.axes | {axis: table.axes[axis][::-1]}, values=np.flip(table.values, place)
    )


@pytest.mark.parametrize("axis", AXES)
def test_tables_with_any_order_of_axes_and_along_them(image, axis):
    order = np.random.default_rng(AXES.index(axis)).permutation(AXES).tolist()
    write_h5parm("s.h5", GAINS | {"phase000": reverse(GAINS["phase000"], axis)}, order)
    assert direct.relative_error(image(), EXPECTED) < 1e-4


def test_other_types_and_names(image):
    write_h5parm(
        "a:b,c.h5", GAINS, text=h5py.string_dtype(), weight="f8", solset="target", compression="gzip"
    )
    assert direct.relative_error(image("--solutions", "a:b,c.h5"), EXPECTED) < 1e-4
    expected = facetfiles.image(SEEN, {"": GAINS["phase000"]})[1]
    assert direct.relative_error(image("--solutions", "a:b,c.h5:target/phase000"), expected) < 1e-4


def test_tables_without_some_axes(image):
    gains = solve(SEEN, hands=1, times=(1, 1))
    write_h5parm("s.h5", gains, ["dir", "ant", "freq"])
    assert direct.relative_error(image(), facetfiles.image(SEEN, gains)[1]) < 1e-4
    image("--pol", "V")


def test_tables_too_large_to_hold_are_read_in_windows(image):
    gains = solve(SEEN, times=(2, 4))
    phases = gains["phase000"]
    phases.axes["time"] = SEEN.times[0] + 1 + 70.0 * np.arange(-5000, 5000)
    phases.values = np.resize(phases.values[:3], (10000, *phases.values.shape[1:]))
    phases.weights = np.ones(phases.values.shape)
    write_h5parm("s.h5", gains)
    assert direct.relative_error(image(), facetfiles.image(SEEN, gains)[1]) < 1e-4


def change(axis, values):
    phases = GAINS["phase000"]
    return GAINS | {"phase000": replace(phases, axes=phases.axes | {axis: values})}


AXIS = GAINS["phase000"].axes
JONES = replace(change("pol", ["XX", "XY", "YX", "YY"])["phase000"], values=np.ones((4, 3, 4, 10, 4)))


@pytest.mark.parametrize(
    "gains,words",
    [
        (
            change("ant", ["A0", "A1", "B2", "A3"]),
            "s.h5 lack the antenna 'A2', or have it twice; it is number 2 of",
        ),
        (change("ant", ["A0", "A1", "A1", "A3"]), "the antenna 'A1', or have it twice"),
        (change("pol", ["XY", "YX"]), "the cross hand XY"),
        (change("ant", ["A0"]), "no list 'ant' of the 4 values"),
        (change("time", AXIS["time"] + 86400), "phase000 of s.h5: its times, as MJD, run from 60001"),
        (change("time", AXIS["time"] - 100), "do not cover 60000.00"),
        (change("freq", AXIS["freq"] + 3e5), "do not cover 140 in"),
        (change("dir", ["north", *AXIS["dir"][1:]]), "no RA and Dec, in radians, for its direction north"),
        ({"j": replace(JONES, weights=JONES.values)}, "full Jones"),
        (GAINS | {"tec000": replace(GAINS["phase000"], title="tec")}, "tec000 of s.h5: it holds tec"),
        (
            GAINS | {"phase001": GAINS["phase000"]},
            "has the tables amplitude000,phase000,phase001; name those",
        ),
        ({}, "no table of solutions"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_solutions_that_are_refused(image, gains, words):
    write_h5parm("s.h5", gains)
    assert words in image(status=1)


@pytest.mark.parametrize(
    "options,words,status",
    [
        ("--solutions none.h5", "cannot open the solutions none.h5", 1),
        ("--solutions f.reg", "f.reg is not a whole HDF5 file", 1),
        ("--solutions s.h5:phase001", "no such table; there is amplitude000,phase000", 1),
        ("--solutions s.h5,s.h5", "2 files of solutions for 1 inputs", 2),
        ("--facets none.reg", "cannot open the region file none.reg", 1),
        ("--select-facets P1,Q", "no facet with the text 'Q'", 1),
        ("--pol I,V", "but not to V", 2),
        ("--pol I,XX --diagonal-visibilities", "Stokes I by itself", 2),
    ],
)
def test_options_that_are_refused(image, options, words, status):
    assert words in image(*options.split(), status=status)


def test_directions_that_cannot_be_right(image):
    write_h5parm("s.h5", GAINS, directions=DIRECTIONS[[0, *range(9)]])
    assert "[P0] and [P1] are at the same place" in image(status=1)
    write_h5parm("s.h5", GAINS, directions=DIRECTIONS * [1, -1])
    assert "degrees from a facet" in image(status=1)


def test_midway_between_two_solutions_the_earlier_counts(image):
    gains = change("time", SEEN.times[0] + 80.0 * np.arange(4))
    gains["phase000"].axes["freq"] = 140e6 + 4e5 * np.arange(3)
    write_h5parm("s.h5", gains)
    assert direct.relative_error(image(), facetfiles.image(SEEN, gains)[1]) < 1e-4


def test_unused_antennas_may_share_a_name(image):
    gains = solve(track(antennas=6, steps=6, channels=3))
    for table in gains.values():
        table.axes["ant"][4:] = "", ""
    write_h5parm("s.h5", gains)
    assert direct.relative_error(image(), facetfiles.image(SEEN, gains)[1]) < 1e-4


def test_other_inputs_and_models_are_refused(image, skyfold, ms):
    assert "need a Measurement Set" in image(path=write_uvfits("b.uvfits", SEEN), status=1)
    assert "need a region file" in complaint(skyfold("image", ms, "--solutions", "s.h5", status=2))
    Path("l.txt").write_text("Format = Name, Type, Ra, Dec, I\na, POINT, 03:49:11, -28.38.52, 1\n")
    assert "is a source list" in image("--subtract", "l.txt", status=2)


def test_an_antenna_without_solutions_on_one_of_the_ranks(image):
    """It matters only where it has samples."""
    seen = replace(SEEN, flags=SEEN.flags | (SEEN.antennas == 3).any(axis=1)[:, None, None])
    write_h5parm("s.h5", change("ant", ["A0", "A1", "A2", "B3"]))
    seen.flags[-2] = False
    assert "lack the antenna 'A3'" in image(path=write_ms("b.ms", seen), ranks=2, status=1)
    seen.flags[-2] = True
    assert direct.relative_error(image(path=write_ms("c.ms", seen)), facetfiles.image(seen, GAINS)[1]) < 1e-4


def test_a_model_may_have_holes_where_it_has_no_flux(image, skyfold):
    write_ms("b.ms", SEEN)
    Path("f.reg").write_text(region_text(OUTLINES[3:4]))
    model = sparse_model(SHAPE, sources=80)
    line = ["predict", "b.ms", "--model", "m.fits", "--facets", "f.reg", "--solutions", "s.h5"]
    write_model("m.fits", model, SCALE)
    assert "the model has flux outside them all" in complaint(skyfold(*line, status=1))
    with edit("b.ms") as table:
        assert "MODEL_DATA" not in table.colnames()
    for facets in [[3], [99]]:
        write_model("m.fits", model * np.isin(facetfiles.FACET, facets), SCALE)
        skyfold(*line)
        with edit("b.ms") as table:
            expected = facetfiles.predict(SEEN, GAINS, model, facets=[3]) * (facets == [3])
            assert table.getcol("MODEL_DATA")[..., 0] == pytest.approx(expected, abs=1e-3)


def test_wscleans_check_of_the_directions(image, skyfold, ms):
    Path("f.reg").write_text(region_text([np.array([[-5, -5], [140, -5], [140, 140], [-5, 140]])]))
    files = "-facet-regions f.reg -apply-facet-solutions s.h5 phase000"
    line = f"wsclean -size 128 128 -scale 0.02 {files} {ms}".split()
    assert "s.h5 has 10 directions, but f.reg has 1 facets" in complaint(skyfold(*line, status=1))
    skyfold(*line, "-no-solution-directions-check", "-feather-size", 0)
    assert "-feather-size above 0 with facets" in complaint(skyfold(*line, "-feather-size", 5, status=2))
