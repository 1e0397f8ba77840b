#!/usr/bin/env python3
"""Turns a file of kernels into a C file that holds its OpenCL source and its CUDA machine code.

What the CUDA assembler reports of registers and spills goes to a file beside it.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def expand(path: Path, seen: set[Path]) -> str:
    """The text of a file with the project's headers pasted in, since OpenCL compiles it far from them."""
    seen.add(path)
    return re.sub(
        r'^#include "(.+)"$',
        lambda match: expand(ROOT / match[1], seen),
        path.read_text(encoding="utf-8"),
        flags=re.MULTILINE,
    )


def compile_cuda(nvcc: list[str], source: Path, double: int) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "kernels.fatbin"
        command = [*nvcc, "--fatbin", "--resource-usage", "-x", "cu", f"-I{ROOT}", f"-DSKF_DOUBLE={double}"]
        command += ["--keep", "--keep-dir", folder, str(source), "-o", str(image)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        report = result.stdout + result.stderr
        if result.returncode != 0:
            sys.exit(report)
        if "warning" in report:
            print(report, file=sys.stderr)
        ptx = "".join(path.read_text() for path in Path(folder).glob("*.ptx"))
        for kernel, threads in re.findall(r"\.entry (\w+)\(.*?\.maxntid (\d+)", ptx, flags=re.DOTALL):
            report += f"{kernel} runs in groups of {threads}\n"
        return image.read_bytes(), report


def c_array(name: str, data: bytes) -> str:
    rows = (",".join(map(str, data[start : start + 32])) for start in range(0, len(data), 32))
    return f"static _Alignas(16) const unsigned char {name}[] = {{\n" + ",\n".join(rows) + "};\n"


def escape(path: Path) -> str:
    return str(path).replace(" ", "\\ ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "output", "report", "depfile"):
        parser.add_argument(name, type=Path)
    parser.add_argument("nvcc", nargs=argparse.REMAINDER, help="the compiler and its options, if any")
    arguments = parser.parse_args()

    headers: set[Path] = set()
    text = '#include "gpu/device.h"\n'
    text += c_array("source", expand(arguments.source.resolve(), headers).encode() + b"\0")
    images, reports = "NULL, NULL", ""
    if arguments.nvcc:
        images = "image_0, image_1"
        for double in (0, 1):
            image, report = compile_cuda(arguments.nvcc, arguments.source, double)
            text += c_array(f"image_{double}", image)
            reports += report
    program = f"skf_gpu_program_{arguments.source.stem}"
    text += f"const skf_gpu_program {program} = {{(const char *)source, {{{images}}}}};\n"

    arguments.output.write_text(text)
    arguments.report.write_text(reports)
    arguments.depfile.write_text(f"{escape(arguments.output)}: {' '.join(map(escape, sorted(headers)))}\n")


if __name__ == "__main__":
    main()
