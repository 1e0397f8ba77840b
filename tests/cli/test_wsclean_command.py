"""WSClean's command line: its units, defaults, refusals and habits. Other tests check the imaging itself."""

import re
from pathlib import Path

import direct
import numpy as np
import pytest
from astropy.io import fits
from casacore import images, tables
from imagetools import complaint, geometry, pixels, report, write_model
from visfiles import SCALE, observe, write_ms

SHAPE = (64, 64)
GEOMETRY = "-size 64 64 -scale 0.1"
BRIGHT, FAINT, HOLE = (40, 22), (20, 45), (12, 14)  # row, column
SKY = np.zeros(SHAPE, np.float32)
SKY[BRIGHT], SKY[FAINT], SKY[HOLE] = 4, 1, -0.7

SEEN = observe(antennas=12, steps=6, frequencies=(140e6, 145e6, 150e6, 155e6))
TRUTH = direct.predict(
    SEEN.uvw[:, None, :] * SEEN.frequencies[:, None] / direct.LIGHT_SPEED,
    SKY[SKY != 0],
    direct.directions(SHAPE, SCALE)[SKY != 0],
)
SEEN.data[:] = 0.05 * SEEN.data + TRUTH[..., None] * [1, 0, 0, 1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ms("a.ms", SEEN)


@pytest.fixture
def wsclean(build, launch):
    return lambda line, **options: launch(build / "compat" / "wsclean", *line.split(), **options)


@pytest.fixture
def made(wsclean):
    """One of the images of a run with these options."""

    def run(options, kind="image"):
        wsclean(f"{GEOMETRY} -j 1 {options} a.ms")
        return pixels(f"wsclean-{kind}.fits")

    return run


def written():
    return {path.name for path in Path().iterdir()} - {"a.ms"}


def column(name):
    with tables.table("a.ms", ack=False) as ms:
        return ms.getcol(name) if name in ms.colnames() else None


def error_in(name):
    cross = np.not_equal(*SEEN.antennas.T)
    return direct.relative_error(column(name)[cross, :, 0], TRUTH[cross])


def agree(first, second):
    return np.allclose(first, second, rtol=0, atol=1e-4)


@pytest.mark.parametrize("line", ["", "-help", "--help"])
def test_help_lists_what_is_taken_and_not_what_is_refused(wsclean, line):
    listed = re.findall(r"^  (-\S+)", wsclean(line).stdout, re.MULTILINE)
    assert {"-niter", "-wgridder-accuracy", "-gridder", "-parallel-reordering", "-quiet"} <= set(listed)
    assert "-apply-primary-beam" not in listed and len(listed) == len(set(listed))


@pytest.mark.parametrize("line", ["-version", "--version"])
def test_the_second_line_has_the_version_and_our_name(wsclean, skyfold, line):
    text = wsclean(line).stdout
    assert text.split("\n")[1].split()[:3] == ["WSClean", "version", "3.7"]
    assert "Skyfold" in text.split("\n")[1] and text == skyfold("wsclean", line).stdout


def test_the_path_is_that_of_the_program(wsclean, skyfold, build):
    assert skyfold("wsclean", "--path").stdout == wsclean("--path").stdout == f"{build / 'compat'}\n"


def test_a_refusal_names_every_option_and_writes_nothing(wsclean):
    named = "-apply-primary-beam", "-iuwt", "-aterm-config", "-taper-edge", "-super-weight", "-novel"
    line = "-apply-primary-beam --iuwt -aterm-config f.cfg -taper-edge 2 -super-weight 2 -novel -0.5"
    result = wsclean(f"{GEOMETRY} -padding 1.2 {line} a.ms", status=2)
    assert re.findall(r"(?<= )-[\w.-]+", complaint(result)) == [*named, "-help"]
    assert not written()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{GEOMETRY} -niter 5 -multiscale -multiscale-shape tapered-quadratic a.ms", "-multiscale-shape"),
        (f"{GEOMETRY} -niter 5 -fits-mask a -casa-mask b a.ms", "-casa-mask with -fits-mask"),
        (f"{GEOMETRY} -make-psf -no-fit-beam a.ms", "-no-fit-beam without -beam-size"),
        (f"{GEOMETRY} -save-source-list a.ms", "-save-source-list without -niter"),
        (f"{GEOMETRY} -niter -3 a.ms", "-niter: '-3'"),
        (f"{GEOMETRY} -threshold 1MJy a.ms", "-threshold: '1MJy'"),
        (f"{GEOMETRY} -weight briggs a.ms", "-weight: 'a.ms'"),
        (f"{GEOMETRY} -channel-range 3 3 a.ms", "-channel-range: nothing"),
        (f"{GEOMETRY} -beam-shape 1 2", "-beam-shape needs 3 values"),
        (f"{GEOMETRY} -draw-model list a.ms", "needs -draw-frequencies"),
        (GEOMETRY, "needs a Measurement Set"),
        ("-size 64 64 a.ms", "-scale"),
    ],
)
def test_wrong_usage(wsclean, line, words):
    assert words in complaint(wsclean(line, status=2))
    assert not written()


