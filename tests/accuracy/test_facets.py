"""Facets and their gains, against direct sums, WSClean and known skies."""

import shutil
from dataclasses import replace
from pathlib import Path

import direct
import facetfiles
import numpy as np
import pytest
import skies
from astropy.io import fits
from casacore import tables
from facetfiles import FACET, SHAPE, solve, track, write_h5parm
from imagetools import least_memory, pixels, report, sparse_model, write_model
from scipy import ndimage
from skies import FIELD, SCALE
from visfiles import write_ms

SEEN = track()
GAINS = solve(SEEN)
MODEL = sparse_model(SHAPE, sources=40)
FILES = ["--facets", "f.reg", "--solutions", "s.h5"]
IMAGE = ["image", "a.ms", *FIELD, *FILES, "--weight", "natural", "--name", "a", "--report", "a.json"]
PREDICT = ["predict", "a.ms", "--model", "m.fits", *FILES, "--report", "a.json"]
GEOMETRY = "-size 128 128 -scale 0.02"
WSCLEAN = f"{GEOMETRY} -facet-regions f.reg -apply-facet-solutions s.h5 amplitude000,phase000"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.reg").write_text(facetfiles.region_text())
    write_model("m.fits", MODEL, SCALE)


def prepare(seen=SEEN, gains=GAINS, **more):
    write_ms("a.ms", seen, **more)
    write_h5parm("s.h5", gains)


def column(name="MODEL_DATA"):
    with tables.table("a.ms", ack=False) as ms:
        return ms.getcol(name)


def assert_images(expected, epsilon=1e-4, stem="a"):
    for name, truth in zip(["dirty", "dirty-pb"], expected, strict=True):
        assert direct.relative_error(pixels(f"{stem}-{name}.fits")[::7, ::7], truth) < epsilon


@pytest.mark.parametrize("epsilon", [1e-2, 1e-4, 1e-6, 1e-9])
def test_images_and_predictions_are_within_epsilon(skyfold, epsilon):
    prepare()
    skyfold(*IMAGE, "--epsilon", epsilon)
    assert_images(facetfiles.image(SEEN, GAINS), epsilon)
    said = report("a.json")
    assert said["facets"] == 10
    assert said["grid"]["samples"] < 10 * said["visibilities"]["gridded"] / 3
    skyfold(*PREDICT, "--epsilon", epsilon)
    found = column()  # which is in single precision
    assert direct.relative_error(found[..., 0], facetfiles.predict(SEEN, GAINS, MODEL)) < max(epsilon, 1e-7)
    assert (found[..., 0] == found[..., 3]).all()


