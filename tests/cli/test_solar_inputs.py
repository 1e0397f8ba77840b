"""What `skyfold solar` reads, what it writes, and what it does with bad frames."""

import gzip
import json
import os
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from bursts import NYQUIST, drifting, granulation, jittered, reconstructor, rms_error, scene, ser_bytes
from matplotlib.image import imread
from scipy import ndimage

TRUTH = scene((72, 90))
FRAMES = jittered(TRUTH).round()
SPECKLE = ["--method", "speckle", *NYQUIST]


@pytest.fixture
def solar(skyfold, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return reconstructor(skyfold, tmp_path)


def assert_sound(image, truth=TRUTH, tolerance=8):
    """The frames' mean is off by 20, and their noise is 5."""
    assert np.isfinite(image).all()
    assert np.sqrt(np.mean((image - truth)[4:-4, 4:-4] ** 2)) < tolerance


def write_raw(path, cards, pixels):
    start = [
        "SIMPLE  =                    T",
        "BITPIX  =                  -32",
        "NAXIS   =                    3",
    ]
    start += [f"NAXIS{axis + 1}  = {side:20}" for axis, side in enumerate(pixels.shape[::-1])]
    header = "".join(card.ljust(80) for card in [*start, *cards, "END"]).encode("latin-1")
    data = pixels.astype(">f4").tobytes()
    path.write_bytes(header + b" " * (-len(header) % 2880) + data + bytes(-len(data) % 2880))


def test_every_form_of_the_same_frames_gives_the_same_image(solar, tmp_path):
    expected = solar(FRAMES).image
    assert_sound(expected, tolerance=3)
    words = FRAMES.astype("u2")
    fits.writeto("bzero[1].fits", words)
    fits.writeto("double.fits", FRAMES.astype("f8").reshape(2, 3, 72, 90))
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(), fits.ImageHDU(FRAMES)]).writeto("extension.fits")
    fits.CompImageHDU(words).writeto("rice.fits")
    (tmp_path / "zipped").write_bytes(gzip.compress((tmp_path / "bzero[1].fits").read_bytes()))
    for number, frame in enumerate(words):
        fits.writeto(f"{number}.fits", frame)
    fits.HDUList([fits.PrimaryHDU(words[0]), *map(fits.ImageHDU, words[1:])]).writeto("each.fits")
    pairs = [(fits.ImageHDU(frame, name="SCI"), fits.ImageHDU(0 * frame, name="DQ")) for frame in words]
    fits.HDUList([fits.PrimaryHDU(), *sum(pairs, ())]).writeto("masked.fits")
    fits.writeto("padded.fits", words[3:5, :, :])
    (tmp_path / "unpadded.fits").write_bytes((tmp_path / "0.fits").read_bytes()[: 2880 + words[0].nbytes])
    (tmp_path / "indi").write_bytes(b"INDI-RECORDER\0" + ser_bytes(words)[14:])
    forms = [
        "each.fits",
        "masked.fits",
        ["unpadded.fits", "1.fits", "2.fits", "padded.fits", "5.fits"],
        "indi",
        "bzero[1].fits",
        "double.fits",
        "extension.fits",
        "rice.fits",
        "zipped",
        [f"{n}.fits" for n in range(6)],
    ]
    for name, order, flag in [
        ("usual", "<", 0),
        ("specified", "<", 1),
        ("big", ">", 1),
        ("big-specified", ">", 0),
    ]:
        (tmp_path / f"{name}.ser").write_bytes(ser_bytes(words.astype(order + "u2"), flag))
        forms.append(f"{name}.ser")
    for form in forms:
        assert np.array_equal(solar(form, "--threads", 3).image, expected), form
        subprocess.run(["fitsverify", "-q", "out.fits"], check=True)


