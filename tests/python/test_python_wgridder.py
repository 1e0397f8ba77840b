"""skyfold.wgridder in the place of ducc0's module: called as its clients call it, and put there for them."""

import inspect
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import package
import pytest
from package import GRID, REAL, SIZE, error, problem

ducc = pytest.importorskip("ducc0.wgridder")
package.load()
wgridder = pytest.importorskip("skyfold.wgridder")


def both(name, *arguments, **keywords):
    """Our result and ducc0's."""
    modules = (m.experimental if name.endswith("_bda") else m for m in (wgridder, ducc))
    ours, theirs = (getattr(module, name)(*arguments, **keywords) for module in modules)
    assert ours.dtype == theirs.dtype
    return ours, theirs


@pytest.mark.parametrize("name", ["vis2dirty", "dirty2vis", "ms2dirty", "dirty2ms"])
def test_signatures_are_those_of_ducc(name):
    """By the first line of its docstring. Only a parameter that it needs may have a default here."""
    line = re.sub(r"\[[^()]*?\]", "", getattr(ducc, name).__doc__.splitlines()[0])
    theirs = dict(re.findall(r"(\w+): [^=,]*?(?: = ([^,)]*))?[,)]", line))
    ours = inspect.signature(getattr(wgridder, name)).parameters
    assert list(ours) == list(theirs) if name.count("ms") else set(ours) == set(theirs)
    defaults = {key: text for key, text in theirs.items() if text}
    assert {key: repr(ours[key].default) for key in defaults} == defaults


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize(
    "with_w", [(), (False,), (True, 2, 0, np.arange(900, dtype="u1").reshape(300, 3) % 3)]
)
def test_arguments_go_by_position(dtype, with_w):
    shared, vis, dirty = problem(dtype)
    first, last = (shared["uvw"], shared["freq"]), (*GRID.values(), 0, 0, shared["epsilon"], *with_w)
    assert error(*both("ms2dirty", *first, vis, np.abs(vis), *SIZE.values(), *last)) < 2 * shared["epsilon"]
    assert error(*both("dirty2ms", *first, dirty, None, *last)) < 2 * shared["epsilon"]


@pytest.mark.parametrize(
    "change",
    [{}, {"epsilon": 2e-13}, {"epsilon": 2e-13, "do_wgridding": True}, {"pixsize_x": 1.0, "pixsize_y": 0.5}],
)
def test_keywords_have_its_defaults_and_its_range(change):
    shared, vis, dirty = problem()
    shared |= change
    shared["uvw"] *= GRID["pixsize_x"] / shared["pixsize_x"]
    assert error(*both("vis2dirty", **shared, **SIZE, vis=vis)) < 2 * shared["epsilon"]
    assert error(*both("dirty2vis", **shared, dirty=dirty)) < 2 * shared["epsilon"]


def test_a_sample_that_is_nan_is_left_out():
    shared, vis, dirty = problem()
    shared |= {"wgt": np.abs(vis), "mask": (vis.real > -1).view("u1"), "do_wgridding": True}
    vis[3:9], shared["wgt"][20:25] = np.nan, np.nan
    assert error(*both("vis2dirty", **shared, **SIZE, vis=vis)) < 2 * shared["epsilon"]
    assert error(*both("dirty2vis", **shared, dirty=dirty)) < 2 * shared["epsilon"]


def test_it_takes_what_ducc_takes():
    shared, vis, _ = problem(np.complex64)
    shared |= {"epsilon": np.float32(1e-6), "nthreads": 5000}
    vis[5], shared["uvw"][5] = 0, np.nan
    assert error(*both("vis2dirty", **shared, **SIZE, vis=vis)) < 2e-6