def disturb(kind):
    """Observations in which few rows, or only some, can stand for their neighbours in time."""
    random, seen = np.random.default_rng(2), track(steps=80, channels=70 if kind == "wide" else 3)
    step = (seen.times - seen.times[0]) / 40
    if kind == "jitter":
        return replace(seen, uvw=seen.uvw + random.normal(0, 0.02, seen.uvw.shape))
    if kind == "scans":
        return track(steps=200, channels=3).rows(np.arange(200 * 21) // 21 % 70 < 27)
    if kind == "missing":
        return seen.rows(random.random(len(step)) < 0.9)
    if kind == "twice":
        return seen.rows(np.sort(np.r_[: len(step), 0 : len(step) : 9]))
    if kind == "flagged":
        seen.flags[step % 29 == 5], seen.uvw[step % 29 == 5] = True, 0
    return track(steps=80, channels=3, seconds=900.0) if kind == "coarse" else seen


@pytest.mark.parametrize("kind", ["jitter", "scans", "missing", "twice", "flagged", "coarse", "wide"])
def test_every_sample_of_a_source_in_a_facets_corner_on_uneven_tracks(skyfold, kind):
    seen = disturb(kind)
    gains = solve(seen, times=(3, 80))
    order = np.random.default_rng(1).permutation(len(seen.times))
    prepare(seen, gains, order=order)
    skyfold(*IMAGE)
    assert_images(facetfiles.image(seen, gains))
    model = np.zeros(SHAPE, np.float32)
    model[0, 0], model[50, 12] = 1, 1e-9  # the second widens the facet's box
    write_model("m.fits", model, SCALE)
    skyfold(*PREDICT)
    expected = facetfiles.predict(seen, gains, model)[order]
    assert np.abs(column()[..., 0] / expected - 1).max() < 1e-4


@pytest.mark.parametrize("correlations", ["XX XY YX YY", "RR LL"])
def test_diagonal_visibilities_give_each_hand_its_gain(skyfold, correlations):
    seen = track(correlations=correlations)
    prepare(seen)
    skyfold(*IMAGE, "--diagonal-visibilities")
    assert_images(facetfiles.image(seen, GAINS, diagonal=True))
    skyfold(*PREDICT, "--diagonal-visibilities")
    for place, hands in {0: (1, 0), -1: (0, 1)}.items():
        assert (
            direct.relative_error(column()[..., place], facetfiles.predict(seen, GAINS, MODEL, hands)) < 1e-4
        )
    skyfold(*IMAGE, "--diagonal-visibilities", "--data-column", "MODEL_DATA", "--subtract", "m.fits")
    assert np.abs(pixels("a-dirty.fits")).max() < 1e-4 * MODEL.max()


def test_each_part_and_hand_has_its_own_gains(skyfold):
    prepare()
    skyfold(*IMAGE, "--pol", "XX,YY", "--channels-out", 2, "--intervals-out", 2)
    late = SEEN.rows(SEEN.times >= np.median(SEEN.times))
    assert_images(facetfiles.image(late.channels(slice(2)), GAINS, "XX"), stem="a-t0001-0000-XX")
    assert_images(facetfiles.image(late.channels(slice(2, 5)), GAINS, "YY"), stem="a-t0001-0001-YY")
    parts = [f"a-t0000-000{k}-XX-dirty-pb.fits" for k in range(2)]
    mean = np.average(
        [*map(pixels, parts)], axis=0, weights=[fits.getval(part, "WSCIMGWG") for part in parts]
    )
    assert direct.relative_error(pixels("a-t0000-MFS-XX-dirty-pb.fits"), mean) < 1e-6


def test_a_flagged_solution_flags_its_samples_for_that_facet_alone(skyfold):
    gains = solve(SEEN)
    gains["phase000"].weights[5:9, :, 2, 3] = 0
    gains["phase000"].values[:, 1, 4, 6, 1] = np.nan
    gains["amplitude000"].weights[:, :, :, 8] = 0
    prepare(gains=gains)
    assert "flagged for 1 of the facets, such as P8" in skyfold(*IMAGE).stderr
    assert_images(facetfiles.image(SEEN, gains))
    skyfold(*PREDICT)
    assert direct.relative_error(column()[..., 0], facetfiles.predict(SEEN, gains, MODEL)) < 1e-4


def test_selected_facets_without_solutions(skyfold):
    write_ms("a.ms", SEEN)
    skyfold(*PREDICT[:6], "--select-facets", "{P1, P7}")
    assert direct.relative_error(column()[..., 0], facetfiles.predict(SEEN, {}, MODEL, facets=[1, 7])) < 1e-4
    skyfold("image", "a.ms", *FIELD, "--psf", "--name", "whole")
    skyfold("image", "a.ms", *FIELD, "--psf", "--name", "a", *FILES[:2], "--select-facets", "P2")
    assert direct.relative_error(pixels("a-dirty.fits"), pixels("whole-dirty.fits") * (FACET == 2)) < 1e-4
    assert direct.relative_error(pixels("a-psf.fits"), pixels("whole-psf.fits")) < 1e-4
    assert not list(Path().glob("*pb*"))


def test_a_mirrored_and_shifted_model(skyfold):
    prepare()
    step, model = np.degrees(SCALE), MODEL * (np.arange(128) >= 20)
    write_model("m.fits", model[::-1, :19:-1], SCALE, CDELT1=step, CDELT2=-step, CRPIX1=64, CRPIX2=64)
    skyfold(*PREDICT)
    assert direct.relative_error(column()[..., 0], facetfiles.predict(SEEN, GAINS, model)) < 1e-4


def test_inputs_have_a_file_of_solutions_each(skyfold):
    early, late = SEEN.rows(slice(1000)), SEEN.rows(slice(1000, None))
    write_ms("a.ms", early), write_ms("b.ms", late)
    other = solve(late, hands=1, seed=2)
    write_h5parm("s.h5", GAINS), write_h5parm("t.h5", other)
    skyfold("predict", "b.ms", "a.ms", "--model", "m.fits", *FILES[:3], "t.h5,s.h5")
    assert direct.relative_error(column()[..., 0], facetfiles.predict(early, GAINS, MODEL)) < 1e-4
    with tables.table("b.ms", ack=False) as ms:
        assert (
            direct.relative_error(ms.getcol("MODEL_DATA")[..., 0], facetfiles.predict(late, other, MODEL))
            < 1e-4
        )


def test_on_ranks(skyfold):
    prepare()
    skyfold(*IMAGE, ranks=3)
    assert_images(facetfiles.image(SEEN, GAINS))
    skyfold(*PREDICT, ranks=3)
    assert direct.relative_error(column()[..., 0], facetfiles.predict(SEEN, GAINS, MODEL)) < 1e-4


def test_in_several_loads(skyfold):
    seen = track(steps=200, channels=128, correlations="XX YY")
    prepare(seen, solve(seen))
    options = [*IMAGE, "--threads", 1, "--psf", "--subtract", "m.fits", "--weight", "uniform"]
    skyfold(*options, "--name", "whole")
    skyfold(*options, "--memory", f"{least_memory(skyfold, *options)}M")
    assert report("a.json")["passes"] > 1
    for name in ["dirty", "dirty-pb", "psf"]:
        assert direct.relative_error(pixels(f"a-{name}.fits"), pixels(f"whole-{name}.fits")) < 1e-4


@pytest.mark.skipif(not shutil.which("wsclean"), reason="WSClean is not installed")
def test_images_are_wscleans_away_from_the_edges(skyfold, launch):
    seen = replace(SEEN, flags=SEEN.flags[..., :1].repeat(4, axis=-1))
    write_ms("a.ms", seen)
    write_h5parm("s.h5", solve(seen, times=(5, 5)), weight="f4")
    skyfold(*f"wsclean {WSCLEAN} -name ours a.ms".split())
    line = f"wsclean {WSCLEAN} -quiet -j 1 -use-wgridder -no-small-inversion -name theirs a.ms"
    launch(*line.split(), env={"OPENBLAS_NUM_THREADS": "1"})
    inside = ndimage.minimum_filter(FACET, 7) == ndimage.maximum_filter(FACET, 7)
    names = sorted(path.name[4:] for path in Path().glob("ours*"))
    assert names == ["-dirty.fits", "-image-pb.fits", "-image.fits"]
    for name in names:
        assert direct.relative_error(pixels(f"ours{name}")[inside], pixels(f"theirs{name}")[inside]) < 1e-3, (
            name
        )


def test_a_grid_of_psfs(skyfold):
    write_ms("a.ms", SEEN)
    skyfold(*f"wsclean {GEOMETRY} -make-psf -dd-psf-grid 2 3 -weight natural -name a a.ms".split())
    assert len(list(Path().glob("a-d*-psf.fits"))) == 6
    found, header = pixels("a-d0005-psf.fits"), fits.getheader("a-d0005-psf.fits")
    assert (header["CRPIX1"], header["CRPIX2"]) == pytest.approx((65 - 64, 65 - 85))
    lmn, samples = facetfiles.LMN[85:127, 64:], SEEN.samples()
    samples.values = np.exp(2j * np.pi * samples.uvw @ lmn[21, 32])
    assert direct.relative_error(found[::3, ::3], direct.image(samples, lmn[::3, ::3])) < 1e-4


SOURCES = [
    skies.Source(40, 45, 5),
    skies.Source(92, 88, 2),
    skies.Source(12, 100, 1),
    skies.Source(118, 25, 1),
]
CLEAN = ["--clean", "--auto-threshold", 1, "--auto-mask", 4, "--weight", "briggs:0"]


def corrupt_sky(hands, sources=SOURCES):
    """Writes the sky as it is, and as known gains leave it."""
    pure = skies.see(sources, noise=0.05, frequencies=np.linspace(140e6, 160e6, 4))
    gains, model = solve(pure, hands, times=(2, 8)), np.zeros(SHAPE)
    for source in sources:
        model[source.y, source.x] = source.flux
    seen = skies.see([], noise=0.05, frequencies=pure.frequencies)
    seen.data[..., 0] += facetfiles.predict(seen, gains, model, (1, 0))
    seen.data[..., 3] += facetfiles.predict(seen, gains, model, (0, 1))
    write_ms("pure.ms", pure)
    prepare(seen, gains)
    return seen


def assert_fluxes(path):
    assert [pixels(path)[source.y, source.x] for source in SOURCES] == pytest.approx(
        [source.flux for source in SOURCES], rel=0.02
    )


@pytest.mark.parametrize("hands,more", [(1, []), (2, []), (2, ["--diagonal-visibilities"])])
def test_cleaning_recovers_fluxes_and_noise(skyfold, hands, more):
    seen = corrupt_sky(hands)
    skyfold("image", "pure.ms", *FIELD, *CLEAN, "--name", "pure")
    skyfold(*IMAGE, *CLEAN, *more, "--save-model")
    assert_fluxes("a-image-pb.fits")
    assert pixels("a-residual.fits").std() == pytest.approx(pixels("pure-residual.fits").std(), rel=0.1)
    left = (seen.data - column())[..., [0, 3]]
    assert (left if more else left.mean(axis=-1) * np.sqrt(2)).real.std() == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize("more", [[], ["--local-rms"]])
def test_blank_facets_count_for_nothing_in_cleaning(skyfold, more):
    seen = corrupt_sky(1, SOURCES[:1])
    source, gains = SOURCES[0], solve(seen, 1, times=(2, 8))
    facet = FACET[source.y, source.x]
    gains["amplitude000"].weights[:, 0, :, facet] = 0  # the lower half of the band
    write_h5parm("s.h5", gains)
    joined = ["--channels-out", 4, "--join-channels", "--fit-spectral-pol", 2, "--source-list"]
    skyfold(*IMAGE, *CLEAN, *joined, *more, "--select-facets", f"P{facet}")
    assert report("a.json")["clean"]["stopped_by"] == "threshold"
    assert not pixels("a-0001-image-pb.fits").any() and not pixels("a-MFS-model.fits")[facet != FACET].any()
    listed = sum(float(line.split(",")[4]) for line in Path("a-sources-pb.txt").read_text().splitlines()[1:])
    found = [pixels(f"a-{part}-image-pb.fits")[source.y, source.x] for part in ["0002", "0003", "MFS"]]
    assert [listed, *found] == pytest.approx([source.flux] * 4, rel=0.02)


def test_a_pipelines_run_continued_with_its_source_lists(skyfold):
    corrupt_sky(1)
    line = f"wsclean {WSCLEAN} -name a -channels-out 2"
    cleaning = f"{line} -mgain 0.8 -join-channels -fit-spectral-pol 2 -save-source-list"
    skyfold(*f"{cleaning} -niter 20 a.ms".split())
    skyfold(*f"{cleaning} -niter 9999 -auto-threshold 1 -auto-mask 4 -continue a.ms".split())
    assert_fluxes("a-MFS-image-pb.fits")
    assert (pixels("a-0001-model-pb.fits") == pixels("a-0001-model-fpb.fits")).all()
    for edition in ["", "-pb", "-fpb"]:
        lines = Path(f"a-sources{edition}.txt").read_text().splitlines()[1:]
        flux = sum(float(line.split(",")[4]) for line in lines)
        assert flux == pytest.approx(pixels(f"a-MFS-model{edition}.fits").sum(), rel=0.01)
    saved = column()
    skyfold(*f"{line} -predict -model-column AGAIN a.ms".split())
    assert direct.relative_error(column("AGAIN"), saved) < 1e-4
