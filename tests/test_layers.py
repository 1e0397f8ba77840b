"""Holds the product's C to the layers of docs/architecture.md, by its includes and its objects' symbols."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PRODUCT = ["include", "numa", "energy", "gpu", "src", "tools"]
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".cl", ".inc", ".def"}


def public(names):
    return [f"include/skyfold/{name}.h" for name in names.split()]


# What each layer offers to those above it.
PLAIN = public("status sized run block")  # these need no library
REDUCE = [*PLAIN, *public("machine reduce reduce_types")]
GPU = ["gpu", *public("gpu")]
RUNTIME = ["src/runtime", *REDUCE, *public("context units")]
FITS = ["src/io/fits", *public("output")]
VIS = ["src/io/vis", *public("vis")]
GRID = ["src/grid", *public("check")]
SKY = ["src/io/sky", *public("clean")]
FILES = [*VIS, *FITS, *SKY, "src/io/gains"]
CLEAN = ["src/clean", *public("clean")]
PLAN = ["src/plan", *public("plan")]
BACK_END = [*public("plan"), *(f"src/plan/{name}" for name in ["back_end.h", "schedule", "tile_map"])]

# From the top down, what each folder may use besides its own files and its subfolders that have no line here.
# An entry is a folder, a file, or a .c file with its header, named without a suffix.
MAY_USE = {
    "tools/skyfold": ["src/options", "include/skyfold"],
    "src/python": ["src/options", "include/skyfold"],
    "src/options": ["include/skyfold"],
    "src/imager": [
        *public("arrays image imager sources"),
        *PLAN,
        "src/weight",
        *CLEAN,
        *GRID,
        *FILES,
        *RUNTIME,
    ],
    "src/clean": [*CLEAN, *public("vis"), *GRID, *RUNTIME],
    "src/solar": [*public("solar scatter"), *FITS, *RUNTIME, *GPU],
    "src/plan": [*public("plan"), "src/plan/cpu", "src/plan/gpu", *GRID, *RUNTIME, *GPU],
    "src/plan/cpu": [*BACK_END, *GRID, *RUNTIME],
    "src/plan/gpu": [*BACK_END, *GRID, *RUNTIME, *GPU],
    "src/weight": [*GRID, *RUNTIME],
    "src/grid": [*GRID, *RUNTIME],
    "src/io/gains": RUNTIME,
    "src/io/sky": [*SKY, *VIS, *FITS, *RUNTIME],
    "src/io/vis": [*VIS, *FITS, *RUNTIME],
    "src/io/fits": [*FITS, *RUNTIME],
    "src/runtime": [*RUNTIME, "gpu/device.h"],
    "gpu": [*GPU, *REDUCE, "numa/inter_node.h"],
    "numa": REDUCE,
    "energy": [*PLAIN, *public("energy")],
    "include/skyfold": [],
}

# Files, and the other projects' headers that they must not reach, even through ours.
MUST_NOT_REACH = {
    r"src/grid/|gpu/kernels/|numa/combine": r"mpi\.h|fitsio|png\.h|casacore/",
    r"(?!src/io/gains/)": r"hdf5\.h",
    r"energy/": r"mpi\.h|hwloc",
    r"(?!src/io/vis/|src/io/sky/casa_image\.cpp)": r"casacore/",
}

# All that src/ may name of MPI, constants apart: libskyfold-reduce alone sends bytes.
MPI_TYPES = {"MPI_Comm", "MPI_Request", "MPI_Status"}
MPI_IN_PYTHON = {"MPI_Fint", "MPI_Comm_f2c", "MPI_Initialized", "MPI_Finalized"}

# Includes that the build names by a macro.
MACRO_INCLUDES = {"SKF_SIMD_HEADER": [f'"grid/kernels/{simd}.h"' for simd in ["avx2", "avx512", "neon"]]}

COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(<[^>]+>|"[^"]+"|\w+)', re.MULTILINE)
TYPE_DEFINITION = re.compile(
    r"\b(?:struct|union|enum|class)\s+(skf_\w+)\s*\{|\}\s*(skf_\w+)\s*;"
    r"|\btypedef\s+(?!(?:struct|union|enum)\s+(\w+)\s+\3\s*;)[^;{(]*?(?:\(\s*\*\s*)?\b(skf_\w+)\s*[;)[]"
    r"|\btypedef\s+[^;{(]*\b(skf_\w+)\((?!\*)"
)


class Tree:
    """The product's sources under `root`, with the symbols of the objects that were compiled from them."""

    def __init__(self, root, symbols):
        self.root, self.symbols = root, symbols
        paths = (path for top in PRODUCT for path in (root / top).rglob("*") if path.suffix in SUFFIXES)
        self.code = {str(path.relative_to(root)): without_comments(path.read_text()) for path in paths}
        self.includes = {file: set(self.resolve(file)) for file in self.code}

    def resolve(self, file):
        """Yields what `file` includes: a path from the root, or <name> for another project's header."""
        for written in INCLUDE.findall(self.code[file]):
            for name in MACRO_INCLUDES.get(written, [written]):
                folders = [os.path.dirname(file)] * (name[0] == '"') + ["include", "src", ".", top_of(file)]
                tried = (self.root / folder / name[1:-1] for folder in folders)
                found = next((path for path in tried if path.is_file()), None)
                if found:
                    yield os.path.relpath(found.resolve(), self.root)
                else:
                    yield f"<{name[1:-1]}>" if name[0] in '<"' else name

    def links(self):
        """Yields (file, a symbol that it uses, the file that defines that)."""
        owners = defaultdict(list)
        for file, (defined, _) in self.symbols.items():
            for symbol in defined:
                owners[symbol].append(file)
        for file, (_, used) in self.symbols.items():
            yield from ((file, symbol, owner) for symbol in used for owner in owners[symbol])


