"""Reads the public surface off a build. Each reader yields (name, value) for the lines of record.txt."""

import importlib.util
import inspect
import json
import re
import sys
from pathlib import Path
from unittest import mock

import pytest
from imagetools import geometry, sparse_model, write_model
from visfiles import observe, write_ms, write_uvfits

from energy import machines

LIBRARIES = [
    "src/libskyfold.so.0",
    "numa/libskyfold-reduce.so.0",
    "energy/libskyfold-energy.so.0",
    "numa/pmpi/libskyfold-pmpi.so",
]

# The library allocates these, so they may gain fields at their end, like those that start with their size.
LIBRARY_STRUCTS = [
    "skf_team_layout",
    "skf_plan_info",
    "skf_imager_info",
    "skf_band_arrays",
    "skf_made_image",
    "skf_scatter_info",
    "skf_scatter_tile",
    "skf_kernel_check",
    "skf_summary",
    "skf_field_summary",
    "skf_band_summary",
    "skf_paramfile",
    "skf_solar_summary",
    "skf_energy_domain",
    "skf_energy_region",
    "skf_energy_meter",
]

# The keys under these are data, such as the names of a node's sensors.
OPEN_OBJECTS = ("domains", "stages", "zernike")


def source_of(build):
    info = json.loads((build / "meson-info" / "meson-info.json").read_text())
    return build / info["directories"]["source"]


def headers_of(build):
    """All public headers as one text, without comments and the library's side of sized.h."""
    texts = (path.read_text() for path in sorted(source_of(build).glob("include/skyfold/*.h")))
    text = "".join(text.split("/* The rest is the library's side")[0] for text in texts)
    text = re.sub(r"/\*.*?\*/|\\\n", " ", text, flags=re.DOTALL)
    return re.sub(r"(?m)^SKF_DECLARE_INIT\((\w+)\)", r"SKF_API void \1_init(\1 *sized);", text)


def type_of(declaration, name):
    """A declaration less its own name and those of its parameters."""
    text = " ".join(re.sub(rf"\b{name}\b", "", declaration, count=1).split())
    return re.sub(r"(?:(?<=\w) |(?<=\*))\w+(?=(\[\w*\])?[,)])", "", text).replace(" [", "[")


def symbols(build, launch):
    code = re.sub(r"(?m)^#.*", "", headers_of(build))
    declared = {name: text for text, name in re.findall(r"SKF_API\s+([^;(]*?(\w+)\([^;]*);", code)}
    for library in LIBRARIES:
        listing = launch("nm", "--dynamic", "--defined-only", build / library).stdout
        for name in re.findall(r" [TDBR] ([a-zA-Z]\w*)$", listing, re.MULTILINE):
            yield f"{library.split('/')[-1]} {name}", type_of(declared.get(name, "in no header"), name)


def fields_of(body):
    for declaration in filter(str.strip, body.split(";")):
        if callback := re.search(r"\(\*(\w+)\)", declaration):
            yield callback[1], type_of(declaration, callback[1])
            continue
        base, declarators = re.match(r"\s*((?:const |unsigned |struct )*\w+)(.*)", declaration, re.S).groups()
        for declarator in declarators.split(","):
            name = re.search(r"(\w+)(\[\w+\])*\s*$", declarator)[1]
            yield name, type_of(f"{base} {declarator}", name)


def declarations(build, launch):
    """Types and constants. A program that is compiled on the headers prints their numbers."""
    text, printed = headers_of(build), []
    for name, parameters in re.findall(r"#define (?!SKF_DECLARE_INIT|\w+_init\b)(\w+)(\([^)]*\))", text):
        yield f"macro {name}", f"takes {parameters.count(',') + 1}"
    for declaration, name in re.findall(r"static inline ([^;({]*?(\w+)\([^{]*?\))\s*\{", text):
        if not name.endswith("_init_sized"):
            yield f"inline {name}", type_of(declaration, name)
    for declaration, name in re.findall(r"typedef ([^;({]*?(\w+)(?:\([^;]*\))?);", text):
        yield f"typedef {name}", "opaque" if declaration.startswith("struct") else type_of(declaration, name)

    constants = [("macro", name) for name in re.findall(r"#define (SKF_(?!API)\w+) +\S", text)]
    for kind, body in re.findall(r"(enum(?: \w+)?) \{(.*?)\}", text, re.DOTALL):
        constants += [(kind, name) for name in re.findall(r"(?:^|,)\s*(\w+)", body)]
    printed += [(f"{kind} {name}: %.15g", f"(double)({name})") for kind, name in constants]
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text, re.DOTALL):
        fields = list(fields_of(body))
        may_grow = fields[0][0] == "size" or name in LIBRARY_STRUCTS
        size = "at least %zu bytes" if may_grow else f"%zu bytes in {len(fields)} fields"
        printed.append((f"struct {name}: {size}", f"sizeof({name})"))
        for index, (field, kind) in enumerate(fields):
            printed.append(
                (f"struct {name} {index:02}: {field} at %zu, {kind}", f"offsetof({name}, {field})")
            )

    include = source_of(build) / "include"
    with open("probe.c", "w") as probe:
        probe.writelines(f'#include "{path}"\n' for path in include.glob("skyfold/*.h"))
        statements = "".join(f'printf("{line}\\n", {number});\n' for line, number in printed)
        probe.write(f"int main(void) {{\n{statements}}}\n")
    mpi = re.findall(r"-isystem/\S+", (build / "compile_commands.json").read_text())
    launch("cc", f"-I{include}", *dict.fromkeys(mpi), "probe.c", "-o", "probe")
    yield from (line.split(": ", 1) for line in launch("./probe").stdout.splitlines())


