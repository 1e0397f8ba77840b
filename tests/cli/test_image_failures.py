"""Each failure gives one clear message, leaves no partial file, and spares an earlier output."""

import os
import re
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from imagetools import complaint, geometry, pixels
from visfiles import observe, write_ms, write_uvfits

SEEN = observe(correlations="XX YY")
EARLIER = {"a-dirty.fits": "earlier image", "a-psf.fits": "earlier PSF"}


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    return write_ms(tmp_path_factory.mktemp("input") / "a.ms", SEEN)


@pytest.fixture
def out(tmp_path):
    """A folder of earlier outputs, which must be all that it holds after the test."""
    folder = tmp_path / "out"
    folder.mkdir()
    for name, text in EARLIER.items():
        (folder / name).write_text(text)
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == EARLIER


@pytest.mark.parametrize(
    "options,cause",
    [
        ("--sizes 5", "did you mean --size?"),
        ("-size 5", "did you mean --size?"),
        ("--size", "--size needs a value"),
        ("--size --psf", "--size needs a value"),
        ("--size 0", "--size"),
        ("--size 300000", "262144"),
        ("--psf=yes", "takes no value"),
        ("--scale 2", "--scale"),
        ("--scale=-2asec", "not above 0"),
        ("--weight robust", "briggs:R"),
        ("--weight briggs:99", "robustness"),
        ("--reduce tree", "auto, mpi, ring"),
        ("--epsilon 1e-9 --precision single", "single precision"),
        ("--epsilon 2", "epsilon"),
        ("--threads 0", "--threads"),
        ("--shift 12h00m00s", "--shift RA DEC"),
        ("--min-uv 9 --max-uv 3", "no baseline"),
        ("--pol XR", "--pol"),
    ],
)
def test_wrong_usage(skyfold, ms, out, options, cause):
    result = skyfold("image", ms, "--name", out / "a", *options.split(), status=2)
    assert cause in complaint(result) and result.stdout == ""


@pytest.mark.parametrize("line", ["", "paint", "image", "simulate", "predict a.ms"])
def test_incomplete_commands(skyfold, line):
    assert complaint(skyfold(*line.split(), status=2))


def test_help_has_every_option_and_examples(skyfold):
    assert "predict" in skyfold("--help").stdout
    text = skyfold("image", "--help").stdout
    assert text == skyfold("help", "image").stdout and "  skyfold image obs.ms" in text
    assert "--mf-weighting" in text and "one of: auto, mpi, ring, nccl, fused, route" in text


@pytest.mark.parametrize(
    "options,cause",
    [
        ("--size 200000 --scale 1asec", "200000 x 200000 pixels needs about"),
        ("--memory 10M", "the limit given is 10 MiB"),
        ("--scale 10deg --min-uv 50", "beyond the grid; a scale of"),
        ("--scale 6amin --min-uv 1e9", "outside the uv limits"),
        ("--scale 6amin --taper 100rad", "taper"),
        ("--channels-out 4", "4 output channels of the 3 channels"),
        ("--shift 15h00m00s 60d00m00s", "beyond the horizon"),
        ("--pol V", "XX"),
        ("--name missing/a", "cannot write missing/a-dirty.fits"),
        ("--report missing/r.json", "cannot write missing/r.json"),
        ("--report .", "Is a directory"),
    ],
)
def test_what_cannot_be_done(skyfold, ms, out, options, cause):
    assert cause in complaint(skyfold("image", ms, "--name", "a", *options.split(), cwd=out, status=1))


@pytest.mark.parametrize("options", [[], geometry((16, 16)), [*geometry((16, 16)), "--channels-out", 3]])
def test_everything_flagged(skyfold, tmp_path, out, options):
    path = write_ms(tmp_path / "b.ms", replace(SEEN, flags=np.ones_like(SEEN.flags)))
    assert "flagged" in complaint(skyfold("image", path, "--name", out / "a", *options, status=1))