@functools.cache
def without_comments(text):
    return COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", text.replace("\\\n", ""))


def top_of(file):
    return file.split("/")[0]


def unit_of(file):
    return os.path.splitext(file)[0]


@functools.cache
def folder_of(file):
    return max((folder for folder in MAY_USE if file.startswith(folder + "/")), key=len, default=None)


def may_use(file, other):
    own = folder_of(file)
    return own is None or bool({folder_of(other), other, unit_of(other)} & {own, *MAY_USE[own]})


def reached_from(graph, start):
    seen, pending = set(), [start]
    while pending:
        fresh = graph.get(pending.pop(), set()) - seen
        seen |= fresh
        pending += fresh
    return seen


def circles_in(graph):
    reached = {node: reached_from(graph, node) for node in graph}
    circles = {frozenset(b for b in reached[a] if a in reached.get(b, ())) for a in graph}
    return [circle for circle in circles if circle]


def unlisted_folders(tree):
    return [f"{file} is in no folder of the list" for file in tree.code if folder_of(file) is None]


def forbidden_includes(tree):
    return [
        f"{file} includes {other}"
        for file, included in tree.includes.items()
        for other in included
        if other[0] != "<" and not (other in tree.code and may_use(file, other))
    ]


def forbidden_symbols(tree):
    """A symbol of a lower folder is as good as the header that declares it, there or among the public."""

    def is_offered(file, symbol, owner):
        homes = {folder_of(owner), "include/skyfold"}
        headers = (name for name in tree.code if name.endswith(".h") and folder_of(name) in homes)
        declares = re.compile(rf"\b{re.escape(symbol)}\b").search
        return any(may_use(file, name) and declares(tree.code[name]) for name in headers)

    depth = {folder: index for index, folder in enumerate([None, *MAY_USE])}
    return [
        f"{file} uses {symbol} of {owner}"
        for file, symbol, owner in tree.links()
        if not may_use(file, owner)
        and not (depth[folder_of(owner)] > depth[folder_of(file)] and is_offered(file, symbol, owner))
    ]


def foreign_headers(tree):
    return [
        f"{file} reaches {header}"
        for files, forbidden in MUST_NOT_REACH.items()
        for file in tree.code
        if re.match(files, file)
        for header in reached_from(tree.includes, file)
        if re.match(f"<(.*/)?({forbidden})", header)
    ]


def circles_of_includes(tree):
    return [" and ".join(sorted(circle)) + " include each other" for circle in circles_in(tree.includes)]


def circles_of_files(tree):
    """A .c file and its header count as one. Each circle comes with what ties it."""
    ties = [(file, other, f"includes {other}") for file in tree.code for other in tree.includes[file]]
    ties += [(file, owner, f"uses {symbol} of {owner}") for file, symbol, owner in tree.links()]
    ties = [tie for tie in ties if unit_of(tie[0]) != unit_of(tie[1])]
    graph = defaultdict(set)
    for file, other, _ in ties:
        graph[unit_of(file)].add(unit_of(other))
    return [
        "a circle:\n  "
        + "\n  ".join(sorted(f"{a} {how}" for a, b, how in ties if {unit_of(a), unit_of(b)} <= circle))
        for circle in circles_in(graph)
    ]


