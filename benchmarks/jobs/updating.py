"""A fit, then fifty steps that each predict the mean and variance of a new row, and then learn it."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs import _regression
from jobs._matern import matern

STEPS = 50


def inputs(size: int) -> Inputs:
    given = dict(_regression.inputs(size + STEPS, dimension=3))
    del given["queries"]
    return {**given, "steps": STEPS}


def with_scipy(x: Array, y: Array, length: float, noise: float, steps: int) -> Array:
    """The factor is packed by rows, so that a new row is appended in place. One solve serves the whole step."""
    from scipy.linalg import blas, lapack

    first = len(y) - steps
    packed = np.empty(len(y) * (len(y) + 1) // 2)
    factor = _regression.lower_factor(matern(x[:first], x[:first], length), noise)
    packed[: first * (first + 1) // 2] = lapack.dtrttp(factor.T)[0]
    whitened = np.concatenate([blas.dtpsv(first, packed, y[:first], trans=1), np.empty(steps)])
    answer = np.empty((steps, 2))
    for n in range(first, len(y)):
        row = blas.dtpsv(n, packed, matern(x[n : n + 1], x[:n], length)[0], trans=1)
        mean, variance = answer[n - first] = row @ whitened[:n], 1 - row @ row
        start = n * (n + 1) // 2
        packed[start : start + n + 1] = np.append(row, np.sqrt(variance + noise))
        whitened[n] = (y[n] - mean) / packed[start + n]
    return answer


JOB = Job(
    title="Matérn GP, then 50 steps of predicting and learning one row",
    sizes=[30, 300, 3000],
    inputs=inputs,
    peers=[Peer("SciPy", with_scipy, ["scipy"])],
    tolerance=1e-7,
)