def test_an_interrupted_recording_gives_its_whole_frames(solar, tmp_path):
    words = FRAMES.astype("<u2")
    expected, video = solar(words[:5]).image, ser_bytes(words)[:-99]
    fits.writeto("cube.fits", words)
    fits.HDUList([fits.PrimaryHDU(), *map(fits.ImageHDU, words)]).writeto("each.fits")
    files = [f"{number}.fits" for number in range(6)]
    for name, frame in zip(files, words, strict=True):
        fits.writeto(name, frame)
    for name in ["cube.fits", "each.fits", files[5]]:
        os.truncate(name, os.path.getsize(name) - 4000)
    for count in [0, 2, 6]:
        (tmp_path / f"{count}.ser").write_bytes(video[:38] + count.to_bytes(4, "little") + video[42:])
    cube = (tmp_path / "cube.fits").read_bytes()
    for count in [0, 2]:
        (tmp_path / f"stale{count}").write_bytes(cube[:410] + b"%20d" % count + cube[430:])
    for form in ["0.ser", "2.ser", "6.ser", "stale0", "stale2", "cube.fits", "each.fits", files]:
        result = solar(form)
        assert np.array_equal(result.image, expected) and "truncated" in result.stderr, form


def test_colour_in_any_form_becomes_grey(solar, tmp_path):
    filters = np.array([1.5, 1.0, 0.5])
    coloured = (FRAMES[..., None] * filters).round().astype("<u2")
    mosaic = (FRAMES * np.tile(filters[[[0, 1], [1, 2]]], (36, 45))).round().astype("<u2")
    for name, frames, code in [
        ("rgb", coloured, 100),
        ("bgr", coloured[..., ::-1], 101),
        ("bayer", mosaic, 8),
        ("bayer-unsaid", mosaic, 0),
    ]:
        (tmp_path / f"{name}.ser").write_bytes(ser_bytes(frames, colour=code))
    fits.writeto("bayer.fits", mosaic, fits.Header({"BAYERPAT": "RGGB"}))
    fits.writeto("planes.fits", np.moveaxis(coloured, 3, 1))
    fits.writeto("bayer-unsaid.fits", mosaic)
    fits.writeto("cubes.fits", np.moveaxis(coloured, 3, 0))
    fits.writeto("pixels.fits", coloured)
    files = [f"{number}.fits" for number in range(6)]
    for name, frame in zip(files, coloured, strict=True):
        fits.writeto(name, np.moveaxis(frame, 2, 0))
    blended = ndimage.convolve(TRUTH, np.outer([1, 2, 1], [1, 2, 1]) / 16)
    mosaics = ["bayer.ser", "bayer.fits", "bayer-unsaid.ser", "bayer-unsaid.fits"]
    for form in ["rgb.ser", "bgr.ser", *mosaics, "planes.fits", "cubes.fits", "pixels.fits", files]:
        result = solar(form)
        assert result.report["frames"]["read"] == 6 and "turned into grey" in result.stderr, form
        assert_sound(result.image, blended if form in mosaics else TRUTH, tolerance=3)
    assert solar(FRAMES[:3]).report["frames"]["read"] == 3
    assert "grey" not in solar(FRAMES * np.tile([0.9, 1.1], 45)).stderr


def test_a_ser_file_of_bytes_gives_its_header(solar, tmp_path):
    (tmp_path / "a.ser").write_bytes(ser_bytes((FRAMES / 8).round().astype("u1")))
    result = solar("a.ser", "--preview")
    assert_sound(8 * result.image)
    assert (result.header["OBSERVER"], result.header["DATE-OBS"]) == ("A. N'Other", "2022-09-29T04:00:00.000")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_odd_cards_are_mended_and_outdated_ones_dropped(solar, tmp_path):
    cards = [
        "exptime =  2.5e-3 / seconds",
        "FILTER  = G band",
        "SITE    = 'Izaña",
        "BAD KEY = 3",
        "GAIN=2",
        "SEEING  = NaN",
    ]
    cards += [
        "HIERARCH ESO DET = 4",
        "ORIGIN  = 'an observatory'",
        "HISTORY dusted",
        "DATAMAX = 5",
        "CHECKSUM= 'x'",
    ]
    write_raw(tmp_path / "a.fits", cards, FRAMES)
    header = solar("a.fits").header
    subprocess.run(["fitsverify", "-q", "out.fits"], check=True)
    kept = {
        "EXPTIME": 0.0025,
        "FILTER": "G band",
        "SITE": "Iza?a",
        "GAIN": 2,
        "ESO DET": 4,
        "ORIGIN": "an observatory",
    }
    assert {key: header[key] for key in kept} == kept
    assert header["HISTORY"][0] == "dusted" and "BAD KEY" in str(header["COMMENT"])
    assert "DATAMAX" not in header and "CHECKSUM" not in header


