"""skyfold energy -- COMMAND, alone and under a launcher."""

import csv
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import machines
import pytest
from machines import OWN_TREE, inside


@pytest.fixture
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("sys")


@pytest.fixture
def wrap(build, launch, root, tmp_path):
    """Runs a shell script under `skyfold energy`; gives the result, the report and the warnings."""

    def run(machine, script, *options, before=(), **how):
        words = [build / "skyfold", "energy", "--report", "report.json", *options, "--", "sh", "-c", script]
        result = launch(*inside(build, root, machine), *before, *words, cwd=tmp_path, **how)
        warnings = [line for line in result.stderr.splitlines() if line.startswith("skyfold:")]
        return result, json.loads((tmp_path / "report.json").read_text()), warnings

    return run


def check(energy, watts):
    assert energy["joules"] == pytest.approx(watts * energy["seconds"], rel=0.02)
    assert energy["watts"] == pytest.approx(watts, rel=0.02)
    counted = [domain["joules"] for domain in energy["domains"].values() if domain["counted"]]
    assert sum(counted) == pytest.approx(energy["joules"])


def test_report_summary_and_trace(wrap, root, tmp_path):
    machine = machines.two_sockets(root)
    began = time.monotonic()
    result, report, _ = wrap(machine, "echo out; sleep 1.2; exit 7", "--trace", "power.csv", status=7)
    energy = report["energy"]
    check(energy, machine.watts)
    assert 1.2 < energy["seconds"] < time.monotonic() - began
    assert result.stdout == "out\n"
    assert f"{energy['joules']:.2f} J" in result.stderr

    rows = [row for row in csv.DictReader((tmp_path / "power.csv").open()) if row["domain"] == "dram-1"]
    assert 3 <= len(rows) <= 10 * energy["seconds"] + 1
    assert sorted(float(row["watts"]) for row in rows)[len(rows) // 2] == pytest.approx(15, rel=0.02)
    assert float(rows[-1]["joules"]) == pytest.approx(energy["domains"]["dram-1"]["joules"])


COUNTER = '"$SKYFOLD_SYSFS/class/powercap/intel-rapl:1/energy_uj"'
BREAK = 'touch "$STANDIN_BROKEN"'


@pytest.mark.parametrize(
    ("layout", "accident", "words"),
    [
        (machines.nothing, "true", "no energy meter"),
        (machines.intel, f"rm {COUNTER}", "package-1 failed .* No such file"),
        (machines.intel, f"echo rubbish > {COUNTER}", "does not hold a count"),
        (machines.intel, f"echo -5 > {COUNTER}", "does not hold a count"),
        (machines.intel, f"echo 999999999999 > {COUNTER}", "beyond its range"),
        (machines.intel, f": > {COUNTER}", "is empty"),
        (machines.cray, 'echo 3 J > "$SKYFOLD_SYSFS/cray/pm_counters/energy"', "jumped"),
        (machines.nvidia, BREAK, "GPU is lost"),
        (machines.likwid_intel, BREAK, "no longer answers"),
    ],
)
def test_a_missing_or_failing_meter_costs_one_line(build, wrap, root, layout, accident, words):
    machines.skip_if_impossible(build, layout)
    result, report, warnings = wrap(layout(root), f"sleep 0.05; {accident}; sleep 0.1; echo done")
    assert (result.stdout, report["energy"]) == ("done\n", None)
    assert result.stderr.splitlines() == warnings
    assert len(warnings) == 1
    assert report["energy_problem"] in warnings[0]
    assert re.search(words, warnings[0])


def test_one_live_socket_does_not_pass_for_two(wrap, root):
    machine = machines.two_sockets(root)
    machines.write(root / "class/powercap/intel-rapl:1", energy_uj=12345)
    _, report, (warning,) = wrap(machine, "sleep 0.02")
    assert report["energy"] is None
    assert "package-1 did not move" in warning


def test_a_meter_that_cannot_be_opened_is_named(wrap, root):
    machine = machines.laptop(root)
    (root / "class/powercap/intel-rapl:0/energy_uj").unlink()
    _, report, (warning,) = wrap(machine, "true")
    assert report["energy"] is None
    assert "powercap: cannot open" in warning


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_reaches_the_command_and_ends_both(build, root, tmp_path, number):
    words = [build / "skyfold", "energy", "--report", tmp_path / "r.json", "--"]
    words = [*inside(build, root, machines.intel(root)), "env", "--default-signal", *words]
    with subprocess.Popen([*words, "sh", "-c", "echo; exec sleep 60"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(timeout=30) == -number
    assert json.loads((tmp_path / "r.json").read_text())["energy"]["joules"] > 0


def test_a_command_may_catch_a_signal(wrap, root):
    result, report, _ = wrap(
        machines.intel(root), "trap 'exit 5' TERM; kill $PPID; while :; do sleep 0.02; done", status=5
    )
    assert report["energy"]["joules"] > 0, result.stderr


def test_the_command_starts_with_the_callers_signals_and_files(build, launch, root):
    prefix = inside(build, root, machines.likwid_intel(root))
    probe = ["sh", "-c", "ls /proc/self/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    assert launch(*prefix, build / "skyfold", "energy", "--", *probe).stdout == launch(*prefix, *probe).stdout


def test_wrong_use(skyfold, tmp_path):
    assert "cannot run no-such-program" in skyfold("energy", "--", "no-such-program", status=127).stderr
    assert "Permission denied" in skyfold("energy", "--", tmp_path, status=126).stderr
    assert "--list or -- COMMAND" in skyfold("energy", status=2).stderr
    for option in ["--report", "--trace"]:
        skyfold("energy", option, tmp_path / "missing/file", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()


def test_warnings(build, launch, wrap, root, tmp_path):
    (tmp_path / "mpiexec.hydra").symlink_to("/bin/true")
    result = launch(build / "skyfold", "energy", "--", tmp_path / "mpiexec.hydra")
    assert "sees only one node" in result.stderr
    assert any("leave out the CPUs" in line for line in wrap(machines.nvidia(root), "sleep 0.05")[2])


@pytest.mark.parametrize(
    ("layout", "gpus", "missing"),
    [(machines.nvidia, 4, 2), (machines.nvidia, 2, 0), (machines.cray_with_other_meters, 4, 0)],
)
def test_gpus_that_the_total_lacks_are_told(wrap, root, layout, gpus, missing):
    for entry in ["module", *(f"0000:0{bus}:00.0" for bus in range(gpus))]:
        machines.write(root / "bus/pci/drivers/nvidia" / entry)
    result, report, _ = wrap(layout(root), "sleep 0.05")
    assert report["energy"]["nodes"][0]["gpus_left_out"] == missing
    assert re.findall(r"leave out (\d) of the NVIDIA", result.stderr) == ([str(missing)] if missing else [])


def test_a_launcher_that_gives_no_task_count_is_told(build, launch, root):
    """No folder can be made in /proc, so this node hears of no other."""
    words = [*inside(build, root, machines.intel(root)), build / "skyfold", "energy", "--", "sleep", "0.02"]
    result = launch(*words, cwd="/proc", env={"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "1"})
    assert "heard from 1 task on 1 node" in result.stderr


def test_holding_part_of_a_node_is_told(wrap, root):
    machine = machines.intel(root)
    cpus = Path("/sys/devices/system/cpu")
    if len({path.read_text() for path in cpus.glob("cpu*/topology/thread_siblings_list")}) < 2:
        pytest.skip("needs two cores")
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for how in [{"before": one_cpu}, {"env": {"SLURM_CPUS_ON_NODE": "1"}}]:
        (warning,) = wrap(machine, "sleep 0.02", **how)[2]
        assert "holds only part of node" in warning
    if len(os.sched_getaffinity(0)) == os.cpu_count():
        assert wrap(machine, "sleep 0.02")[2] == []


RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"


@pytest.mark.ranks
def test_four_ranks_measure_their_node_once_until_the_last_ends(wrap, root):
    machine = machines.two_sockets(root)
    result, report, _ = wrap(machine, f"sleep $(({RANK} == 2)).1", ranks=4)
    check(report["energy"], machine.watts)
    assert (report["ranks"], report["nodes"], result.stderr.count("mean power")) == (4, 1, 1)
    assert report["energy"]["seconds"] > 1.1


@pytest.mark.ranks
def test_two_hosts_add_up_around_an_mpi_program(build, wrap, root, tmp_path):
    first, second = machines.intel(root / "node1"), machines.grace(root / "node2")
    script = (
        f"{shlex.quote(str(build / 'skyfold'))} bench reduce --sizes 1K --seconds 0.01 --quiet && sleep 1"
    )
    result, report, _ = wrap(first, script, "--trace", "p.csv", before=OWN_TREE, hosts=["--slots", "2,2"])
    nodes = report["energy"]["nodes"]
    assert [(node["name"], node["ranks"]) for node in nodes] == [("node1", 2), ("node2", 2)]
    check(nodes[0], first.watts)
    check(nodes[1], second.watts)
    assert report["energy"]["joules"] == pytest.approx(nodes[0]["joules"] + nodes[1]["joules"])
    assert result.stderr.count("mean power") == 1
    assert sorted(os.listdir(tmp_path)) == ["p-node1.csv", "p-node2.csv", "report.json"]


@pytest.mark.ranks
def test_one_host_without_a_meter_voids_the_total(wrap, root):
    _, report, (warning,) = wrap(
        machines.intel(root / "node1"), "sleep 0.05", before=OWN_TREE, hosts=["--hosts", "2"]
    )
    assert report["energy"] is None
    assert "on node2, this machine offers no energy meter" in warning


def test_under_srun_a_failed_task_does_not_wait_for_the_others(build, root, tmp_path):
    """Else an MPI job would hang: the others wait for the failed task, and srun would never hear of it."""
    words = [
        *inside(build, root, machines.intel(root)),
        build / "skyfold",
        "energy",
        "--report",
        "r.json",
        "--",
    ]
    slurm = {"SLURM_JOB_ID": os.getpid(), "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_NODEID": 2}
    slurm["SLURM_STEP_TASKS_PER_NODE"] = "5(x2),2,7"

    def start(rank, *command):
        variables = {name: str(value) for name, value in (slurm | {"SLURM_PROCID": rank}).items()}
        return subprocess.Popen([*words, *command], env=os.environ | variables, cwd=tmp_path)

    with start(0, "false") as leader:
        while leader.poll() is None and not listens(leader.pid):
            time.sleep(0.01)
        with start(1, "sleep", "60") as follower:
            assert leader.wait(timeout=8) == 1
            assert follower.poll() is None
            follower.terminate()
    assert "1 more ran on" in json.loads((tmp_path / "r.json").read_text())["energy_problem"]


def srun_task(rank, tasks, tasks_per_node, **more):
    """The variables of the first task of a node."""
    values = {"JOB_ID": os.getpid(), "STEP_ID": 0, "PROCID": rank, "NODEID": rank, "STEP_NUM_TASKS": tasks}
    values |= {"STEP_TASKS_PER_NODE": tasks_per_node, **more}
    return {f"SLURM_{name}": str(value) for name, value in values.items()}


@pytest.mark.parametrize(("report", "restarts"), [("b.json", 0), ("a.json", 1)])
def test_another_report_or_a_requeued_job_merges_apart(build, root, tmp_path, report, restarts):
    """One node of the first command is still running while all nodes run the second."""
    words = [*inside(build, root, machines.intel(root)), build / "skyfold", "energy", "--report"]
    with subprocess.Popen(
        [*words, "a.json", "--", "sh", "-c", "echo; exec cat"],
        env=os.environ | srun_task(2, 3, "1(x3)", RESTART_COUNT=0),
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as first:
        first.stdout.readline()
        nodes = [
            subprocess.Popen(
                [*words, report, "--", "sleep", "0.05"],
                env=os.environ | srun_task(rank, 3, "1(x3)", RESTART_COUNT=restarts),
                cwd=tmp_path,
            )
            for rank in range(3)
        ]
        assert [node.wait(timeout=60) for node in nodes] == [0, 0, 0]
        first.kill()
    assert json.loads((tmp_path / report).read_text())["ranks"] == 3
    assert len(list(tmp_path.glob(".skyfold-energy-*/2-1.running"))) == 1


@pytest.mark.parametrize("mpi", [{}, {"PMI_RANK": "0", "PMI_SIZE": "4"}, {"PMIX_RANK": "0"}])
def test_a_shell_from_srun_is_one_task(build, root, launch, tmp_path, mpi):
    words = [*inside(build, root, machines.intel(root)), build / "skyfold", "energy", "--report", "r.json"]
    launch(*words, "--", "sleep", "0.02", env=srun_task(0, 4, "4", PTY_PORT=1) | mpi, cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["ranks"], report.get("energy_problem")) == (1, None)


def test_mpirun_in_a_shell_from_srun(build, root, launch, tmp_path):
    shell = [f"SLURM_{setting}" for setting in ["PTY_PORT=1", "PROCID=0", "STEP_NUM_TASKS=4"]]
    words = [*inside(build, root, machines.intel(root)), *shell, build / "skyfold", "energy"]
    launch(*words, "--report", "r.json", "--", "sleep", "0.02", ranks=2, cwd=tmp_path)
    assert json.loads((tmp_path / "r.json").read_text())["ranks"] == 2


def listens(pid):
    sockets = [
        line.split() for line in Path("/proc/net/unix").read_text().splitlines() if "@skyfold-energy" in line
    ]
    files = {os.path.realpath(path).rpartition("/")[2] for path in Path(f"/proc/{pid}/fd").iterdir()}
    return any(f"socket:[{fields[6]}]" in files for fields in sockets)
