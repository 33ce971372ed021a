"""−Δu = f on [0, 2]^d with u = 0 on the boundary, from noisy samples of f: Sobolev ridge over sine modes.

A peer takes the normal equations from one NUFFT, solves them by conjugate gradients with fast sine transforms, and
evaluates the solution with a second NUFFT.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comparison.job import Array, Inputs, Job, Peer, thread_count

Complex = NDArray[np.complex128]
Library = tuple[Callable[[Array, Complex, int], Any], Callable[[Array, Complex], Any]]  # types 1 and 2, with exp(+ikθ)
SIDE = 2.0


def inputs(size: int, dimension: int, modes: int, clustered: bool) -> Inputs:
    random = np.random.default_rng(0)
    x = SIDE * random.random((size, dimension))
    if clustered:  # nine points in ten lie in one of eight small clusters
        centres = 0.3 + 1.4 * random.random((8, dimension))
        near = centres[random.integers(8, size=size)] + 0.04 * random.standard_normal(x.shape)
        x = np.where(random.random((size, 1)) < 0.9, near.clip(0, SIDE), x)
    y = dimension * np.pi**2 * np.sin(np.pi * x).prod(axis=1) + np.sqrt(0.1) * random.standard_normal(size)
    settings = {"modes": modes, "order": 4.0, "length": 0.5, "gamma": 1e-7, "tolerance": 1e-6}
    return {"x": x, "y": y, "queries": SIDE * random.random((100_000, dimension)), **settings}


def finufft_library(tolerance: float, _scalar: type) -> Library:
    import finufft

    def run(kind: int, angles: Array, shape: tuple[int, ...], values: Complex) -> Any:
        plan = finufft.Plan(kind, shape, eps=tolerance, isign=1, nthreads=thread_count())
        plan.setpts(*(np.ascontiguousarray(column) for column in angles.T))
        return plan.execute(values)

    return (
        lambda angles, strengths, size: run(1, angles, (size,) * angles.shape[1], strengths),
        lambda angles, series: run(2, angles, series.shape, series),
    )


def ducc_library(tolerance: float, scalar: type) -> Library:
    from ducc0 import nufft

    options = {"forward": False, "epsilon": tolerance, "nthreads": thread_count()}
    return (
        lambda angles, strengths, size: nufft.nu2u(
            points=strengths, coord=angles, out=np.empty((size,) * angles.shape[1], scalar), **options
        ),
        lambda angles, series: nufft.u2nu(grid=series.astype(scalar, copy=False), coord=angles, **options),
    )


def real_sums(sums: Complex, sine: bool) -> Complex:
    """From the sums of exp(ik·θ) for −K…K to those of Π cos kθ, or of Π sin kθ, for 0…K."""
    for axis in range(sums.ndim):
        middle = sums.shape[axis] // 2
        up, down = sums.take(range(middle, 2 * middle + 1), axis), sums.take(range(middle, -1, -1), axis)
        sums = (up - down) / 2j if sine else (up + down) / 2
    return sums


def exponential_series(sines: Array) -> Complex:
    """From the coefficients of Π sin kθ for 1…K to those of exp(ik·θ) for −K…K."""
    series = sines.astype(complex)
    for axis in range(series.ndim):
        series = np.concatenate([-np.flip(series, axis), 0 * series.take([0], axis), series], axis) / 2j
    return series


def solve(
    library: Callable[[float, type], Library],
    scalar: type,
    x: Array,
    y: Array,
    queries: Array,
    modes: int,
    order: float,
    length: float,
    gamma: float,
    tolerance: float,
) -> Any:
    from scipy import fft
    from scipy.sparse.linalg import LinearOperator, cg

    type_1, type_2 = library(tolerance, scalar)
    count, d = x.shape
    strengths: Complex = np.ones(count, scalar)  # one complex transform carries both the ones and the values
    strengths.imag = y
    sums = type_1(x * (np.pi / SIDE), strengths, 4 * modes + 1).astype(complex) / count
    right_side = 2 ** (d / 2) * real_sums(sums, sine=True).imag[(slice(1, modes + 1),) * d].ravel()
    grid = (fft.next_fast_len(2 * modes + 1, real=True),) * d
    density = fft.dctn(real_sums(sums, sine=False).real, 3, grid) / np.prod(grid) / 2**d

    mu = reduce(np.add.outer, [(np.pi / SIDE * np.arange(1, modes + 1)) ** 2] * d)
    penalty = (gamma * (1 + length**2 * mu) ** order / mu**2).ravel()

    def normal(v: Array) -> Any:
        values = fft.dstn(v.reshape(mu.shape), 3, grid, workers=thread_count())
        return fft.dstn(density * values, 2, workers=thread_count())[(slice(modes),) * d].ravel() + penalty * v

    def operator(apply: Callable[[Array], Any]) -> Any:
        return LinearOperator((mu.size, mu.size), apply, dtype=float)

    forcing, status = cg(operator(normal), right_side, rtol=tolerance, M=operator(lambda v: v / (1 + penalty)))
    if status != 0:
        raise RuntimeError("conjugate gradients did not converge")
    solution = 2 ** (d / 2) * forcing.reshape(mu.shape) / mu
    return type_2(queries * (np.pi / SIDE), exponential_series(solution)).real


def poisson_job(dimension: int, modes: int, clustered: bool = False) -> Job:
    points = "clustered" if clustered else "uniform"
    return Job(
        title=f"Poisson in {dimension}-D, {modes} modes an axis, {points} points, 100,000 predictions",
        sizes=[10_000_000] if clustered else [100_000, 1_000_000, 10_000_000],
        inputs=partial(inputs, dimension=dimension, modes=modes, clustered=clustered),
        peers=[
            Peer("FINUFFT", partial(solve, finufft_library, np.complex128), ["finufft", "scipy"]),
            Peer("ducc", partial(solve, ducc_library, np.complex128), ["ducc0", "scipy"]),
            Peer("ducc in float", partial(solve, ducc_library, np.complex64), ["ducc0", "scipy"]),
        ],
        tolerance=1e-4,  # each side stops at a relative residual of 1e-6
    )
