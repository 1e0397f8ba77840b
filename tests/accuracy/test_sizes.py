"""Within epsilon of the direct sum where a job has many tiles, sectors, rounds of sectors or passes."""

import shutil

import direct
import numpy as np
import pytest
from casacore import tables
from imagetools import geometry, least_memory, pixels, report, sparse_model, write_model
from visfiles import SCALE, observe, write_ms

SHAPE = (300, 340)
TILE, LARGEST_SECTOR = 16, 12  # cells a side, and planes
PROBES = np.ix_(*(np.linspace(0, side - 1, 15, dtype=int) for side in SHAPE))  # with the edges
HOSTS = ["--slots", "2,1"]
PLACES = {
    "threads": ("--threads 3", {}),
    "mpi": ("--reduce mpi", {"ranks": 3}),
    "ring": ("--reduce ring", {"ranks": 3}),
    "fused": ("--reduce fused", {"ranks": 3}),
    "auto on hosts": ("", {"hosts": HOSTS}),
    "ring on hosts": ("--reduce ring", {"hosts": HOSTS}),
    "route on hosts": ("--reduce route", {"hosts": HOSTS}),
    "cuda": ("--backend cuda --reduce ring", {"ranks": 2}),
}
CASES = [
    pytest.param(name, epsilon, marks=[pytest.mark.ranks] * bool(PLACES[name][1]))
    for name, epsilon in zip(PLACES, [1e-5, 1e-2, 1e-4, 1e-7, 1e-4, 1e-7, 1e-5, 1e-3], strict=True)
]


def observe_steeply(*arguments, **options):
    seen = observe(*arguments, correlations="XX YY", **options)
    seen.uvw[:, 2] *= 16
    return seen


# Each window is a block of its own, so that every rank gets some.
WINDOWS = [observe_steeply(12, 8, 130e6 + 1e6 * np.arange(5) + 8e6 * seed, seed=seed) for seed in range(4)]


def expected_images(samples):
    lmn, weighted = direct.directions(SHAPE, SCALE)[PROBES], samples.weighted("uniform", SHAPE, SCALE)
    return {"dirty": direct.image(weighted, lmn), "psf": direct.image(weighted.of_point_source(), lmn)}


def assert_images(expected, epsilon):
    for kind, image in expected.items():
        found = pixels(f"a-{kind}.fits")[PROBES]
        assert direct.relative_error(found, image) < epsilon, kind


def assert_many_tiles_and_rounds():
    """Even if every rank owns a sector of its own, there is a second round."""
    found = report("r.json")
    assert min(found["grid"]["width"], found["grid"]["height"]) > 16 * TILE
    sector = 1 if found["grid"]["tower_slabs"] else LARGEST_SECTOR
    assert found["grid"]["planes"] > sector * max(found["ranks"], 2)
    assert (found["bytes"]["between_nodes"] > 0) == (found["nodes"] > 1)
    return found


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    return write_ms(tmp_path_factory.mktemp("input") / "a.ms", *WINDOWS)


@pytest.fixture(scope="module")
def expected():
    return expected_images(sum((window.samples() for window in WINDOWS[1:]), WINDOWS[0].samples()))


@pytest.fixture
def run(skyfold, request, place, epsilon):
    options, how = PLACES[place]
    env = request.getfixturevalue("standins") if place == "cuda" else {}

    def run(*arguments):
        common = ["--backend", "cpu", *options.split(), "--epsilon", epsilon, "--report", "r.json"]
        skyfold(*arguments, *common, **how, env=env)
        found = assert_many_tiles_and_rounds()
        assert (found["ranks"] > 1, found["nodes"] > 1) == (bool(how), "hosts" in how)
        if "--reduce" in options:
            mode = options.split()[-1]
            if arguments[0] == "predict" and mode in ("mpi", "ring"):  # which has nothing to sum
                mode = "local" if place == "cuda" else "fused"
            assert found["reduce"] == mode

    return run


