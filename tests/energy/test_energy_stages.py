"""--energy on Skyfold's own commands, likwid's marker regions, and the comparison with MPI_Reduce."""

import importlib.util
import json
import os
import sys
from pathlib import Path

import machines
import pytest
from machines import OWN_TREE, inside
from visfiles import observe, write_ms, write_uvfits

IMAGE = ["--size", "256", "--scale", "1amin", "--backend", "cpu"]
SCRIPT = Path(__file__).resolve().parents[2] / "benchmarks/energy.py"


@pytest.fixture(scope="module")
def observation(tmp_path_factory):
    path = tmp_path_factory.mktemp("energy") / "obs.uvfits"
    write_uvfits(path, observe(antennas=12, steps=40))
    return path


@pytest.fixture
def metered(build, launch, tmp_path):
    """Runs skyfold with --energy on a machine; the last argument is the option that names the report."""

    def run(machine, *arguments, before=(), **how):
        prefix = [*inside(build, tmp_path, machine), *before]
        result = launch(*prefix, build / "skyfold", *arguments, "r.json", "--energy", cwd=tmp_path, **how)
        return result, json.loads((tmp_path / "r.json").read_text())

    return run


def check_stages(energy, machine):
    """Power sensors suit these short stages: a count that is read a moment late would not be within 2%."""
    for figures in [energy, *energy["stages"].values()]:
        assert figures["joules"] == pytest.approx(machine.watts * figures["seconds"], rel=0.02)
        watts = {name: domain["watts"] for name, domain in figures["domains"].items()}
        assert watts == pytest.approx(machine.domains, rel=0.02)
    assert sum(stage["joules"] for stage in energy["stages"].values()) <= energy["joules"]


def stages_timed(report):
    return {name for name, seconds in report["seconds"].items() if seconds > 0} - {"total"}


@pytest.mark.parametrize("ranks", [None, pytest.param(4, marks=pytest.mark.ranks)])
def test_image_counts_its_node_once(metered, observation, tmp_path, ranks):
    machine = machines.grace(tmp_path)
    result, report = metered(machine, "image", observation, *IMAGE, "--report", ranks=ranks)
    energy = report["energy"]
    check_stages(energy, machine)
    assert set(energy["stages"]) == stages_timed(report) >= {"read", "grid", "fft", "write"}
    assert [node["ranks"] for node in energy["nodes"]] == [ranks or 1]
    assert result.stdout.count(f"{energy['joules']:.2f} J in") == 1
    assert "stage  grid" in result.stdout
    assert report["cpu_seconds"] > 0


@pytest.mark.ranks
def test_image_adds_up_two_hosts(metered, observation, tmp_path):
    both = [machines.grace(tmp_path / "node1"), machines.ampere(tmp_path / "node2")]
    how = {"before": OWN_TREE, "hosts": ["--slots", "2,1"]}
    energy = metered(both[0], "image", observation, *IMAGE, "--report", **how)[1]["energy"]
    for node, machine in zip(energy["nodes"], both, strict=True):
        check_stages(node, machine)
    assert energy["watts"] == pytest.approx(sum(machine.watts for machine in both), rel=0.02)
    grid = sum(node["stages"]["grid"]["joules"] for node in energy["nodes"])
    assert energy["stages"]["grid"]["joules"] == pytest.approx(grid)


@pytest.mark.ranks
def test_image_finishes_with_no_meter(metered, observation, tmp_path):
    result, report = metered(
        machines.nothing(tmp_path), "image", observation, *IMAGE, "--quiet", "--report", ranks=2
    )
    assert report["energy"] is None
    assert len([line for line in result.stderr.splitlines() if "energy" in line]) == 1
    assert (tmp_path / "skyfold-dirty.fits").exists()


def test_predict_and_solar_are_metered_too(metered, skyfold, tmp_path):
    machine = machines.grace(tmp_path)
    skyfold("simulate", "solar", "burst.fits", "--size", "64", "--frames", "4", cwd=tmp_path)
    write_ms(tmp_path / "obs.ms", observe())
    skyfold("image", "obs.ms", *IMAGE, cwd=tmp_path)
    for command in [
        ["solar", "burst.fits", "--method", "stack", "--output", "sun.fits"],
        ["predict", "obs.ms", "--model", "skyfold-dirty.fits"],
    ]:
        report = metered(machine, *command, "--backend", "cpu", "--report")[1]
        check_stages(report["energy"], machine)
        assert set(report["energy"]["stages"]) == stages_timed(report) > {"write"}