def test_either_stream_shows_a_failure_in_wscleans_words(wsclean):
    result = wsclean(f"{GEOMETRY} -quiet missing.ms", status=1)
    assert "missing.ms" in complaint(result)
    assert result.stdout.count("exception occur") == result.stderr.count("exception occur") == 1


def test_accepted_options_change_nothing(wsclean, made):
    plain = made("")
    listed = wsclean("").stdout.split("Accepted, with no effect:")[1].split("\n\n")[0]
    tuning = re.sub("[A-Z]+", "2", listed) + " -dd-psf-grid 1 1 -super-weight 1.0 -taper-gaussian 0"
    unused = "-multiscale -multiscale-shape tapered-quadratic -fits-mask none -mgain 0.5 -no-fit-beam"
    unused += " -reuse-psf none"
    assert "-nwlayers 2" in tuning and np.array_equal(made(f"{tuning} {unused}"), plain)
    assert written() == {"wsclean-dirty.fits", "wsclean-image.fits"} and column("MODEL_DATA") is None


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("", "--rank-filter 3"),
        ("-weighting-rank-filter 0.5 -weight briggs -0.5", "--weight briggs:-0.5"),
        ("-weight natural -taper-gaussian 2400", "--weight natural --taper 40amin"),
        (
            "--weight natural -channelrange 1 3 -interval 2 5",
            "--weight natural --channels 1:3 --interval 2:5",
        ),
        ("-weight briggs 50 -pol xy,yx -pol q -spws 0", "--weight natural --pol Q"),
        (
            "-weight natural -minuv-l 20 -maxuv-l 150 -taper-inner-tukey 30 -taper-tukey 50",
            "--weight natural --min-uv 20 --max-uv 150 --inner-taper 30 --outer-taper 50",
        ),
        ("-weight natural -shift 03h50m00s -28.30.00", "--weight natural --shift 03h50m00s -28d30m00s"),
    ],
)
def test_an_image_is_that_of_our_own_options(made, skyfold, theirs, ours):
    skyfold("image", "a.ms", *geometry(SHAPE), *ours.split())
    assert agree(made(theirs), pixels("skyfold-dirty.fits"))


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ("-odd-timesteps", np.unique(SEEN.times, return_inverse=True)[1] % 2 == 1),
        ("-even-timesteps -field all", np.unique(SEEN.times, return_inverse=True)[1] % 2 == 0),
        ("-minuvw-m 100 -maxuvw-m 300", abs(np.linalg.norm(SEEN.uvw, axis=1) - 200) < 100),
    ],
)
def test_rows_are_selected(made, options, rows):
    truth = direct.image(SEEN.rows(rows).samples(), direct.directions(SHAPE, SCALE))
    assert direct.relative_error(made(f"-weight natural {options}"), truth) < 1e-4