def mpi_calls(tree):
    found = []
    for file in (file for file in tree.code if top_of(file) == "src"):
        words = re.findall(r"\w+", COMMENT_OR_LITERAL.sub(" ", tree.code[file]))
        words += tree.symbols.get(file, ((), ()))[1]
        allowed = MPI_TYPES | (MPI_IN_PYTHON if folder_of(file) == "src/python" else set())
        names = {word for word in words if re.match(r"P?MPIX?_[A-Z][a-z_]", word)} - allowed
        found += [f"{file} calls {name}" for name in names if not name.isupper()]
    return found


def twin_types(tree):
    places = defaultdict(set)
    for file, code in tree.code.items():
        for tag, closing, _, plain, function in TYPE_DEFINITION.findall(code):
            places[tag or closing or plain or function].add(file)
    return [f"{name} is defined in {sorted(files)}" for name, files in places.items() if len(files) > 1]


CHECKS = [
    unlisted_folders,
    forbidden_includes,
    forbidden_symbols,
    foreign_headers,
    circles_of_includes,
    circles_of_files,
    mpi_calls,
    twin_types,
]


def symbols_of(sources):
    """What each source defines and what it needs, from a map of objects to their sources."""
    listing = subprocess.check_output(["nm", "-A", "--portability", "--extern-only", *sources], text=True)
    symbols = {file: (set(), set()) for file in sources.values()}
    for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE):
        defined, used = symbols[sources[path]]
        if kind in "Uw":
            used.add(name)
        elif kind in "TDBRC" and not name.startswith("MPI_"):  # the preload library's stand in for MPI's own
            defined.add(name)
    return symbols


@pytest.fixture(scope="module")
def compilations(build):
    """The compiler's commands for each of the product's files."""
    found = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = os.path.relpath((build / entry["file"]).resolve(), ROOT)
        if top_of(file) in PRODUCT and top_of(entry["output"]) not in ("tests", "benchmarks"):
            found[file].append(entry)
    return found


@pytest.fixture(scope="module")
def tree(build, compilations):
    sources = {str(build / entry["output"]): file for file in compilations for entry in compilations[file]}
    return Tree(ROOT, symbols_of(sources))


@pytest.mark.parametrize("check", CHECKS)
def test_the_tree_has_no(tree, check):
    if found := sorted(check(tree)):
        pytest.fail("\n".join(found), pytrace=False)


def using(symbol):
    return f"extern char {symbol}[];\nvoid *planted(void) {{ return {symbol}; }}"


