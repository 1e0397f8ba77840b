"""Imager, read() and imaging_weights() against the command and the direct sum."""

from dataclasses import replace

import facetfiles
import numpy as np
import package
import pytest
import skies
from astropy.coordinates import Angle, SkyCoord
from astropy.io import fits
from imagetools import angle, report
from package import error
from visfiles import SCALE, edit, observe, write_ms, write_uvfits

library = package.load()
FIELD = {"size": skies.SIDE, "scale": angle(skies.SCALE)}
SOURCES = [skies.Source(40, 50, 5, index=-1, stokes=(1, 0, 0, 0.2)), *skies.POINTS[1:]]
PARTS = {"pol": "I,V", "channels_out": 2, "weight": "briggs:0"}


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    path = tmp_path_factory.mktemp("sky") / "sky.uvfits"
    seen = skies.see(SOURCES, frequencies=np.linspace(140e6, 160e6, 4), steps=6)
    write_uvfits(
        path, replace(seen, correlations=["XX", "YY", "XY", "YX"], data=seen.data[..., [0, 3, 1, 2]])
    )
    return path


@pytest.fixture
def command(skyfold, sky, tmp_path):
    """Runs `skyfold image` with an imager's keywords, and leaves c-*.fits."""

    def run(*more, **options):
        words = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in (FIELD | options).items()
        ]
        skyfold("image", sky, "--name", tmp_path / "c", "--report", tmp_path / "c.json", *words, *more)
        return report(tmp_path / "c.json")

    return run


def planes(folder, product, pols=("-I", "-V")):
    """Of two output channels, as [channel, pol, y, x]."""
    return np.array(
        [[fits.getdata(folder / f"c-000{c}{p}-{product}.fits")[0, 0] for p in pols] for c in "01"]
    )


def assert_same_file(ours, theirs):
    """But for how and when they were made."""
    own, other = (dict(fits.getheader(path), HISTORY=None, DATE=None) for path in (ours, theirs))
    assert own == pytest.approx(other, rel=1e-5)
    assert error(fits.getdata(ours), fits.getdata(theirs)) < 1e-5


def test_dirty_images_psfs_and_headers_are_those_of_the_command(command, sky, tmp_path):
    command(**PARTS, psf=True)
    with library.Imager(
        sky, skies.SIDE, FIELD["scale"], pol=["V", "I"], channels_out=2, weight=("briggs", 0)
    ) as im:
        assert (im.pols, im.shape) == (("I", "V"), (2, 2, 128, 128))
        dirty = im.dirty()
        assert error(dirty, planes(tmp_path, "dirty")) < 1e-6
        assert error(im.psf()[:, :1], planes(tmp_path, "psf", [""])) < 1e-6
        mfs = fits.getheader(tmp_path / "c-MFS-psf.fits")
        assert im.beam == pytest.approx([mfs["BMAJ"], mfs["BMIN"], mfs["BPA"]], rel=1e-4)
        im.write(tmp_path / "one.fits", dirty[1, 1], channel=1, pol="v")
    assert_same_file(tmp_path / "one.fits", tmp_path / "c-0001-V-dirty.fits")


@pytest.mark.parametrize("options", [{}, {"multiscale": True, "precision": "double", "niter": 200}])
def test_five_lines_give_the_cleaned_image_of_the_command(command, sky, tmp_path, options):
    reported = command(**options, clean=True)["clean"]
    with library.Imager(sky, **FIELD, **options) as imager:
        cleaned = imager.clean()
        imager.write(tmp_path / "ours.fits", cleaned)
    assert_same_file(tmp_path / "ours.fits", tmp_path / "c-image.fits")
    assert (cleaned.components, cleaned.major_cycles) == (reported["components"], reported["major_cycles"])
    assert len(list(tmp_path.glob("[!c]*"))) == 1


