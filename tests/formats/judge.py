"""Runs `skyfold image` on a file, and holds the result against the direct sum or the expected message."""

import json

import direct
import pytest
from astropy.io import fits
from visfiles import SCALE

SIZE = 16


class Judge:
    def __init__(self, skyfold, folder):
        self.skyfold, self.folder = skyfold, folder

    def run(self, *arguments, **options):
        usual = [
            "--size",
            SIZE,
            "--scale",
            f"{SCALE}rad",
            "--weight",
            "natural",
            "--threads",
            2,
            "--backend",
            "cpu",
        ]
        outputs = ["--name", self.folder / "out", "--report", self.folder / "report.json"]
        return self.skyfold("image", *usual, *outputs, *arguments, **options)

    def images(self, samples, *arguments, within=1e-4, **options):
        """Asserts the image of `samples`, and keeps the header, counts and warnings for a closer look."""
        self.warnings = self.run(*arguments, **options).stderr
        (path,) = self.folder.glob("out*-dirty.fits")
        pixels, self.header = fits.getdata(path, header=True)
        path.unlink()
        self.counts = json.loads((self.folder / "report.json").read_text())["visibilities"]
        expected = direct.image(samples, direct.directions((SIZE, SIZE), SCALE))
        assert direct.relative_error(pixels[0, 0], expected) < within
        assert self.counts["gridded"] == len(samples.values)
        assert abs(self.header["WSCIMGWG"] / samples.weights.sum() - 1) < max(within, 1e-6)

    def refuses(self, cause, *arguments, **options):
        result = self.run(*arguments, "--quiet", status=1, **options)
        (line,) = (line for line in result.stderr.splitlines() if line.startswith("skyfold"))
        assert cause in line
        assert not list(self.folder.glob("out*"))


@pytest.fixture
def judge(skyfold, tmp_path):
    return Judge(skyfold, tmp_path)
