"""Writes a few valid inputs for each fuzzer, and the words of its format, into the folder given."""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import visfiles as vf
from bursts import ser_bytes

BINMS_FILES = ["meta.txt", "?coord.bin", "*real.bin", "*img.bin", "weights.bin", "freq_file.bin"]
PARAMFILE = (
    "ndatasets 2\nDatapath1 a/ # first\r\nDatapath2 = 'b c'\ngrid_size_x 64\nufile u.bin\nlogfile x\nodd 1\n"
)
UNITS = "2asec 0.1deg 12h30m49.4s -12:23:28 -12.23.28.0 705nm 150MHz 1.5GiB 64x32 0:16 0,2,4:8 I,V,xx -7"
SOURCE_LISTS = [
    "Format = Name, Type, Patch, Ra, Dec, I, SpectralIndex='[]', ReferenceFrequency='1e8', "
    "MajorAxis, MinorAxis\n"
    ",,p,1:2:3,4.5.6\r\na,GAUSSIAN,p,1:2:3,-4.5.6,7,[-0.7,1],,20,10 # b\n",
    "# (Ra Dec I Q) = format\n1deg 2d3'4\" 5 6\n",
]
WORDS = {
    "uvfits": "NAXIS PCOUNT GCOUNT BITPIX BSCALE BZERO BLANK PTYPE PSCAL PZERO CTYPE CRVAL CDELT CRPIX TFORM "
    "TFIELDS TDIM TSCAL THEAP XTENSION BINTABLE EPOCH RADESYS UU-L NCP ANTENNA1 ANTENNA2 BAND END "
    "2147483647 1E308 -1",
    "binms": "<next> 1e308 9007199254740992 16777215 nan -1 # //",
    "paramfile": "num_threads w_support reduce_method grid_size_y num_w_planes metafile timingfile 4096 //",
    "units": "mas amin rad arcsecond km THz KB e308 9223372036854775807",
    "source_list": "POINT LogarithmicSI Orientation OrientationIsAbsolute RotationMeasure PolarizedFraction "
    "Dummy true MHz 1e308",
    "regions": "polygon point global text= icrs galactic circle ; # { } + - d r 1e308",
    "ser": r"LUCAM-RECORDER \xff\xff\xff\xff \xff\xff\xff\x7f HIERARCH CONTINUE 1.5D3 ''",
}


def uvfits_seeds(scratch):
    seen = vf.observe(antennas=3, steps=2, correlations="RR LL")
    alternate = np.arange(len(seen.times)) % 2 + 1
    parameters = [*vf.usual_parameters(seen), ["SOURCE", alternate], ["FREQSEL", alternate[::-1]]]
    sources = {"ID. NO.": np.int32([1, 2]), "SOURCE": [b"one", b"two"], "RAEPO": [1.0, 2], "DECEPO": [3.0, 4]}
    extensions = [
        vf.frequency_table([seen, seen], [seen, seen]),
        vf.binary_table("AIPS SU", sources | {"FREQOFF": np.ones((2, 2))}),
        vf.binary_table("AIPS AN", {"DIAMETER": np.float32([25])}),
        vf.binary_table("AIPS FG", {"ANTS": np.int32([[1, 0]]), "TIME RANGE": np.float32([[0, 1]])}),
    ]
    keywords = {"BUNIT": "mJy", "CUNIT4": "kHz", "VELREF": 257}
    yield vf.write_uvfits(
        scratch / "a", seen, seen, parameters=parameters, extensions=extensions, keywords=keywords
    ).read_bytes()
    for bitpix in [16, 32, -64, -32]:
        yield vf.write_uvfits(scratch / "a", seen, extensions=[], bitpix=bitpix).read_bytes()
    yield gzip.compress((scratch / "a").read_bytes())


def binms_seeds(scratch):
    for number, kind in enumerate(["<f8", "<f4", None]):
        seen = vf.observe(antennas=2, steps=2, correlations=["XX XY YX YY", "XX YY", "XX"][number])
        folder = vf.write_binms(scratch / str(number), seen, kind, spectrum=number != 1)
        yield b"<next>".join(file.read_bytes() for name in BINMS_FILES for file in sorted(folder.glob(name)))


with tempfile.TemporaryDirectory() as temporary:
    seeds = {
        "uvfits": uvfits_seeds(Path(temporary)),
        "binms": binms_seeds(Path(temporary)),
        "paramfile": [PARAMFILE.encode(encoding) for encoding in ["utf-8", "utf-8-sig", "utf-16"]],
        "units": UNITS.encode().split(),
        "source_list": [text.encode(encoding) for text in SOURCE_LISTS for encoding in ["utf-8", "utf-16"]],
        "regions": [b"fk5\npolygon(1,2,3d,4,0:0:5,-6:0:0) # text={a}; point 1h2m3s 0.1r # font='b'\n"],
        "ser": [ser_bytes(np.arange(512).reshape(2, 16, 16).astype(kind)) for kind in ["u1", "<u2", ">u2"]],
    }
    for target, inputs in seeds.items():
        corpus = Path(sys.argv[1]) / f"{target}-corpus"
        corpus.mkdir(exist_ok=True)
        corpus.with_name(f"{target}.dict").write_text(
            "".join(f'"{word}"\n' for word in WORDS[target].split())
        )
        for number, content in enumerate(inputs):
            (corpus / f"seed-{number}").write_bytes(content)
