"""A plan as a solver's operator: its Hessian, new weights, several correlations, and Ctrl-C."""

import numpy as np
import package
import pytest
from astropy import units
from package import REAL, SIZE, error, problem

skyfold = package.load()


@pytest.mark.parametrize("dtype", REAL)
def test_the_hessian_weights_once(dtype):
    shared, vis, model = problem(dtype)
    shared["mask"] = vis.real > -1
    truth = skyfold.vis2dirty(**shared, **SIZE, vis=skyfold.dirty2vis(**shared, dirty=model), wgt=np.abs(vis))
    with skyfold.Plan(**shared, **SIZE, wgt=np.abs(vis)) as plan:
        assert error(plan.hessian(model), truth) < shared["epsilon"]
        assert plan.hessian(model, dirty=model) is model
    assert error(model, truth) < shared["epsilon"]


def test_new_weights_give_what_a_new_plan_gives():
    """Also where they bring in samples that had none, and where they leave out one that is NaN."""
    shared, vis, model = problem()
    shared["mask"] = vis.imag < 1
    first, second = np.maximum(vis.real, 0), np.maximum(-vis.real, 0)
    with skyfold.Plan(**shared, **SIZE, wgt=first) as plan:
        for wgt in 2 * first, second, None, first:
            plan.set_weights(wgt)
            spoilt = vis if wgt is None else np.where(wgt, vis, np.nan)
            with skyfold.Plan(**shared, **SIZE, wgt=wgt) as fresh:
                for name, given in ("vis2dirty", spoilt), ("dirty2vis", model), ("hessian", model):
                    assert error(getattr(plan, name)(given), getattr(fresh, name)(given)) < 2e-9, name


@pytest.mark.parametrize("stacked", ["vis", "wgt", "mask", "vis wgt", "vis wgt mask"])
def test_a_leading_axis_gives_each_correlation_its_own_result(stacked):
    shared, problems = problem()[0], [problem(seed=seed) for seed in range(3)]
    each = [{"vis": v, "dirty": d, "wgt": np.abs(v), "mask": v.imag > 0} for _, v, d in problems]
    names = stacked.replace("vis", "vis dirty").split()
    each = [each[0] | {name: one[name] for name in names} for one in each]
    together = each[0] | {name: np.stack([one[name] for one in each]) for name in names}
    for function, result in (skyfold.vis2dirty, "dirty"), (skyfold.dirty2vis, "vis"):
        size = SIZE if result == "dirty" else {}
        found, *truths = (function(**shared, **size, **one | {result: None}) for one in (together, *each))
        assert error(found, np.stack(truths)) < 2e-9


def test_leading_axes_must_agree():
    shared, vis, _ = problem()
    with pytest.raises(ValueError, match=r"vis has the shape \(2, 300, 3\); it must be \(4, 300, 3\)"):
        skyfold.vis2dirty(**shared, **SIZE, vis=np.stack([vis] * 2), wgt=np.ones((4, 300, 3)))


@pytest.mark.parametrize(("name", "threads"), [("vis2dirty", 1), ("dirty2vis", 2), ("hessian", 1)])
def test_a_signal_stops_a_transform_part_way_and_the_plan_works_on(name, threads):
    """A field that reaches the horizon has many planes."""
    shared, vis, _ = problem(np.complex64)
    shared |= {"npix_x": 512, "npix_y": 512, "nthreads": threads}
    given = vis if name == "vis2dirty" else np.ones((512, 512), np.float32)
    with skyfold.Plan(**shared, dtype=vis.dtype) as plan:
        truth = getattr(plan, name)(given)
        result = np.full_like(truth, np.nan)
        with package.interrupted_after(0.004):
            getattr(plan, name)(given, **{"vis" if name == "dirty2vis" else "dirty": result})
        assert not error(result, truth) < 0.01
        assert error(getattr(plan, name)(given), truth) < 1e-5


@pytest.mark.parametrize("misuse", ["close", "hessian"])
def test_a_handler_cannot_take_the_plan_from_under_its_call(misuse):
    shared, _, _ = problem(np.complex64)
    model = np.ones((512, 512), np.float32)

    def handle(*_):
        with pytest.raises(RuntimeError, match="in the middle of its own call"):
            getattr(plan, misuse)(*[model][misuse == "close" :])
        raise KeyboardInterrupt

    plan = skyfold.Plan(**shared, npix_x=512, npix_y=512, dtype=model.dtype)
    with plan, package.interrupted_after(0.02, handle):
        plan.hessian(model)


def test_quantities_are_converted():
    shared, vis, _ = problem()
    other = shared | {"uvw": shared["uvw"] / 1e3 * units.km, "freq": shared["freq"] / 1e6 * units.MHz}
    assert error(*(skyfold.vis2dirty(**given, **SIZE, vis=vis) for given in (other, shared))) < 1e-9