def test_joined_channels_share_their_weights_unless_told_not_to(made):
    def first(options):
        return made(f"-channels-out 2 {options}", "0000-dirty")

    assert agree(first("-join-channels"), first("-mf-weighting"))
    assert agree(first("-join-channels -no-mf-weighting"), first(""))
    assert not agree(first("-join-channels"), first(""))


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ("-make-psf -no-dirty", "psf image"),
        ("-make-psf-only -niter 10", "psf"),
        ("-niter 10 -save-source-list", "psf dirty image model residual sources.txt"),
        ("-pol iv -no-dirty -intervals-out 2", "t0000-I-image t0000-V-image t0001-I-image t0001-V-image"),
        ("-dry-run", ""),
    ],
)
def test_files(wsclean, options, kinds):
    wsclean(f"{GEOMETRY} -name out {options} a.ms")
    assert written() == {f"out-{kind}{'' if '.' in kind else '.fits'}" for kind in kinds.split()}


def test_odd_sides_are_rounded_up(wsclean):
    assert "rounded up" in wsclean("-size 33 48 -scale 6amin a.ms").stderr
    assert pixels("wsclean-image.fits").shape == (48, 34)


def test_by_default_a_component_is_a_tenth_of_the_peak_and_the_input_stays(made):
    model = made("-niter 1", "model")
    assert model.sum() == model[BRIGHT] == pytest.approx(0.1 * pixels("wsclean-dirty.fits").max(), rel=1e-3)
    assert made("-niter 1 -gain 0.3", "model").sum() == pytest.approx(3 * model.sum(), rel=1e-3)
    assert agree(made("-niter 1 -mgain 2 -squared-channel-joining -deconvolution-channels 1", "model"), model)
    assert column("MODEL_DATA") is None


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ("", {BRIGHT, FAINT, HOLE}),
        ("-abs-threshold 1500mJy", {BRIGHT}),
        ("-no-negative", {BRIGHT, FAINT}),
        ("-no-negative -negative", {BRIGHT, FAINT, HOLE}),
        ("-clean-border 25", {BRIGHT, FAINT}),
        ("-fits-mask mask.fits", {BRIGHT, HOLE}),
        ("-casa-mask mask.casa", {BRIGHT, HOLE}),
        ("-horizon-mask 87.9", {BRIGHT, FAINT}),
    ],
)
def test_where_components_go(made, options, found):
    write_model("mask.fits", np.float32(np.indices(SHAPE)[1] < 32))
    images.image("mask.fits").saveas("mask.casa")
    model = made(f"-niter 300 -threshold 0.35 {options}", "model")
    assert {place for place in (BRIGHT, FAINT, HOLE) if model[place]} == found


def test_major_cycles_fill_the_model_column_unless_told_not_to(made):
    deep = "-niter 2000 -mgain 0.8 -auto-threshold 3"
    made(f"{deep} -no-update-model-required")
    assert column("MODEL_DATA") is None
    residual = made(f"{deep} -model-column SKY", "residual")
    assert error_in("SKY") < 0.02
    assert np.allclose(made("-subtract-model -model-column SKY"), residual, atol=1e-3)


def test_twelve_major_cycles_by_default(made):
    for options, cycles in ("", 12), ("-nmiter 2", 2):
        made(f"-niter 100000 -mgain 0.1 -no-update-model-required -report r.json {options}")
        assert report("r.json")["clean"]["major_cycles"] == cycles


def test_the_cycles_of_an_automatic_mask(made):
    def cycles(options):
        made(f"-niter 100000 -nmiter 0 -mgain 0.3 -auto-mask 8 -auto-threshold 1 -report r.json {options}")
        return report("r.json")["clean"]["major_cycles"]

    single = "-major-iteration-mode single"
    assert cycles("") < cycles(single) > cycles(f"{single} -auto-mask-nmiter 1")


def test_the_window_and_the_method_switch_local_rms_on(made):
    def model(options):
        return made(f"-niter 500 -auto-threshold 4 {options}", "model")

    assert not agree(model("-local-rms-window 3"), model(""))
    assert agree(model("-local-rms-window 3"), model("-local-rms -local-rms-window 3"))
    assert agree(model("-local-rms-method rms"), model("-local-rms"))
    assert agree(model("-local-rms-strength 0.5"), model(""))


def test_continuing(made):
    first, restored = made("-niter 5 -mgain 0.8", "model"), pixels("wsclean-image.fits")
    assert np.allclose(made("-continue -subtract-model"), restored, atol=1e-3)
    assert agree(pixels("wsclean-model.fits"), first)
    assert agree(made("-continue -niter 5 -mgain 0.8", "model"), made("-niter 10 -mgain 0.8", "model"))