def test_rows_may_have_their_own_channels():
    shared, _, dirty = problem()
    random = np.random.default_rng(3)
    ids, counts = random.integers(0, 3, 300).astype(np.uint64), np.array([1, 4, 2], np.uint64)
    vis = random.normal(size=(int(counts[ids].sum()), 2)) @ [1, 1j]
    del shared["freq"]
    shared |= {"freqlist_id": ids, "freqlist_nfreqs": counts, "freqlist_freqs": np.linspace(2e8, 3e8, 7)}
    shared |= {"wgt": np.abs(vis), "mask": (vis.real > -1).view("u1"), "do_wgridding": True}
    assert error(*both("vis2dirty_bda", **shared, **SIZE, vis=vis)) < 2 * shared["epsilon"]
    assert error(*both("dirty2vis_bda", **shared, dirty=dirty)) < 2 * shared["epsilon"]
    with pytest.raises(RuntimeError, match="freqlist_id must give each row"):
        wgridder.experimental.dirty2vis_bda(**shared | {"freqlist_id": ids + 1}, dirty=dirty)


@pytest.mark.parametrize(
    "change", [{"freq": np.ones(2)}, {"epsilon": 1e-20}, {"vis": np.zeros((300, 3))}, {"flip_x": True}]
)
def test_errors_are_caught_as_its_errors_are(change):
    shared, vis, _ = problem()
    arguments = shared | SIZE | {"vis": vis} | change
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        ducc.vis2dirty(**arguments)
    with pytest.raises(theirs.type, match=next(iter(change)).replace("freq", "shape")):
        wgridder.vis2dirty(**arguments)


def test_threads_may_call_at_once_with_jobs_of_any_size():
    def check(seed):
        shared, vis, _ = problem(rows=[30, 5000][seed % 2], seed=seed)
        return error(*both("vis2dirty", **shared, **SIZE, vis=vis, do_wgridding=True, nthreads=2))

    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(check, range(24))) < 2e-9


CLIENT = """
import multiprocessing, sys
import numpy as np
from ducc0.wgridder.experimental import vis2dirty
import ducc0.fft

def centre(flux):
    return round(vis2dirty(uvw=np.ones((1, 3)), freq=np.ones(1), vis=np.full((1, 1), flux + 0j), npix_x=32,
                           npix_y=32, pixsize_x=0.01, pixsize_y=0.01, epsilon=1e-6, nthreads=2)[16, 16])

if __name__ == "__main__":
    results = [centre(1)]
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            results += pool.map(centre, [2])
    print(sys.argv[1:], results, ducc0.fft.good_size(97))
    sys.exit(7)
"""


@pytest.mark.parametrize("program", [["client.py"], ["-m", "client"]])
def test_an_unchanged_program_and_its_workers_run_on_skyfold(launch, tmp_path, program):
    (tmp_path / "client.py").write_text(CLIENT)
    env = {"PYTHONPATH": str(package.FOLDER), "SKYFOLD_WGRIDDER_LOG": "calls"}
    result = launch(sys.executable, "-m", "skyfold.wgridder", *program, "-m", env=env, cwd=tmp_path, status=7)
    assert result.stdout == "['-m'] [1, 2, 2] 98\n"
    assert len(set(re.findall(r"vis2dirty: 1 samples.*process (\d+)", (tmp_path / "calls").read_text()))) == 3


def test_threads_may_be_the_first_to_import_ducc(launch):
    script = """
from concurrent.futures import ThreadPoolExecutor
print(*set(ThreadPoolExecutor(4).map(lambda _: __import__("ducc0").wgridder.__name__, range(4))))
"""
    result = launch(
        sys.executable, "-um", "skyfold.wgridder", "-c", script, env={"PYTHONPATH": str(package.FOLDER)}
    )
    assert result.stdout == "skyfold.wgridder\n"


@pytest.mark.parametrize("first", ["import ducc0", "sys.path[:] = [p for p in sys.path if 'venv' not in p]"])
def test_install_works_with_ducc_or_without(launch, first):
    script = f"""
import sys, skyfold.wgridder
{first}
skyfold.wgridder.install()
import ducc0.wgridder.experimental
from ducc0.wgridder import ms2dirty
print(ms2dirty.__module__, ducc0.wgridder.experimental.__name__)
"""
    result = launch(sys.executable, "-c", script, env={"PYTHONPATH": str(package.FOLDER)})
    assert result.stdout == "skyfold.wgridder._calls skyfold.wgridder.experimental\n"