def pointed(x, y):
    axes = {
        "CTYPE1": "HPLN-TAN",
        "CTYPE2": "HPLT-TAN",
        "CUNIT1": "arcsec",
        "CUNIT2": "arcsec",
        "CRVAL1": 100.0,
    }
    return fits.Header(axes | {"CRVAL2": -50.0, "CDELT1": 0.05, "CDELT2": 0.05, "CRPIX1": x, "CRPIX2": y})


def test_a_cube_keeps_its_wcs_and_loses_its_third_axis(solar):
    header = pointed(40.0, 30.0)
    header.update(WCSAXES=3, CTYPE3="TIME", CRPIX3=1, CDELT3=0.03, PC3_3=1, PC1_3=0)
    fits.HDUList(
        [
            fits.PrimaryHDU(header=fits.Header({"TELESCOP": "T"})),
            fits.CompImageHDU(FRAMES.astype("i2"), header),
        ]
    ).writeto("a.fits")
    result = solar("a.fits")
    assert WCS(result.header).naxis == 2 and result.header["TELESCOP"] == "T"
    assert all(result.header[key] == value for key, value in pointed(40.0, 30.0).items())


def test_a_drifting_spot_keeps_its_place_on_the_sun(solar):
    sun = scene((160, 160))
    sun[80, 85] += 5000
    for number in range(5):
        x, y = 20 + 7 * number, 40 - 4 * number
        fits.writeto(f"{number}.fits", sun[y : y + 96, x : x + 96], pointed(86.0 - x, 81.0 - y))
    result = solar([f"{number}.fits" for number in range(5)])
    y, x = np.unravel_index(result.image.argmax(), result.image.shape)
    assert (x + 1, y + 1) == pytest.approx((result.header["CRPIX1"], result.header["CRPIX2"]))
    assert abs(result.image - sun[32:128, 34:130]).mean() < 1


def test_dark_and_flat_come_out(solar):
    rng = np.random.default_rng(2)
    dark, response = rng.uniform(100, 300, TRUTH.shape), rng.uniform(0.7, 1.3, TRUTH.shape)
    response[30, 30] = 0
    response /= response.mean()
    fits.writeto("dark.fits", np.array([dark - 20, dark + 20]))
    fits.writeto("flat.fits", 5000 * response + dark)
    fits.writeto("gain.fits", response)
    for flat in ["flat.fits", "gain.fits"]:
        result = solar(FRAMES * response + dark, "--dark", "dark.fits", "--flat", flat)
        assert_sound(result.image, tolerance=3)
        assert ("fainter than the dark" in result.stderr) == (flat == "gain.fits")


def test_files_are_turned_to_the_row_order_of_the_first(solar, tmp_path):
    rng = np.random.default_rng(2)
    dark, flat = rng.uniform(100, 300, TRUTH.shape), rng.uniform(4000, 6000, TRUTH.shape)
    raw = (FRAMES * flat / 5000 + dark).astype("<u2")
    (tmp_path / "a.ser").write_bytes(ser_bytes(raw[:3]))

    def run(step, cards):
        for name, pixels in [("b.fits", raw[3:]), ("dark.fits", dark), ("flat.fits", flat + dark)]:
            fits.writeto(name, pixels[..., ::step, :], fits.Header(cards), overwrite=True)
        result = solar(["a.ser", "b.fits"], "--dark", "dark.fits", "--flat", "flat.fits")
        assert result.stderr.count("ROWORDER") == (0 if cards else 1)
        return result.image

    expected = run(1, {"ROWORDER": "TOP-DOWN"})
    assert_sound(expected)
    assert np.array_equal(run(-1, {"ROWORDER": "BOTTOM-UP"}), expected)
    assert np.array_equal(run(1, {}), expected)