def commands(build, launch):
    for command in json.loads(launch(build / "skyfold", "--describe").stdout)["commands"]:
        yield command["name"], command["operands"] or "no operands"
        for option in command["options"]:
            name, value = f"{command['name']} --{option['name']}", option["value"] or ""
            yield name, "takes a list" if "..." in value else f"takes {len(value.split())}"
            yield from ((f"{name} {choice}", "") for choice in option["choices"])


def keys_of(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{'*' if path.endswith(OPEN_OBJECTS) else key}"
            yield inner
            yield from keys_of(item, inner)


def reports(build, launch):
    """The keys of each command's JSON, on a made-up machine with energy meters and on one with none."""
    here = Path.cwd()
    write_uvfits("a.uvfits", observe())
    write_ms("a.ms", observe())
    write_model("m.fits", sparse_model((16, 16)))
    if launch(build / "skyfold", "info", "a.ms", status=None).returncode:
        pytest.skip("built without casacore")
    burst = "simulate solar b.fits --size 64 --frames 50 --seeing 2 --uniform --defocus 1"
    launch(build / "skyfold", *burst.split())
    launch(build / "skyfold", *burst.replace("b.fits", "p.fits").split(), "--frames", 1)

    job, bench = (f"--backend cpu --energy --{option} r.json" for option in ("report", "json"))
    runs = [
        ("info", "a.uvfits --report r.json"),
        ("simulate radio", "b.uvfits --steps 1 --channels 1 --truth r.json"),
        ("image", f"a.uvfits {' '.join(geometry((16, 16)))} {job}"),
        ("predict", f"a.ms --model m.fits {job}"),
        ("solar", f"b.fits --output s.fits --method speckle {job}"),
        ("solar", f"p.fits --defocused p-defocused.fits --output s.fits --method diversity --modes 5 {job}"),
        ("bench scatter", f"--sizes 64 --tiles 32 --rounds 1 {bench}"),
        ("bench reduce", f"--sizes 8 --variants window --seconds 0.01 --energy-seconds 0.03 {bench}"),
        ("energy", "--report r.json -- sleep 0.05"),
    ]
    for layout in machines.ampere_smpro, machines.nothing:
        root = here / layout.__name__
        prefix = machines.inside(build, root, layout(root))
        for command, arguments in runs:
            launch(*prefix, build / "skyfold", *command.split(), *arguments.split())
            keys = keys_of(json.loads((here / "r.json").read_text()), "")
            # The energy figures are alike in all reports, so those of `image` and `energy` stand for them.
            own = (key for key in keys if command in ("image", "energy") or not key.startswith(".energy."))
            yield from ((f"{command} {key}", "") for key in own)


def variables(build, _launch):
    for file in ["skyfold", *LIBRARIES, *source_of(build).glob("src/python/**/*.py")]:
        for name in re.findall(rb'(SKYFOLD_[A-Z_]+)[\0"]', (build / file).read_bytes()):
            if name != b"SKYFOLD_INCOMPLETE":  # a keyword of a Measurement Set's column
                yield name.decode(), ""


def signature_of(name, function):
    """A line for each parameter, so that a keyword with a default is an addition and any other a change."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    needed = sorted(p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.default is p.empty)
    yield name, f"({', '.join(positional + ['*', *needed] * bool(needed))})"
    for p in parameters:
        if p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{name} {p.name}", str(p.replace(annotation=p.empty))


def names_of(prefix, module):
    for name, thing in ((prefix + name, getattr(module, name)) for name in module.__all__):
        if callable(thing):
            yield from signature_of(name, thing)
        for member, value in vars(thing).items() if inspect.isclass(thing) else []:
            if member.startswith("_") and member not in ("__enter__", "__exit__", "__array__"):
                continue
            if inspect.isfunction(value):
                yield from signature_of(f"{name}.{member}", value)
            elif isinstance(value, property):
                yield f"{name}.{member}", "property"


def python(build, _launch):
    """From the package's sources, with a mock for the compiled module, which has nothing public."""
    file = source_of(build) / "src/python/skyfold/__init__.py"
    package = importlib.util.module_from_spec(importlib.util.spec_from_file_location("skyfold", file))
    with mock.patch.dict(sys.modules), mock.patch("sys.dont_write_bytecode", True):
        for name in [name for name in sys.modules if name.startswith("skyfold.")]:
            del sys.modules[name]
        core = mock.Mock(list_options=lambda: [{}] * 3, list_solar_options=list)
        sys.modules.update({"skyfold": package, "skyfold._core": core})
        package.__spec__.loader.exec_module(package)
        wgridder = importlib.import_module("skyfold.wgridder")
    yield "__version__", ""
    yield from names_of("", package)
    yield from names_of("wgridder.", wgridder)
    yield from names_of("wgridder.experimental.", wgridder.experimental)


# By the first word of their lines.
READERS = {
    "symbol": symbols,
    "c": declarations,
    "command": commands,
    "report": reports,
    "variable": variables,
    "python": python,
}
