"""Runs the C test programs and pytest on a finished build, and counts the results. tools/test calls it."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent


def introspect(build, topic):
    return json.loads((build / "meson-info" / f"intro-{topic}.json").read_text())


def launches_ranks(test):
    """Whether a Meson test runs under a launcher, or is a program of tests/mpi."""
    return any("mpirun" in word or "test-hosts" in word or "tests/mpi/" in word for word in test["cmd"])


def run_programs(build, only_mpi):
    tests = introspect(build, "tests")
    names = sorted({test["name"] for test in tests if launches_ranks(test) or not only_mpi})
    if not names:
        return Counter()
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    command = ["meson", "test", "-C", build, "--no-rebuild", "--print-errorlogs", "--timeout-multiplier=5"]
    status = subprocess.run(command + (names if only_mpi else []), check=False).returncode
    words = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}
    lines = log.read_text().splitlines() if log.exists() else []
    return with_status(Counter(words.get(json.loads(line)["result"], "failed") for line in lines), status)


def run_pytest(build, arguments):
    log = build / "meson-logs" / "pytest.xml"
    log.unlink(missing_ok=True)
    command = [
        sys.executable,
        "-m",
        "pytest",
        f"--junitxml={log}",
        "-o",
        f"cache_dir={build / '.pytest_cache'}",
    ]
    command += ["--numprocesses", str(min(len(os.sched_getaffinity(0)), 4)), "--dist", "loadfile"]
    status = subprocess.run(command + arguments, cwd=TESTS.parent, check=False).returncode
    counts = Counter()
    for case in ElementTree.parse(log).iter("testcase") if log.exists() else []:
        marks = {child.tag for child in case}
        counts[
            "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
        ] += 1
    return with_status(counts, status)


def with_status(counts, status):
    """A runner that fails without blaming a test counts as one failure."""
    return counts + Counter(failed=int(status != 0 and not counts["failed"]))


def sanitizer_settings():
    return {
        # Tests preload libraries of their own, and ask for more memory than there is.
        "ASAN_OPTIONS": "verify_asan_link_order=0:allocator_may_return_null=1",
        "LSAN_OPTIONS": f"suppressions='{TESTS / 'leaks.txt'}':print_suppressions=0",
        "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=99",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("--mpi", action="store_true", help="only the tests that run on several ranks")
    arguments, selection = parser.parse_known_args()
    build = arguments.build

    defaults = {"OPENBLAS_NUM_THREADS": "1"} | sanitizer_settings()
    os.environ.update(defaults | dict(os.environ) | {"SKYFOLD_BUILD": str(build)})
    if (build / "config" / "mpirun.txt").exists():
        os.environ.setdefault("MPIRUN", (build / "config" / "mpirun.txt").read_text().strip())

    counts = Counter() if selection else run_programs(build, arguments.mpi)
    counts += run_pytest(build, selection + (["-m", "ranks"] if arguments.mpi else []))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