@pytest.mark.parametrize("place,epsilon", CASES)
def test_image(run, ms, expected, epsilon):
    run("image", ms, *geometry(SHAPE), "--psf", "--name", "a")
    assert_images(expected, epsilon)


@pytest.mark.parametrize("place,epsilon", CASES)
def test_predict(run, ms, epsilon):
    model = sparse_model(SHAPE, sources=40)
    model[0, 0] = model[-1, -1] = 1
    run("predict", shutil.copytree(ms, "b.ms"), "--model", write_model("m.fits", model))
    with tables.table("b.ms", ack=False) as table:
        frequencies = np.array([window.frequencies for window in WINDOWS])[table.getcol("DATA_DESC_ID")]
        waves = table.getcol("UVW")[:, None, :] * frequencies[..., None] / direct.LIGHT_SPEED
        found = table.getcol("MODEL_DATA")[..., 0]
    truth = direct.predict(waves, model, direct.directions(SHAPE, SCALE))
    assert direct.relative_error(found, truth) < epsilon


@pytest.mark.ranks
def test_several_passes_over_the_input(skyfold):
    """Two million samples take more memory than there is, although most are flagged."""
    seen = observe_steeply(20, 10, np.linspace(140e6, 150e6, 1000))
    seen.uvw[:, 2] *= 4
    seen.flags[np.arange(len(seen.times)) % 64 != 1] = True
    arguments = [
        "image",
        write_ms("a.ms", seen, tile=(2, 1000, 16)),
        *geometry(SHAPE),
        "--psf",
        "--name",
        "a",
    ]
    arguments += ["--epsilon", 1e-6, "--threads", 1, "--backend", "cpu"]
    bound = least_memory(skyfold, *arguments, ranks=2) + 6
    skyfold(*arguments, "--memory", f"{bound}M", "--report", "r.json", ranks=2)
    assert assert_many_tiles_and_rounds()["passes"] > 1
    assert_images(expected_images(seen.samples()), 1e-6)


@pytest.mark.parametrize(
    "how", [{}, pytest.param({"hosts": HOSTS}, marks=pytest.mark.ranks)], ids=["alone", "routed"]
)
@pytest.mark.parametrize("same_flags", [True, False])
def test_polarisations_with_their_own_weights_through_resampling_and_towers(skyfold, how, same_flags):
    """With the same flags they share a plan."""
    seen = observe_steeply(30, 11, np.linspace(140e6, 141e6, 24), reach=60)
    if same_flags:
        seen.flags[:] = seen.flags[..., :1]
    options = ["--pol", "XX,YY", "--weight", "natural", "--psf", "--backend", "cpu", "--report", "r.json"]
    options += ["--reduce", "route"] * bool(how)
    skyfold("image", write_ms("a.ms", seen), *geometry(SHAPE), *options, "--name", "a", **how)
    found = report("r.json")
    assert (
        found["grid"]["tower_slabs"] > 0 and found["grid"]["samples"] < found["visibilities"]["gridded"] / 3
    )
    lmn = direct.directions(SHAPE, SCALE)[PROBES][::3, ::3]
    for pol in "XX", "YY":
        image = pixels(f"a-{pol}-dirty.fits")[PROBES][::3, ::3]
        assert direct.relative_error(image, direct.image(seen.samples(pol), lmn)) < 1e-4


def test_many_samples_a_pixel_stream_unless_memory_is_given(skyfold):
    skyfold("simulate", "radio", "a.uvfits", "--preset", "dense", "--steps", 70, "--sources", 1)
    passes = {}
    for name, more in {"sparing": [], "given": ["--memory", "2G"]}.items():
        options = ["--threads", 1, "--backend", "cpu", "--name", name, "--report", "r.json", *more]
        skyfold("image", "a.uvfits", "--size", 256, "--scale", "2asec", *options)
        passes[name] = report("r.json")["passes"]
    assert passes["given"] == 1 < passes["sparing"] < 2
    assert direct.relative_error(pixels("sparing-dirty.fits"), pixels("given-dirty.fits")) < 1e-4