def test_a_residual_is_the_one_that_cleaning_leaves(command, sky, tmp_path, launch):
    command(**PARTS, join_channels=True, niter=300)
    with library.Imager(sky, **FIELD, **PARTS) as imager:
        cleaned = imager.clean(join_channels=True, niter=300, name=tmp_path / "ours")
        for product in "image", "model", "residual":
            assert error(getattr(cleaned, product), planes(tmp_path, product)) < 1e-5
        assert error(imager.residual(cleaned.model), cleaned.residual) < 2e-3  # epsilon of the dirty image
        assert_same_file(tmp_path / "ours-MFS-V-image.fits", tmp_path / "c-MFS-V-image.fits")
        imager.write(tmp_path / "mfs.fits", cleaned.mfs_image[0], pol="I")
        assert_same_file(tmp_path / "mfs.fits", tmp_path / "c-MFS-I-image.fits")
        imager.write(tmp_path / "cube.fits", cleaned)
        second = imager.header(channel=1, pol="V")
    assert "0 warning(s) and 0 error(s)" in launch("fitsverify", tmp_path / "cube.fits").stdout
    with fits.open(tmp_path / "cube.fits") as (cube, beams):
        assert np.array_equal(cube.data[1, 0], cleaned.image[0, 1])
        for axis in "34":
            assert cube.header["CRVAL" + axis] + cube.header["CDELT" + axis] == second["CRVAL" + axis]
        assert beams.data["BMAJ"][1] == pytest.approx(3600 * second["BMAJ"])


def test_options_may_be_python_and_astropy_objects(command, sky, tmp_path, monkeypatch):
    command("--shift", "57.4deg", "-28.6deg", channels="1:", spws=0)
    monkeypatch.chdir(sky.parent)
    objects = {"scale": Angle(1.2, "arcmin"), "channels": slice(1, None), "spws": slice(0, 1), "cube": 0}
    with library.Imager(
        sky.name, np.int64(128), shift=SkyCoord(57.4, -28.6, unit="deg"), **objects
    ) as imager:
        monkeypatch.chdir(tmp_path)
        imager.clean(niter=1e1)
        assert error(imager.dirty(), fits.getdata("c-dirty.fits")) < 1e-6


def test_cross_hands_are_named_and_written_as_what_they_are(sky, tmp_path):
    (band,) = library.read(sky, pol="YX,XX")
    assert band.pols == ("XX", "XY", "XYi")
    write_uvfits(tmp_path / "a.uvfits", observe(correlations="RR LL RL LR"))
    with library.Imager(tmp_path / "a.uvfits", 32, angle(SCALE), pol="RR,LL,RL,LR") as imager:
        imager.write(tmp_path / "a.fits", dirty := imager.dirty())
        order = [imager.pols.index(pol) for pol in ("RR", "LL", "RL", "LR")]
    assert np.array_equal(fits.getdata(tmp_path / "a.fits")[:, 0], dirty[0, order])
    assert [fits.getval(tmp_path / "a.fits", key) for key in ("CRVAL4", "CDELT4")] == [-1, -1]


def test_intervals_add_an_axis(command, sky, tmp_path):
    command(intervals_out=3)
    with library.Imager(sky, **FIELD, intervals_out=3) as imager:
        dirty = imager.dirty()
        assert error(imager.residual(np.zeros_like(dirty)), dirty) < 1e-6
        with pytest.raises(ValueError, match="name the one to write"):
            imager.write(tmp_path / "a.fits", dirty[2])
        imager.write(tmp_path / "a.fits.gz", dirty, interval=2)
    assert (tmp_path / "a.fits.gz").read_bytes()[:2] == b"\x1f\x8b"
    assert fits.getval(tmp_path / "a.fits.gz", "DATE-OBS") == fits.getval(
        tmp_path / "c-t0002-dirty.fits", "DATE-OBS"
    )
    assert np.array_equal(fits.getdata(tmp_path / "a.fits.gz"), dirty[2])
    assert dirty.shape == (3, 1, 1, 128, 128)
    assert error(dirty[2], fits.getdata(tmp_path / "c-t0002-dirty.fits")) < 1e-6