def test_the_preview_is_upright(solar, tmp_path):
    (tmp_path / "a.ser").write_bytes(ser_bytes(FRAMES.astype("<u2")))
    for frames in ["a.ser", FRAMES[:, ::-1]]:
        solar(frames, "--preview")
        assert np.corrcoef(imread("out.png")[..., 0].ravel(), TRUTH.ravel())[0, 1] > 0.9


def test_a_gzipped_cube_must_fit_in_memory_once_for_each_thread(solar):
    fits.writeto("a.fits.gz", FRAMES)
    assert_sound(solar("a.fits.gz", "--memory", "1M", "--threads", 3, "--tile", 16).image)
    message = solar("a.fits.gz", "--memory", "1M", "--threads", 4, status=1).stderr
    assert all(part in message for part in ["a.fits.gz", "0.6 MiB", "limit is 0.5 MiB", "gunzip", "fpack"])


def test_a_report_replaces_only_json(skyfold, tmp_path):
    fits.writeto(tmp_path / "a.fits", FRAMES)

    def run(report, status):
        return skyfold(
            "solar", "a.fits", "--output", "b.fits", "--report", report, cwd=tmp_path, status=status
        )

    assert "a.fits is not a JSON file" in run("a.fits", 2).stderr
    assert np.array_equal(fits.getdata(tmp_path / "a.fits"), FRAMES) and not (tmp_path / "b.fits").exists()
    assert "b.fits is not a JSON file" in run("b.fits", 2).stderr
    assert_sound(fits.getdata(tmp_path / "b.fits"))
    for earlier in ["", "{}"]:
        (tmp_path / "r.json").write_text(earlier)
        run("r.json", 0)
        assert json.loads((tmp_path / "r.json").read_text())["schema"] == 1


def test_blank_and_saturated_frames_are_left_out(solar):
    bad = [
        np.zeros_like(TRUTH),
        np.full_like(TRUTH, np.nan),
        np.random.default_rng(3).normal(9, 3, TRUTH.shape),
    ]
    bad += [np.full_like(TRUTH, 65535), np.minimum(2 * TRUTH, 2000)]
    result = solar(np.concatenate([FRAMES[:3], bad, FRAMES[3:]]).astype("f4"))
    assert "3 blank frames" in result.stderr and "2 saturated frames" in result.stderr
    assert_sound(result.image, tolerance=3)


def test_torn_and_clouded_frames_are_left_out_and_counted(solar):
    frames = jittered(TRUTH, 16)
    frames[1, 40:] = np.roll(frames[1, 40:], 17, 1)
    frames[4] = scene(TRUTH.shape, seed=9)
    frames[8] *= np.linspace(1, 0.5, 90)
    frames[11, 50:] = 0
    result = solar(frames, "--keep", 1)
    assert result.report["frames"]["used"] == 12
    assert {key: count for key, count in result.report["left_out"].items() if count} == {
        "torn": 2,
        "shaded": 2,
    }
    assert "the first is number 1 " in result.stderr
    assert np.abs(result.image - solar(np.delete(frames, [1, 4, 8, 11], 0), "--keep", 1).image).mean() < 1


@pytest.mark.parametrize(
    ("fault", "spoilt", "spoil"),
    [
        ("shaded", range(7, 14), lambda frames: frames * np.linspace(1, 0.5, 90)),
        ("torn", [8, 10, 12], lambda frames: np.hstack([frames[:, :40], np.roll(frames[:, 40:], 17, 2)])),
        ("blank", range(4, 20), lambda frames: np.random.default_rng(3).poisson(100, frames.shape)),
        ("saturated", range(13), lambda frames: np.minimum(5 * frames, 5000)),
    ],
)
def test_spoilt_frames_do_not_set_the_standard(solar, fault, spoilt, spoil):
    frames = jittered(TRUTH, 20)
    expected = solar(np.delete(frames, spoilt, 0), "--keep", 1).image
    frames[spoilt] = spoil(frames[spoilt])
    result = solar(frames, "--keep", 1)
    assert result.report["left_out"][fault] == len(spoilt) == 20 - result.report["frames"]["used"]
    assert rms_error(result.image, expected) < 3