def test_every_watched_cpu_gets_a_marker_region_for_each_stage(build, launch, observation, tmp_path):
    machines.skip_if_impossible(build, machines.likwid_intel)
    cpus = sorted(os.sched_getaffinity(0))[:3]
    variables = {"LIKWID_THREADS": ",".join(map(str, cpus)), "LIKWID_FILEPATH": tmp_path / "log"}
    prefix = inside(build, tmp_path, machines.Machine({}, environment=variables))
    launch(*prefix, build / "skyfold", "image", observation, *IMAGE, "--report", "r.json", cwd=tmp_path)

    calls = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert (calls[0][0], calls[-1][0]) == ("init", "close")
    for cpu in cpus:
        own = [(call, name) for call, name, place in calls if int(place) == cpu and name != "-"]
        assert own == [(call, name) for _, name in own[::2] for call in ("start", "stop")]
        assert {name for _, name in own} == stages_timed(json.loads((tmp_path / "r.json").read_text()))


BENCH = ["bench", "reduce", "--sizes", "64K", "--seconds", "0.01", "--energy-seconds", "0.15"]
VARIANTS = ["mpi", "window", "private", "window-spinning", "mpi-sleeping"]


@pytest.mark.ranks
def test_at_constant_power_the_energy_ratio_is_the_time_ratio(metered, tmp_path):
    machine = machines.ampere_smpro(tmp_path)
    result, report = metered(machine, *BENCH, "--backend", "cpu", "--json", ranks=2)
    assert report["idle_watts"] == pytest.approx(
        {"total": 179, "package": 154, "dram": 25, "gpu": None}, rel=0.02
    )
    assert len(report["binding"]) == 2
    assert report["mpi"] and "governor" in report
    assert [row["variant"] for row in report["results"]] == VARIANTS
    stages = list(report["energy"]["stages"].values())[1:]
    for row, stage in zip(report["results"], stages, strict=True):
        call = row["energy"]
        assert call["joules"]["dram"] * call["calls"] == pytest.approx(25 * stage["seconds"], rel=0.02)
        assert call["joules_per_gib"] == pytest.approx(call["joules"]["total"] * 2**30 / (2 * 2**16))
        ratios = [call["ratios"][key] for key in ("total", "package", "dram")]
        assert ratios == pytest.approx([call["ratios"]["seconds"]] * 3, rel=0.02)
    assert "idle power" in result.stdout


@pytest.mark.ranks
def test_with_no_meter_the_benchmark_still_shows_that_a_sleeping_rank_saves_cpu_time(metered, tmp_path):
    result, report = metered(
        machines.nothing(tmp_path), *BENCH, "--late", "100", "--variants", "window", "--json", ranks=2
    )
    _, sleeping = report["results"]
    assert (report["energy"], sleeping["energy"]) == (None, None)
    assert "CPU seconds" in result.stdout
    assert " J" not in result.stdout
    # Of the 0.1 s that it waits; what MPI takes depends on what else the machine runs.
    assert sleeping["first_rank_cpu_seconds"] < 0.02


@pytest.mark.ranks
def test_the_sweep_compares_whole_imaging_runs(build, launch, observation, tmp_path):
    prefix = inside(build, tmp_path, machines.ampere_smpro(tmp_path))
    launcher = os.environ.get("MPIRUN", "mpirun") + " -n {ranks}"
    options = ["--skyfold", build / "skyfold", "--launcher", launcher, "--size", "4K", "--seconds", "0.001"]
    launch(*prefix, sys.executable, SCRIPT, *options, "--runs", "1", "--", observation, *IMAGE, cwd=tmp_path)
    (point,) = json.loads((tmp_path / "energy.json").read_text())["points"]
    runs = point["comparisons"]["imaging, whole run"]
    assert list(runs) == ["mpi, spin", "mpi, sleep", "ring, spin", "ring, sleep", "auto, sleep"]
    (report,) = point["imaging_reports"]["ring, sleep"]
    assert report["reduce"] == "ring"
    assert runs["ring, sleep"]["dram"] == pytest.approx(25 * report["energy"]["seconds"], rel=0.02)
    assert runs["ring, sleep"]["ratios"]["package"] == pytest.approx(
        runs["mpi, spin"]["total"] / report["energy"]["joules"], rel=0.02
    )
    assert (tmp_path / "energy.png").exists() == bool(importlib.util.find_spec("matplotlib"))