def test_predict_writes_the_column_that_it_is_given(skyfold, tmp_path):
    seen = skies.see(skies.POINTS[:1], noise=0, steps=2)
    write_ms(tmp_path / "a.ms", seen)
    if skyfold("info", tmp_path / "a.ms", status=None).returncode:
        pytest.skip("built without casacore")
    model = np.zeros((128, 128))
    model[50, 40] = 5
    with library.Imager(tmp_path / "a.ms", **FIELD, data_column="DATA") as imager:
        imager.predict(model, column="SKY")
        assert np.abs(imager.residual(model)).max() < 5e-4
    with edit(tmp_path / "a.ms") as table:
        assert error(table.getcol("SKY"), seen.data) < 1e-4
        assert "MODEL_DATA" not in table.colnames()


def test_a_signal_stops_cleaning_and_the_imager_works_on(sky, tmp_path):
    with library.Imager(sky, **FIELD) as imager:
        dirty = imager.dirty()
        with package.interrupted_after(0.2):
            imager.clean(niter=10**9, gain=1e-4, auto_threshold=0.01, name=tmp_path / "a")
        assert error(imager.dirty(), dirty) < 1e-6
    assert {path.name for path in tmp_path.iterdir()} <= {"a-dirty.fits", "a-psf.fits"}


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"inputs": "missing.ms"}, FileNotFoundError, "missing.ms"),
        ({"wieght": "uniform"}, TypeError, "did you mean 'weight'"),
        ({"weight": "heavy"}, ValueError, "heavy"),
        ({"scale": 2}, ValueError, "unit"),
        ({"channels": slice(0, 4, 2)}, ValueError, "no step"),
        ({"channels": [1, 3]}, TypeError, "must be a slice"),
        ({"auto_mask": False}, TypeError, "auto_mask cannot be of the type bool; it takes SIGMA"),
        ({"mask": np.ones((128, 128))}, TypeError, "it takes FILE"),
        ({"channels_out": 9}, ValueError, "channels"),
        ({"size": 8192, "memory": "1M"}, MemoryError, "needs about"),
    ],
)
def test_a_wrong_option_is_named(sky, options, kind, message):
    with pytest.raises(kind, match=message):
        library.Imager(**{"inputs": sky} | FIELD | options).dirty()


def test_a_wrong_call_is_named_and_harms_nothing(sky, tmp_path):
    with library.Imager(sky, **FIELD, **PARTS) as imager:
        dirty = imager.dirty()
        for call, kind, message in [
            (lambda: imager.residual(dirty[0]), ValueError, r"it must be \(2, 2, 128, 128\)"),
            (lambda: imager.residual(dirty * np.nan), ValueError, "not finite"),
            (lambda: imager.clean(size=64), TypeError, "size"),
            (lambda: imager.clean(save_model=True), ValueError, "give it a name="),
            (lambda: imager.clean(join_channels=True, mask="nowhere"), ValueError, "nowhere"),
            (lambda: imager.header(pol="Q"), ValueError, "the imager has I, V"),
            (lambda: imager.write(tmp_path / "a.fits", dirty[0, 0]), ValueError, "name its channel or pol"),
            (lambda: imager.write(tmp_path / "no" / "a.fits", dirty), OSError, "no/a.fits"),
            (lambda: imager.predict(dirty), (ValueError, OSError), "Measurement Set"),
        ]:
            with pytest.raises(kind, match=message):
                call()
        assert error(imager.dirty(), dirty) < 1e-6
    with pytest.raises(ValueError, match="closed"):
        imager.dirty()