# The check that must see a breach, what it must say, and the lines that are added to files to make it.
BREACHES = {
    "a new folder": (unlisted_folders, "src/extra/a.c", {"src/extra/a.c": ""}),
    "upward": (forbidden_includes, "src/grid/fft.h", {"src/runtime/pool.c": '#include "grid/fft.h"'}),
    "relative": (forbidden_includes, "src/grid/fft.h", {"src/runtime/pool.c": '#include "../grid/fft.h"'}),
    "in brackets": (forbidden_includes, "src/grid/fft.h", {"src/io/fits/a.c": " # include <grid/fft.h>"}),
    "by a macro": (forbidden_includes, "includes HEADER", {"src/runtime/pool.c": "#include HEADER"}),
    "from C++": (forbidden_includes, "src/grid/fft.h", {"src/io/vis/a.hpp": '#include "grid/fft.h"'}),
    "from a kernel": (forbidden_includes, "pool.h", {"gpu/kernels/a.cl": '#include "src/runtime/pool.h"'}),
    "a public header from above": (forbidden_includes, "image.h", {"numa/a.c": "#include <skyfold/image.h>"}),
    "a private header in a public one": (
        forbidden_includes,
        "src/runtime/pool.h",
        {"include/skyfold/run.h": '#include "runtime/pool.h"'},
    ),
    "a private header in the command": (
        forbidden_includes,
        "src/runtime/pool.h",
        {"tools/skyfold/a.def": '#include "../../src/runtime/pool.h"'},
    ),
    "a private header in the Python module": (
        forbidden_includes,
        "src/runtime/pool.h",
        {"src/python/skyfold/core.c": '#include "runtime/pool.h"'},
    ),
    "weights see the plan": (
        forbidden_includes,
        "src/plan/a.h",
        {"src/plan/a.h": "", "src/weight/a.c": '#include "plan/a.h"'},
    ),
    "the plan sees weights": (
        forbidden_includes,
        "src/weight/a.h",
        {"src/weight/a.h": "", "src/plan/a.c": '#include "weight/a.h"'},
    ),
    "a back end sees the driver": (
        forbidden_includes,
        "src/plan/a.h",
        {"src/plan/a.h": "", "src/plan/gpu/a.c": '#include "plan/a.h"'},
    ),
    "solar sees the radio path": (forbidden_includes, "fft.h", {"src/solar/a.c": '#include "grid/fft.h"'}),
    "gpu sees the ring": (forbidden_includes, "numa/ring.h", {"gpu/a.c": '#include "numa/ring.h"'}),
    "upward by extern": (forbidden_symbols, "skf_designs", {"src/runtime/pool.c": using("skf_designs")}),
    "upward to a public function": (
        forbidden_symbols,
        "skf_image_files",
        {"src/runtime/pool.c": using("skf_image_files")},
    ),
    "a private symbol in the command": (
        forbidden_symbols,
        "skf_designs",
        {"tools/skyfold/json.c": using("skf_designs")},
    ),
    "MPI in grid": (foreign_headers, "<mpi.h>", {"src/grid/fft.c": "#include <mpi.h>"}),
    "MPI in grid through a header": (
        foreign_headers,
        "src/grid/fft.c reaches <mpi.h>",
        {"src/grid/fft.c": '#include "runtime/context.h"'},
    ),
    "MPI behind the SIMD macro": (
        foreign_headers,
        "src/grid/kernels/vector.c reaches <mpi.h>",
        {"src/grid/kernels/neon.h": "#include <mpi.h>"},
    ),
    "CFITSIO in grid": (foreign_headers, "<fitsio.h>", {"src/grid/designs.inc": '#include "fitsio.h"'}),
    "casacore in the imager": (foreign_headers, "casa", {"src/imager/a.cpp": "#include <casacore/casa.h>"}),
    "hwloc in energy": (foreign_headers, "<hwloc.h>", {"energy/a.c": "#include <hwloc.h>"}),
    "a circle of headers": (
        circles_of_includes,
        "numa/a.h and numa/b.h",
        {"numa/a.h": '#include "b.h"', "numa/b.h": '#include "a.h"'},
    ),
    "a circle of three files": (
        circles_of_files,
        "numa/c.c includes numa/a.h",
        {f"numa/{name}.h": "" for name in "abc"}
        | {f"numa/{name}.c": f'#include "{other}.h"' for name, other in ["ab", "bc", "ca"]},
    ),
    "a circle by extern": (
        circles_of_files,
        "tools/skyfold/json.c uses check_command",
        {"tools/skyfold/json.c": using("check_command")},
    ),
    "a message past the library": (mpi_calls, "MPI_Isend", {"src/plan/a.c": "void f() { MPI_Isend (0); }"}),
    "a collective in Python": (mpi_calls, "PMPI_Bcast", {"src/python/a.c": "void *f = PMPI_Bcast;"}),
    "a struct twice": (twin_types, "skf_block", {"src/solar/a.c": "struct skf_block { int a; };"}),
    "a typedef twice": (twin_types, "skf_block", {"energy/a.h": "typedef double *skf_block;"}),
    "a function type twice": (twin_types, "skf_block", {"gpu/a.h": "typedef skf_status skf_block(int a);"}),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_planted_breach_is_found(build, compilations, tree, tmp_path, breach):
    check, words, additions = BREACHES[breach]
    copy, symbols = tmp_path.resolve(), dict(tree.symbols)
    for top in PRODUCT:
        shutil.copytree(ROOT / top, copy / top)
    for file, lines in additions.items():
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        with open(copy / file, "a") as stream:
            print(lines, file=stream)
        if lines.startswith("extern"):
            command = shlex.split(compilations[file][0]["command"])
            command = [*command[: command.index("-MD")], "-w", "-O0", "-c", copy / file, "-o", copy / "a.o"]
            subprocess.run(command, cwd=build, check=True)
            symbols |= symbols_of({str(copy / "a.o"): file})
    assert any(words in line for line in set(check(Tree(copy, symbols))) - set(check(tree)))
