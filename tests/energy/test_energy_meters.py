"""Each meter, through the public functions, on counters that advance at a known power."""

import os
import re
import shutil
from pathlib import Path

import machines
import pytest
from machines import inside

LAYOUTS = [
    *(
        machines.two_sockets,
        machines.intel,
        machines.laptop,
        machines.perf_event,
        machines.perf_event_on_dies,
    ),
    *(machines.amd_energy, machines.amd_twice, machines.amd_dies, machines.apu, machines.mi300a),
    *(machines.grace, machines.grace_hopper, machines.ampere, machines.ampere_smpro),
    *(machines.cray, machines.cray_with_other_meters, machines.cray_with_overlapping_parts),
    *(machines.likwid_intel, machines.likwid_amd, machines.nvidia),
]


@pytest.fixture
def measure(build, launch, tmp_path):
    def run(layout, steps):
        machines.skip_if_impossible(build, layout)
        machine = layout(tmp_path)
        result = launch(*inside(build, tmp_path, machine), build / "tests/energy/regions", *steps.split())
        regions = {}
        for name, calls, seconds, resolved, domain, joules in (
            line.split("|") for line in result.stdout.split()
        ):
            start = {"calls": int(calls), "seconds": float(seconds), "resolved": resolved == "1", "watts": {}}
            regions.setdefault(name, start)["watts"][domain] = float(joules) / float(seconds)
        return machine, regions

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_region_has_the_joules_of_each_domain_once(measure, layout):
    """The counters that can wrap do so three times."""
    machine, regions = measure(layout, "+solve +grid 0.3 -grid 0.3 +grid 0.3 -grid -solve +write 0.6 -write")
    assert {name: region["calls"] for name, region in regions.items()} == {
        "": 1,
        "solve": 1,
        "solve/grid": 2,
        "write": 1,
    }
    for region in regions.values():
        assert region["watts"] == pytest.approx(machine.domains | {"": machine.watts}, rel=0.02)
    assert regions["solve"]["resolved"]


def test_a_region_shorter_than_an_update_is_marked(measure):
    _, regions = measure(machines.cray, "+long 1.5 -long +short -short 0.1")
    assert regions["long"]["resolved"]
    assert not regions["short"]["resolved"]


def test_rapl_is_read_at_the_edges_of_a_region(measure):
    """The thread's readings, 25 ms apart, cannot resolve 5 ms. A busy machine may cost some of the tries."""
    _, regions = measure(machines.laptop, " ".join(f"0.1 +{name} 0.005 -{name}" for name in "abcde"))
    assert any(regions[name]["resolved"] for name in "abcde")


def test_a_program_runs_on_with_no_meter(build, launch, tmp_path):
    result = launch(
        *inside(build, tmp_path, machines.nothing(tmp_path)), build / "tests/energy/regions", "+a", "-a"
    )
    assert (result.stdout, result.stderr) == ("", "this machine offers no energy meter")


def listing(build, launch, prefix):
    output = launch(*prefix, build / "skyfold", "energy", "--list").stdout
    return dict(re.findall(r"^(\w+) +(.*(?:\n .*)*)", output, re.MULTILINE))


def test_the_list_gives_a_cause_and_a_remedy_for_each_missing_meter(build, launch, tmp_path):
    meters = listing(build, launch, inside(build, tmp_path, machines.nothing(tmp_path)))
    assert list(meters) == ["powercap", "perf_event", "hwmon", "likwid", "nvml", "cray"]
    assert all(re.fullmatch(r"not used: .+\n +to get it: .+", text) for text in meters.values())
    assert f"{tmp_path}/class/powercap" in meters["powercap"]
    assert "Driver Not Loaded" in meters["nvml"]


def test_the_list_names_the_domains_of_each_meter(build, launch, tmp_path):
    meters = listing(build, launch, inside(build, tmp_path, machines.cray_with_other_meters(tmp_path)))
    assert (meters["powercap"], meters["nvml"], meters["cray"]) == ("package-0", "gpu-0 gpu-1", "node memory")


def test_a_meter_with_one_unreadable_socket_gives_way_to_the_next(build, launch, tmp_path):
    prefix = inside(build, tmp_path, machines.amd_twice(tmp_path))
    (tmp_path / "class/powercap/intel-rapl:2/energy_uj").chmod(0)
    if os.geteuid() == 0:
        prefix = [shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search", *prefix]
    meters = listing(build, launch, prefix)
    assert re.search(r"intel-rapl:2/energy_uj: Permission denied\n.*chmod", meters["powercap"])
    assert meters["hwmon"].startswith("package-0 package-1")


def test_a_liblikwid_that_exits_takes_only_its_helper_along(build, launch, tmp_path):
    machines.skip_if_impossible(build, machines.likwid_intel)
    machine = machines.Machine({}, environment={"STANDIN_LIKWID": "exit"})
    assert "gave up" in listing(build, launch, inside(build, tmp_path, machine))["likwid"]


def test_the_real_liblikwid_declines_where_there_are_no_registers(build, launch, tmp_path):
    machines.skip_if_impossible(build, machines.likwid_intel)
    if Path("/dev/cpu/0/msr").exists() and "hypervisor" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("likwid may work on this machine")
    meters = listing(build, launch, ["env", f"SKYFOLD_SYSFS={tmp_path}"])
    assert re.match("not used: liblikwid (reaches no RAPL register|does not know|gave up)", meters["likwid"])


def test_the_example_of_the_manual(build, launch, tmp_path):
    machine = machines.grace(tmp_path)
    output = launch(*inside(build, tmp_path, machine), build / "tests/energy/example").stdout
    watts = {name: float(power) for name, power in re.findall(r"(\w+): .* J, (.*) W", output)}
    assert watts == pytest.approx({"compute": machine.watts, "rest": machine.watts}, rel=0.02)
