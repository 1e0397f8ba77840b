"""Images and models that are too large for a node, whose rows lie with several."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import direct
import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from conftest import MPI_SETTINGS, ROOT
from imagetools import complaint, geometry, least_memory, pixels, report, write_model
from visfiles import SCALE, observe, write_ms

SHAPE, PIXEL = (2001, 1800), SCALE / 60
IMAGE = [*geometry(SHAPE, PIXEL), "--threads", 1, "--name", "a"]
UNEQUAL, ALIKE = ["--slots", "2,1,1"], ["--hosts", 3]


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    windows = [observe(24, 12, 130e6 + 4e5 * np.arange(8) + 6e6 * n, "XX YY", 20000, n) for n in range(4)]
    return write_ms(tmp_path_factory.mktemp("input") / "a.ms", *windows)


def run_tightly(skyfold, *arguments, more, hosts, cwd):
    bound = least_memory(skyfold, *arguments, hosts=hosts, cwd=cwd) + more
    result = skyfold(*arguments, "--memory", f"{bound}M", "--report", "r.json", hosts=hosts, cwd=cwd)
    assert report(cwd / "r.json")["reduce"] == "strips" and "distributed" in result.stdout
    return result


@pytest.mark.parametrize(
    "hosts,more,options",
    [
        (UNEQUAL, 40, ["--psf", "--weight", "briggs:0", "--rank-filter", 3]),
        (ALIKE, 8, ["--channels-out", 2, "--pol", "I,Q", "--epsilon", 1e-3]),
    ],
)
def test_the_files_are_those_of_one_node(skyfold, ms, tmp_path, hosts, more, options):
    (whole := tmp_path / "whole").mkdir()
    alone = skyfold("image", ms, *IMAGE, *options, cwd=whole)
    together = run_tightly(skyfold, "image", ms, *IMAGE, *options, more=more, hosts=hosts, cwd=tmp_path)
    names = {path.name for path in whole.iterdir()}
    assert {path.name for path in tmp_path.iterdir()} == names | {"whole", "r.json"}
    for name in names:
        ours, theirs = fits.getheader(tmp_path / name), fits.getheader(whole / name)
        assert direct.relative_error(pixels(tmp_path / name), pixels(whole / name)) < theirs["SKFEPS"]
        assert (tmp_path / name).stat().st_size % 2880 == 0
        assert ours.get("BMAJ", 0) == pytest.approx(theirs.get("BMAJ", 0), rel=1e-3)
    figures = [re.findall(r"peak (.*) Jy/beam", run.stdout + run.stderr) for run in (alone, together)]
    assert figures[0] and figures[0] == figures[1]


def test_predicting_and_subtracting(skyfold, ms, tmp_path):
    model, copy = np.zeros(SHAPE, np.float32), shutil.copytree(ms, tmp_path / "b.ms")
    rows = [0, 662, 663, 664, 665, 1000, 1335, 1336, 2000]  # both sides of each node's edge
    model[rows, 199 * np.arange(9)] = 1 + np.arange(9)
    path = write_model(tmp_path / "m.fits", model, scale=PIXEL)
    run_tightly(
        skyfold, "predict", copy, "--model", path, "--threads", 1, more=8, hosts=UNEQUAL, cwd=tmp_path
    )
    with (
        tables.table(str(copy), ack=False) as table,
        tables.table(f"{copy}/SPECTRAL_WINDOW", ack=False) as bands,
    ):
        frequencies = bands.getcol("CHAN_FREQ")[table.getcol("DATA_DESC_ID")]
        waves = table.getcol("UVW")[:, None, :] * frequencies[..., None] / direct.LIGHT_SPEED
        expected = direct.predict(waves, model, direct.directions(SHAPE, PIXEL))
        assert direct.relative_error(table.getcol("MODEL_DATA")[..., 0], expected) < 1e-4

    options = ["--data-column", "MODEL_DATA", "--subtract", path]
    run_tightly(skyfold, "image", copy, *IMAGE, *options, more=30, hosts=ALIKE, cwd=tmp_path)
    assert np.abs(pixels(tmp_path / "a-dirty.fits")).max() < 1e-4 * model.max()


def test_cleaning_is_refused_with_the_memory_that_it_needs(skyfold, ms, tmp_path):
    bound = least_memory(skyfold, "image", ms, *IMAGE, "--psf", hosts=ALIKE, cwd=tmp_path)
    arguments = ["image", ms, *IMAGE, "--clean", "--memory", f"{bound}M"]
    message = complaint(skyfold(*arguments, hosts=ALIKE, cwd=tmp_path, status=1))
    assert int(message.split("needs about ")[1].split()[0]) > bound + 60
    assert not list(tmp_path.iterdir())


def test_a_folder_that_each_node_has_for_itself_is_refused(skyfold, ms, tmp_path):
    bound = least_memory(skyfold, "image", ms, *IMAGE, hosts=ALIKE, cwd=tmp_path) + 8
    arguments = ["image", ms, *IMAGE, "--memory", f"{bound}M", "--name", "/dev/shm/a"]
    assert "they must all see its folder" in complaint(
        skyfold(*arguments, hosts=ALIKE, cwd=tmp_path, status=1)
    )


def test_an_image_whose_grid_is_mostly_empty_stays_whole(skyfold, ms, tmp_path):
    options = [*geometry(SHAPE, PIXEL / 4), "--threads", 1, "--name", "/dev/shm/a"]
    refused = least_memory(skyfold, "image", ms, *options, "--reduce", "fused", hosts=ALIKE, cwd=tmp_path)
    result = skyfold("image", ms, *options, "--memory", f"{refused * 2 // 3}M", hosts=ALIKE, cwd=tmp_path)
    assert "wrote /dev/shm/a-dirty.fits" in result.stdout


def sizes_in(folder):
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield path.stat().st_size


def ranks_of(name):
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            words = (entry / "cmdline").read_bytes().split(b"\0")
            if words[0].endswith(b"/skyfold") and name.encode() in words:
                yield entry
        except OSError:
            continue


def bytes_received(rank):
    """By the host of that process."""
    lines = (rank / "net" / "dev").read_text().splitlines()[2:]
    return sum(int(line.split(":")[1].split()[0]) for line in lines if "lo:" not in line)


@pytest.mark.parametrize("mode", ["fused", "strips"])
def test_a_rank_killed_during_the_exchange_ends_the_job(build, launch, ms, tmp_path, mode):
    launch("true", hosts=ALIKE)
    name = str(tmp_path / "a")
    command = [ROOT / "tests" / "test-hosts", *ALIKE, "--rate", "8mbit", "--", build / "skyfold", "image", ms]
    command += [*IMAGE, "--weight", "natural", "--reduce", mode, "--name", name]
    with subprocess.Popen([str(word) for word in command], env=MPI_SETTINGS | dict(os.environ)) as job:
        while job.poll() is None and not (busy := [r for r in ranks_of(name) if bytes_received(r) > 1e6]):
            time.sleep(0.02)
        os.kill(int(busy[0].name), signal.SIGKILL)
        assert job.wait(timeout=60) not in (0, 124)
    assert not list(tmp_path.iterdir()) and not list(ranks_of(name))


def test_a_job_that_is_ended_while_it_writes_leaves_nothing(build, skyfold, ms, tmp_path):
    arguments = ["image", ms, *geometry((6000, 6000), PIXEL / 8), "--weight", "natural", "--epsilon", 0.1]
    arguments += ["--psf", "--threads", 1, "--name", name := str(tmp_path / "a")]
    bound = least_memory(skyfold, *arguments, hosts=ALIKE, cwd=tmp_path) + 50
    command = [
        ROOT / "tests" / "test-hosts",
        *ALIKE,
        "--",
        build / "skyfold",
        *arguments,
        "--memory",
        f"{bound}M",
    ]
    with subprocess.Popen([str(word) for word in command], env=MPI_SETTINGS | dict(os.environ)) as job:
        while job.poll() is None and not any(size > 1e6 for size in sizes_in(tmp_path)):
            time.sleep(0.001)
        for rank in ranks_of(name):
            os.kill(int(rank.name), signal.SIGTERM)
        assert job.wait(timeout=60) not in (0, 124)
    assert not list(tmp_path.glob(".*"))