def test_a_sunspot_does_not_mislead_a_drift(solar):
    sun = 1000 * ndimage.gaussian_filter(granulation(256, spot=30), 2)
    result = solar(drifting(sun, (128, 128), [64, 8] + np.outer(np.arange(29), [0, 4])), "--keep", 1)
    assert result.report["frames"]["used"] == 29
    assert result.report["largest_shift"] == pytest.approx(56, abs=0.5)
    assert_sound(result.image, sun[64:192, 64:192])


def test_a_drift_across_the_frame_is_followed(solar):
    sun = scene((128, 192))
    result = solar(drifting(sun, (64, 64), np.outer(np.arange(41), [0.5, 1.5])), "--keep", 1)
    assert result.report["frames"]["used"] == 41 and "drifts" in result.stderr
    assert_sound(result.image, sun[10:74, 30:94])


@pytest.mark.parametrize("method", [[], SPECKLE])
def test_missing_pixels_are_filled_and_a_void_stays_one(solar, method):
    frames = FRAMES.copy()
    frames[np.random.default_rng(4).random(frames.shape) < 0.01] = np.nan
    frames[:, 20:23, 40:43] = np.inf
    result = solar(frames, *method)
    whole = solar(FRAMES, *method).image
    assert_sound(result.image, whole, tolerance=12)
    assert "NaN" in result.stderr
    frames[:, :, 60:] = np.nan
    image = solar(frames, *method).image
    assert np.isnan(image[:, 72:]).all()
    assert_sound(image[:, :58], whole[:, :58], tolerance=20)


def test_clouds_and_units_change_nothing(solar):
    transparency = np.array([0.7, 2.9, 1, 0.8, 1, 1.1])[:, None, None]
    for unit in [1e-25, 1e25]:
        assert_sound(solar(FRAMES * transparency * unit, "--keep", 0.5).image / unit, tolerance=5)


@pytest.mark.parametrize(
    "method", [[], SPECKLE, ["--method", "diversity", "--defocused", "d.fits", "--defocus", 1, *NYQUIST]]
)
def test_the_limb_and_the_sky_beyond_it(solar, method):
    y, x = np.mgrid[:96, :256]
    sun = (
        ndimage.gaussian_filter((np.hypot(x + 900, y - 48) < 1000) * scene((96, 256)), 1.5, mode="wrap") + 10
    )
    frames = jittered(sun, 2 if "diversity" in method else 50, noise=2)
    fits.writeto(
        "d.fits",
        ndimage.gaussian_filter(frames, (0, 3, 3)) + np.random.default_rng(5).normal(0, 2, frames.shape),
    )
    image = solar(frames, *method).image
    assert np.isfinite(image).all()
    assert image.mean() == pytest.approx(sun.mean(), rel=0.005)
    assert abs(image[:, 130:180] - 10).max() < 15
    assert np.corrcoef(image[8:-8, 16:90].ravel(), sun[8:-8, 16:90].ravel())[0, 1] > 0.9


def test_a_single_frame_comes_back_as_it_was(solar):
    for tile in [16, 37, 4096]:
        assert np.allclose(solar(FRAMES[0], "--tile", tile).image, FRAMES[0], rtol=1e-5)
    assert "single frame" in solar(FRAMES[0], *SPECKLE, status=1).stderr


def test_a_burst_larger_than_memory_goes_through_in_strips(solar):
    whole, strips = (
        solar(FRAMES, "--tile", 16),
        solar(FRAMES, "--tile", 16, "--memory", "220K", "--threads", 1),
    )
    assert strips.report["strips"] > 2 and np.array_equal(whole.image, strips.image)
    assert "one row of tiles" in solar(FRAMES, "--memory", "10K", status=1).stderr