def test_read_gives_the_samples_of_each_band(skyfold, tmp_path):
    windows = [observe(), observe(frequencies=(170e6, 175e6), seed=2)]
    write_ms(tmp_path / "a.ms", *windows)
    if skyfold("info", tmp_path / "a.ms", status=None).returncode:
        pytest.skip("built without casacore")
    bands = library.read(tmp_path / "a.ms", pol="I,V")
    assert [(band.spw, band.pols) for band in bands] == [(0, ("I", "V")), (1, ("I", "V"))]
    with edit(tmp_path / "a.ms") as table:
        for band, window in zip(bands, windows, strict=True):
            assert np.array_equal(band.uvw, table.getcol("UVW")[band.rows])
            assert np.array_equal(band.freq, window.frequencies)
            for pol, vis, wgt, mask in zip(band.pols, band.vis, band.wgt, band.mask, strict=True):
                truth = window.samples(pol)
                assert error(vis[mask == 1], truth.values[truth.weights > 0]) < 1e-6
                assert error(wgt[mask == 1], truth.weights[truth.weights > 0]) < 1e-6
    (band,) = library.read(tmp_path / "a.ms", spws=0, channels=range(1, 3), precision="double")
    assert (band.vis.ndim, band.vis.dtype, list(band.freq)) == (2, np.complex128, [150e6, 160e6])


@pytest.mark.parametrize("options", [{"weight": "uniform"}, {"weight": "briggs:-0.5", "taper": "0.3deg"}])
def test_read_weights_and_vis2dirty_give_the_image_of_an_imager(tmp_path, options):
    paths = [tmp_path / "a.uvfits", tmp_path / "b.uvfits"]
    for seed, path in enumerate(paths):
        write_uvfits(path, observe(antennas=12, seed=seed))
    grid = {"npix_x": 24, "npix_y": 32, "pixsize_x": SCALE, "pixsize_y": SCALE}
    bands = library.read(paths)
    weights = library.imaging_weights(bands, **grid, **options)
    image = sum(
        library.vis2dirty(**dict(band, wgt=wgt), **grid, epsilon=1e-5, flip_v=True, divide_by_n=False)
        for band, wgt in zip(bands, weights, strict=True)
    )
    with library.Imager(paths, (24, 32), angle(SCALE), **options, epsilon=1e-5) as imager:
        assert error(image.T / np.sum(weights), imager.dirty()[0, 0]) < 2e-5


def test_uniform_weights_share_out_each_cell():
    """Two samples and the mirror of a third lie in one cell, one lies alone, and one is beyond the grid."""
    uvw = [[30, 20, 0], [31, 21, 0], [-30, -20, 5], [-50, 40, 0], [900, 0, 0], [30, 20, 0]]
    wgt, mask = np.c_[[1.0, 2, 5, 3, 1, 9]], np.c_[[1, 1, 1, 1, 1, 0]]
    grid = {"npix_x": 20, "npix_y": 10, "pixsize_x": 0.005, "pixsize_y": 0.01}
    found = library.imaging_weights(uvw=uvw, freq=[299792458], wgt=wgt, mask=mask, **grid)
    assert found[:, 0] == pytest.approx([1 / 8, 2 / 8, 5 / 8, 1, 0, 0])
    assert wgt[0] == 1


def test_an_imager_in_facets_takes_and_cleans_to_true_flux(tmp_path):
    seen, model = skies.see([], noise=0, steps=8), np.zeros(facetfiles.SHAPE, np.float32)
    model[50, 12], gains = 2, facetfiles.solve(seen, hands=1)
    seen.data[..., [0, 3]] = facetfiles.predict(seen, gains, model)[..., None]
    (tmp_path / "f.reg").write_text(facetfiles.region_text())
    files = {"facets": tmp_path / "f.reg", "solutions": facetfiles.write_h5parm(tmp_path / "s.h5", gains)}
    with library.Imager(write_ms(tmp_path / "a.ms", seen), **FIELD, **files, weight="natural") as imager:
        dirty = imager.dirty()
        assert error(dirty.squeeze()[::7, ::7], facetfiles.image(seen, gains)[0]) < 1e-4
        assert np.abs(imager.residual(model.reshape(dirty.shape))).max() < 1e-4
        assert imager.psf().max() == pytest.approx(1, rel=1e-4)
        assert imager.clean(threshold=1e-3).model.sum() == pytest.approx(2, rel=0.01)
