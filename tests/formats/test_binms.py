"""RICK's binMS folders and parameter files."""

import numpy as np
import pytest
import visfiles as vf
from judge import judge as judge

SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda text: ("\t" + text.replace(" ", "\t\t").replace("\n", " \t\n  ")).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").replace("\n", "\xa0\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n \n")).encode(),
    "comments": lambda text: ("# a title\n" + text.replace("\n", " # 1 or 2\n// 3\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
PARAMFILE = """ndatasets 1
Datapath1 {}/
Datapath2 not/used/
num_threads 2
w_support 7
reduce_method 1
grid_size_x 16
grid_size_y 16
num_w_planes 4
outfile1 coords.txt
fftfile2 fft_real.bin
logfile run.log
extension .txt
timingfile timings.dat
visimgfile imaginary.bin
metafile sizes.txt
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "input.binMS"


@pytest.fixture
def seen():
    return vf.observe()


def edit_meta(path, **lines):
    numbers = (path / "meta.txt").read_text().split()
    for name, value in lines.items():
        numbers[int(name.removeprefix("line")) - 1] = value
    (path / "meta.txt").write_text("\n".join(map(str, numbers)))


def test_weights_by_row_and_frequencies_in_single_precision(judge, path, seen):
    seen.weights[:], seen.flags[:] = seen.weights[:, :1], seen.flags[:, :1]
    vf.write_binms(path, seen, "<f4", spectrum=False)
    with (path / "meta.txt").open("a") as meta:
        meta.write(f"{len(seen.times)}\n4\n1\n")
    judge.images(seen.samples(), path)


def test_an_older_folder_needs_its_frequency(judge, path, seen):
    vf.write_binms(path, seen, None)
    judge.refuses("--frequency", path)
    judge.images(seen.samples(), path, "--frequency", "140MHz", "--channel-width", "10MHz")
    seen.frequencies[:] = 140e6
    judge.images(seen.samples(), path, "--frequency", "0.14GHz")
    assert "for want of --channel-width" in judge.warnings


@pytest.mark.parametrize("saved", SAVED)
def test_text_as_editors_save_it(judge, path, seen, tmp_path, saved):
    vf.write_binms(path, seen)
    (path / "visibilities_img.bin").rename(path / "imaginary.bin")
    meta = (path / "meta.txt").rename(path / "sizes.txt")
    meta.write_bytes(SAVED[saved](meta.read_text()))
    (tmp_path / "paramfile").write_bytes(SAVED[saved](PARAMFILE.format(path)))
    judge.images(seen.samples(), "--paramfile", tmp_path / "paramfile")
    assert "mean nothing" not in judge.warnings


@pytest.mark.parametrize(
    "lines, cause",
    [
        ({"line1": 10**14, "line2": 12 * 10**14}, "but the meta file calls for"),
        ({"line1": 83}, "not rows x channels x correlations"),
        ({"line1": -1}, "gives -1 rows"),
        ({"line4": 5}, "gives 5 correlations"),
        ({"line10": "312,5"}, "line 10: '312,5' is not a finite number"),
        ({"line10": 0}, "largest |u| or |v| of 0"),
        ({"line12": ""}, "only 11 of the 12 numbers"),
    ],
)
def test_a_meta_file_that_cannot_be_right(judge, path, seen, lines, cause):
    edit_meta(vf.write_binms(path, seen), **lines)
    judge.refuses(cause, path)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("Datapath2 a", "no line for Datapath1"),
        ("ndatasets 2\nDatapath1 a", "no line for Datapath2"),
        ("Datapath1 a\n\ngrid_size_x 2k", "line 3: grid_size_x: '2k' is not a whole number"),
        ("Datapath1 a\nreduce_method 2", "from 0 to 1"),
        ("Datapath1 a\nDatapath1 b", "line 2: Datapath1: it was already given as a"),
        ("Datapath1", "has no value"),
        ("Datapath1 a\0", "not a text file"),
        pytest.param("#" * 2**20 + "\n", "limit of 1 MiB", id="long"),
    ],
)
def test_a_parameter_file_that_cannot_be_right(judge, tmp_path, text, cause):
    (tmp_path / "paramfile").write_text(text)
    judge.refuses(cause, "--paramfile", tmp_path / "paramfile")


@pytest.mark.parametrize("text", ["grid_size_x 16", "ndatasets 1"])
def test_a_parameter_file_of_settings_alone(judge, path, seen, tmp_path, text):
    (tmp_path / "paramfile").write_text(text)
    judge.images(seen.samples(), vf.write_binms(path, seen), "--paramfile", tmp_path / "paramfile")
    assert "needs an INPUT" in judge.run("--paramfile", tmp_path / "paramfile", status=2).stderr


def test_a_quoted_path_and_an_unknown_key(judge, seen, tmp_path):
    path = vf.write_binms(tmp_path / "run#2 of 3", seen)
    (tmp_path / "paramfile").write_text(f'datapath1 = "{path}"\ngrid_sise_x 64\n')
    judge.images(seen.samples(), "--paramfile", tmp_path / "paramfile")
    assert "grid_sise_x" in judge.warnings


def test_samples_beyond_the_first_four_thousand_million(judge, path):
    """Sparse files, in which only the last channels of the last time step are written."""
    seen, channels, steps = (
        vf.observe(steps=1, frequencies=[140e6, 140e6 + 64], correlations="XX"),
        2**16,
        3200,
    )
    rows = steps * len(seen.times)
    edit_meta(
        vf.write_binms(path, seen, None), line1=rows, line2=rows * channels, line3=channels, line5=steps
    )
    for file in path.glob("*.bin"):
        row_bytes = 8 if "coord" in file.name else 4 * channels
        parts = np.fromfile(file, "V8")
        with file.open("wb") as sparse:
            for row, part in enumerate(parts, rows - len(parts) + 1):
                sparse.seek(row * row_bytes - 8)
                sparse.write(bytes(part))
    band = ["--frequency", f"{140e6 - 64 * (channels - 2)}Hz", "--channel-width", "64Hz"]
    judge.images(seen.samples(), path, *band, "--channels", f"{channels - 2}:", "--interval", f"{steps - 1}:")