@pytest.mark.parametrize("kind", ["missing", "empty", "foreign", "truncated"])
def test_a_bad_input_on_two_ranks(skyfold, ms, tmp_path, out, kind):
    whole = Path(write_uvfits(tmp_path / "whole.uvfits", SEEN)).read_bytes()
    contents = {"empty": b"", "foreign": b"%PDF-1.4\n" * 999, "truncated": whole[: len(whole) // 2]}
    if kind in contents:
        (tmp_path / kind).write_bytes(contents[kind])
    assert kind in complaint(skyfold("image", ms, tmp_path / kind, "--name", out / "a", ranks=2, status=1))


def test_wrong_usage_on_three_ranks(skyfold):
    assert "--nonsense" in complaint(skyfold("image", "--nonsense", ranks=3, status=2))


@pytest.mark.parametrize("second", ["image --name b", "image --nonsense", "paint"])
def test_ranks_with_different_command_lines(launch, build, ms, out, second):
    is_first = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ]'
    script = f'{is_first} && exec "$0" image --name a "$1"; exec "$0" {second} "$1"'
    result = launch("sh", "-c", script, build / "skyfold", ms, ranks=2, cwd=out, status=2)
    assert "different command lines" in complaint(result)


@pytest.mark.parametrize(
    "shape,accuracy",
    [
        ((1024, 1024), "1e-12"),
        ((1024, 1024), "1e-6 --precision single"),
        ((1100, 700), "1e-10"),
        ((700, 1100), "1e-5"),
    ],
)
def test_the_advised_memory_is_enough(skyfold, tmp_path, shape, accuracy):
    seen = observe(20, 30, [150e6], "XX")
    seen.uvw[:] = np.random.default_rng(0).uniform(-570, 570, seen.uvw.shape) * [1, 1, 0.002]
    command = ["image", write_ms(tmp_path / "a.ms", seen), *geometry(shape), "--epsilon", *accuracy.split()]
    command += ["--weight", "natural", "--threads", 1, "--backend", "cpu", "--name", tmp_path / "a"]
    advice = re.search(r"about (\d+) MiB", complaint(skyfold(*command, "--memory", "10M", status=1)))
    skyfold(*command, "--memory", f"{int(advice[1]) + 2}M")  # what a process holds at its start varies


def test_a_launcher_from_another_mpi(build, ms, out):
    """Only Slurm's variables leave every MPI library believing that it is alone."""
    tasks = [
        subprocess.Popen(
            [build / "skyfold", "image", ms, "--name", out / "a"],
            env=os.environ | {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "2"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    messages = [task.communicate(timeout=120)[1] for task in tasks]
    assert [task.returncode for task in tasks] == [1, 1]
    assert ["launcher is from another MPI" in message for message in messages] == [True, False]


@pytest.mark.parametrize(
    ("name", "line", "rank", "is_task"),
    [
        ("task", 'exec "$@"', 0, True),
        ("wrapper", 'timeout 100 "$@"', 0, True),
        ("second", 'trap "" TSTP; "$@"', 1, True),
        ("shell", 'trap "" TSTP; env --default-signal "$@"', 0, False),
        ("detached", 'SLURM_TASK_PID=99999999 "$@"', 0, False),
        ("slurm_script", '"$@"', 0, False),
    ],
)
def test_which_commands_are_tasks_of_srun_pty(launch, build, ms, tmp_path, name, line, rank, is_task):
    """A task starts MPI, and finds that it is alone. Any other command just runs."""
    script = tmp_path / name
    script.write_text(f"#!/bin/bash\nexport SLURM_TASK_PID=$$\n{line}\nexit\n")
    script.chmod(0o755)
    step = {"SLURM_PTY_PORT": "1", "SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "2"}
    command = [build / "skyfold", "image", ms, *geometry((64, 64)), "--name", tmp_path / "a"]
    result = launch("env", "--default-signal", script, *command, env=step, status=int(is_task))
    assert ("launcher is from another MPI" in result.stderr) == (is_task and rank == 0)


def test_mpi_starts_alone_in_a_shell_from_srun(skyfold):
    step = {
        "PTY_PORT": 1,
        "PROCID": 0,
        "STEP_NUM_TASKS": 2,
        "STEP_ID": 0,
        "JOBID": 1,
        "NODELIST": "localhost",
    }
    variables = {f"SLURM_{name}": str(value) for name, value in (step | {"TASKS_PER_NODE": 2}).items()}
    variables |= {"PMI_RANK": "0", "PMI_SIZE": "2", "PMI_FD": "99"}
    skyfold("bench", "reduce", "--sizes", 8, "--seconds", 0.01, env=variables)


def test_a_write_that_fails_halfway(launch, build, ms, out):
    command = [build / "skyfold", "image", ms, *geometry((256, 256)), "--psf", "--name", out / "a"]
    assert "File too large" in complaint(launch("prlimit", "--fsize=100000", *command, status=1))


def test_a_full_disk(launch, build, ms, tmp_path):
    script = (
        'mount -t tmpfs -o size=400k none "$0" && cd "$0" && echo earlier > a-dirty.fits; "$@"; ls -A; cat *'
    )
    if launch("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    command = [build / "skyfold", "image", ms, *geometry((256, 256)), "--psf", "--name", "a"]
    result = launch("unshare", "-rm", "sh", "-c", script, tmp_path, *command)
    assert "No space left" in complaint(result) and result.stdout == "a-dirty.fits\nearlier\n"


def test_a_cube_needs_room_for_all_its_files_but_those_it_replaces(launch, build, ms, tmp_path):
    script = (
        'mount -t tmpfs -o size=1500k none "$0" && cd "$0" && '
        '{ "$@" --intervals-out 2; ls -A; "$@" && "$@" && ls -A | wc -l; }'
    )
    if launch("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    command = [build / "skyfold", "image", ms, *geometry((256, 256)), "--channels-out", 3, "--quiet"]
    result = launch("unshare", "-rm", "sh", "-c", script, tmp_path, *command)
    assert "2.0 MiB are needed" in complaint(result) and result.stdout == "4\n"


def is_writing(pid, folder):
    """Whether the process has put anything in a file of that folder which it still holds open."""
    try:
        return any(
            os.readlink(f).startswith(str(folder)) and f.stat().st_size
            for f in Path(f"/proc/{pid}/fd").iterdir()
        )
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_writing_leaves_only_whole_files(build, ms, tmp_path, ending):
    shape = (1024, 1024)
    command = [
        build / "skyfold",
        "image",
        ms,
        *geometry(shape, 1e-5),
        "--psf",
        "--quiet",
        "--epsilon",
        "0.01",
        "--intervals-out",
        "4",
        "--channels-out",
        "3",
        "--name",
        tmp_path / "a",
    ]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not is_writing(process.pid, tmp_path):
            time.sleep(0.0002)
        process.send_signal(ending)
    assert process.returncode == -ending
    left = list(tmp_path.iterdir())
    assert len(left) < 32 and all(pixels(path).shape == shape for path in left)