def test_bad_files_are_named(solar, tmp_path):
    fits.writeto("good.fits", FRAMES)
    fits.writeto("other.fits", FRAMES[:, :60])
    fits.writeto("small.fits", FRAMES[:, :8])
    fits.writeto("flat.fits", np.ones_like(FRAMES))
    fits.writeto("line.fits", np.ones(99))
    fits.CompImageHDU(FRAMES.astype("i2")).writeto("rice.fits")
    video = ser_bytes(FRAMES.astype("<u2"))
    whole, rice = (tmp_path / "good.fits").read_bytes(), (tmp_path / "rice.fits").read_bytes()
    contents = {"cut.fits": whole[:9000], "head.fits": whole[:500], "rice.fits": rice[:-9000]}
    contents |= {"cut.ser": video[:999], "odd.ser": ser_bytes(FRAMES.astype("u1"), colour=7)}
    for name, content in (contents | {"empty": b"", "text": b"hello", "head.ser": video[:99]}).items():
        (tmp_path / name).write_bytes(content)
    causes = dict.fromkeys(["cut.fits", "head.fits", "rice.fits", "head.ser", "cut.ser"], "truncated")
    causes |= {"odd.ser": "colour code 7", "empty": "empty"}
    causes |= {
        "text": "neither",
        "absent": "No such",
        ".": "folder",
        "small.fits": "90 x 8",
        "line.fits": "no image",
    }
    for name, cause in (causes | {"flat.fits": "blank or saturated"}).items():
        message = solar(name, "--quiet", status=1).stderr
        assert name in message and cause in message
    assert "other.fits has 90 x 60" in solar(["good.fits", "other.fits"], status=1).stderr
    assert "other.fits has 90 x 60" in solar("good.fits", "--dark", "other.fits", status=1).stderr


def test_options_of_another_method_are_told(solar):
    said = solar(FRAMES, *SPECKLE, "--keep", 0.5, "--modes", 30, "--defocus", 1).stderr
    assert all(f"{option} is for --method" in said for option in ["--keep", "--modes", "--defocus"])


def test_wrong_usage(solar, skyfold):
    diversity = ["--method", "diversity", *NYQUIST]
    for options, cause in [
        (["--method", "speckle", "--diameter", "1m"], "give: --wavelength (WAVELNTH), --scale (CDELT1)\n"),
        ([*SPECKLE, "--scale", "1asec"], "pixels across lambda/D"),
        ([*SPECKLE, "--obscuration", 30], "obscuration is 30"),
        (diversity, "needs --defocused"),
        ([*diversity, "--defocused", "frames.fits"], "--defocus "),
        (["--defocused", "frames.fits"], "diversity only"),
        (["--ao-modes", 30], "speckle only"),
        ([*SPECKLE, "--narrow-dark", "frames.fits"], "needs --narrow-band"),
        (["--keep", 30], "--keep is 30"),
        (["--tile", 8], "--tile is 8"),
    ]:
        assert cause in solar(FRAMES, *options, status=2).stderr
    assert (
        "would be overwritten"
        in skyfold("solar", "frames.fits", "--output", "./frames.fits", status=2).stderr
    )
    assert "--output" in skyfold("solar", "frames.fits", status=2).stderr


@pytest.mark.parametrize(
    "cards",
    [
        {"WAVELNTH": 7050, "TELDIAM": 0.7, "CDELT1": 0.5},
        {"WAVELNTH": 705, "WAVEUNIT": -9, "APTDIA": 700, "CD1_1": 0.3 / 3600, "CD2_1": 0.4 / 3600},
        {"WAVELEN": (0.705, "[um]"), "APERTURE": (70, "[cm]"), "CDELT1": -500, "CUNIT1": "mas"},
    ],
)
def test_optics_come_from_the_header_unless_options_give_them(solar, cards):
    primary = fits.PrimaryHDU(FRAMES)
    primary.header.update(cards)
    primary.writeto("a.fits")
    assert (
        "705 nm, a diameter of 0.7 m and a scale of 0.5 arc"
        in solar("a.fits", "--method", "speckle", status=2).stderr
    )
    assert "of 2 m" in solar("a.fits", "--method", "speckle", "--diameter", "2m", status=2).stderr


def test_the_benchmark_reports_both_scatters(skyfold, tmp_path):
    skyfold(
        "bench",
        "scatter",
        "--sizes",
        "300,1M",
        "--tiles",
        64,
        "--rounds",
        2,
        "--json",
        tmp_path / "b.json",
        ranks=2,
    )
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert [result["side"] for result in results] == [300, 512]
    assert all(result[mode]["seconds"] > 0 for result in results for mode in ["tree", "flat"])
