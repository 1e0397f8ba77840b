"""Planned calls on arrays in device memory, beside cuFINUFFT's on the same samples.

The peer's plans are made beforehand too. It is given only the samples that have weight, already weighted and
folded to w >= 0, and its results are left complex and unweighted. It runs with the fastest of its settings.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import Any

import cufinufft
import cupy
import direct
import numpy as np
import skyfold
from cases import Array, Case, match_error

EPSILON = 1e-4
SETTINGS = [{"upsampfac": factor, "gpu_method": method} for factor, method in product((2.0, 1.25), (1, 2, 3))]


@dataclass
class Call:
    run: Callable[[], Any]
    error_of: Callable[[Array], float]

    def seconds(self) -> float:
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        self.run()
        cupy.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    def error(self) -> float:
        return self.error_of(self.run().get())


def image_error(case: Case, image: Array) -> float:
    """Of an image [x][y] that is not normalised."""
    pixels = image.real.reshape(case.pixels, case.pixels).T
    return case.image_error(pixels / case.rows.weights.sum(dtype=float), "natural")


def ours(case: Case, predicts: bool, epsilon: float) -> Call:
    rows = case.rows
    plan = skyfold.Plan(
        uvw=rows.uvw,
        freq=rows.frequencies,
        wgt=rows.weights.astype(np.float32),
        npix_x=case.pixels,
        npix_y=case.pixels,
        pixsize_x=case.scale,
        pixsize_y=case.scale,
        epsilon=epsilon,
        do_wgridding=not case.is_flat,
        flip_v=True,
        divide_by_n=False,
        nthreads=0,
        backend="cuda",
    )
    values, image = cupy.asarray(rows.values.astype(np.complex64)), cupy.asarray(case.model.T.copy())
    if predicts:
        return Call(lambda: plan.dirty2vis(image, vis=values), case.prediction_error)
    return Call(lambda: plan.vis2dirty(values, dirty=image), lambda result: image_error(case, result))


class Peer:
    """Types 1 and 2 where the case has no w, and else type 3 between the samples and the pixels."""

    def __init__(self, case: Case) -> None:
        rows, self.case = case.rows, case
        row, channel = self.used = np.nonzero(rows.weights)
        self.folded = rows.uvw[row, 2] < 0
        turns = np.where(self.folded, -1, 1) * rows.frequencies[channel] / direct.LIGHT_SPEED
        axes = (case.scale, -case.scale) if case.is_flat else (1, -1, 1)
        self.points = [self.upload(2 * np.pi * by * turns * rows.uvw[row, i]) for i, by in enumerate(axes)]
        x, y = np.meshgrid(*[(np.arange(case.pixels) - case.pixels // 2) * case.scale] * 2, indexing="ij")
        self.pixels = [self.upload(axis) for axis in (x, y, 1 - np.sqrt(1 - x**2 - y**2))]
        self.values = cupy.asarray(self.fold(rows.values[self.used] * rows.weights[self.used]))

    @staticmethod
    def upload(reals: Array) -> Any:
        return cupy.asarray(reals.astype(np.float32).ravel())

    def fold(self, values: Array) -> Array:
        return np.where(self.folded, values.conj(), values).astype(np.complex64)

    def prediction_error(self, values: Array) -> float:
        weights = self.case.rows.weights
        whole = np.zeros(weights.shape, np.complex64)
        whole[self.used] = self.fold(values) * weights[self.used]
        return self.case.prediction_error(whole)

    def call(self, predicts: bool, settings: dict[str, Any]) -> Call:
        case, sign = self.case, -1 if predicts else 1
        model = case.model.T.astype(np.complex64, order="C")
        if case.is_flat:
            plan = cufinufft.Plan(1 + predicts, model.shape, eps=EPSILON, isign=sign, **settings)
            plan.setpts(*self.points)
        else:
            plan, model = cufinufft.Plan(3, 3, eps=EPSILON, isign=sign, **settings), model.ravel()
            plan.setpts(*(self.pixels + self.points if predicts else self.points + self.pixels))
        given = cupy.asarray(model) if predicts else self.values
        result = plan.execute(given)
        error_of = self.prediction_error if predicts else lambda image: image_error(case, image)
        return Call(lambda: plan.execute(given, out=result), error_of)

    def best(self, predicts: bool) -> dict[str, Any] | None:
        """None if no setting fits in the GPU, or comes near epsilon."""
        trials = []
        for index, settings in enumerate(SETTINGS):
            try:
                call = self.call(predicts, settings)
            except (RuntimeError, MemoryError):
                continue
            if call.error() < 30 * EPSILON:
                trials.append((min(call.seconds() for _ in range(3)), index))
            del call
        return SETTINGS[min(trials)[1]] if trials else None


def race(peer: Peer, predicts: bool, repeats: int) -> list[str]:
    case, settings = peer.case, peer.best(predicts)
    theirs, epsilon = peer.call(predicts, settings) if settings else None, EPSILON
    if theirs:
        epsilon = match_error(lambda tried: ours(case, predicts, tried).error(), EPSILON, theirs.error())
    own = ours(case, predicts, epsilon)
    error = own.error()
    rounds = [(own.seconds(), theirs.seconds() if theirs else np.nan) for _ in range(repeats)]
    seconds, their_seconds = np.median(rounds, axis=0)
    cells = [
        f"{np.count_nonzero(case.rows.weights) / seconds / 1e9:.2f}",
        f"{1e3 * seconds:.1f}",
        f"{error:.1e}",
    ]
    if not theirs:
        return [*cells, "failed", "-", "-"]
    ratio = median(slow / fast for fast, slow in rounds)
    return [*cells, f"{1e3 * their_seconds:.1f} {settings}", f"{theirs.error():.1e}", f"{ratio:.2f}"]


def calls(cases: list[Case], repeats: int) -> Iterator[list[str]]:
    yield ["Set", "w", "Call", "1e9 samples/s", "ms", "Error", "cuFINUFFT's ms", "Its error", "Ratio"]
    for case, is_flat in product(cases, (True, False)):
        peer = Peer(Case(case.name, case.folder, is_flat=is_flat))
        for predicts, call in enumerate(("vis2dirty", "dirty2vis")):
            yield [case.name, "no" if is_flat else "yes", call, *race(peer, bool(predicts), repeats)]