@pytest.mark.parametrize(
    ("options", "beam"),
    [("-beam-size 900 -no-fit-beam", (0.25, 0.25, 0)), ("-beam-shape 720 30amin 70", (0.5, 0.2, -20))],
)
def test_a_given_beam_and_restoring_with_it(wsclean, made, options, beam):
    restored = made(f"-niter 50 {options}")
    assert [fits.getval("wsclean-image.fits", key) for key in ("BMAJ", "BMIN", "BPA")] == pytest.approx(beam)
    made("-niter 50")
    wsclean(f"{options} -restore wsclean-residual.fits wsclean-model.fits again.fits")
    assert agree(pixels("again.fits"), restored)


def test_a_source_list_is_drawn_and_restored(wsclean, made):
    restored = made("-niter 50 -save-source-list")
    wsclean("-restore-list wsclean-residual.fits wsclean-sources.txt again.fits")
    assert np.allclose(pixels("again.fits"), restored, atol=1e-2)
    draw = f"{GEOMETRY} -draw-model wsclean-sources.txt -draw-frequencies 147.5e6 2e7"
    for centre in "a.ms", "-draw-centre 1rad -0.5rad":
        wsclean(f"{draw} -name drawn {centre}")
        assert np.allclose(pixels("drawn-term-0.fits"), pixels("wsclean-model.fits"), atol=1e-2)


def test_predicting_ignores_the_options_of_imaging(wsclean):
    write_model("sky-model.fits", SKY)
    wsclean("-predict -name sky -niter 10 -minuv-l 100 -weight briggs 0 -subtract-model a.ms")
    assert error_in("MODEL_DATA") < 1e-4


@pytest.mark.parametrize("text", ["a log", "Format = Ra, Dec, I\n1rad, -0.5rad, 9"])
def test_a_file_with_the_prefix_for_its_name_is_not_the_model(wsclean, text):
    Path("sky").write_text(text)
    wsclean(f"{GEOMETRY} -name sky -niter 2000 -mgain 0.8 -auto-threshold 3 a.ms")
    wsclean("-predict -name sky -model-column AGAIN a.ms")
    assert error_in("MODEL_DATA") < 0.02 and error_in("AGAIN") < 0.02


def test_a_fine_accuracy_takes_double_precision(made):
    made("-wgridder-accuracy 1e-7 -report r.json")
    assert (report("r.json")["epsilon"], report("r.json")["precision"]) == (1e-7, "double")


@pytest.mark.parametrize(
    ("options", "warns"),
    [("-abs-mem 1e12 -j 100000", False), ("-mem 400", False), ("-absmem 0.01", True), ("-mem 1e-6", True)],
)
def test_limits_of_the_machine_are_hints(wsclean, made, options, warns):
    result = wsclean(f"{GEOMETRY} -name limited {options} a.ms")
    assert result.stderr.count("takes more") == warns
    assert np.allclose(pixels("limited-image.fits"), made(""), atol=1e-3)


def test_what_is_printed(wsclean):
    quiet = wsclean(f"{GEOMETRY} -niter 5 -quiet a.ms")
    assert quiet.stdout + quiet.stderr == ""
    for status, name in (0, "a.ms"), (1, "missing.ms"):
        result = wsclean(f"-size 63 63 -scale 0.1 -niter 5 -log-time -v -reorder {name}", status=status)
        assert "no effect: -reorder" in result.stdout
        for line in (result.stdout + result.stderr).splitlines():
            assert re.match(r"\d{4}-\w{3}-\d\d \d\d:\d\d:\d\d\.\d{6} ", line)


def test_on_two_ranks(wsclean, made):
    options = "-niter 100 -mgain 0.8 -threshold 0.3"
    result = wsclean(f"{GEOMETRY} {options} -name shared -abs-mem 0.01 a.ms", ranks=2)
    assert "2 ranks" in result.stdout and result.stderr.count("takes more") == 1
    assert np.allclose(pixels("shared-image.fits"), made(options), atol=1e-3)
    assert wsclean("-iuwt a.ms", ranks=2, status=2).stderr.count("exception occur") == 1
