"""Fifty draws from an exact Gaussian process on 500 rows. The size is the number of query points."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs import _regression
from jobs._matern import matern


def inputs(size: int) -> Inputs:
    return {**_regression.inputs(500, dimension=3, queries=size), "draws": 50}


def with_scipy(x: Array, y: Array, queries: Array, length: float, noise: float, draws: int) -> Array:
    from scipy.linalg import blas

    mean, cross = _regression.mean_and_whitened(x, y, queries, length, noise)
    covariance = blas.dsyrk(-1, cross, 1, matern(queries, queries, length).T, trans=1, lower=1, overwrite_c=1)
    factor = _regression.lower_factor(covariance.T, 0)
    normals = np.random.default_rng(0).standard_normal((draws, len(queries))).T
    result: Array = mean[:, None] + blas.dtrmm(1, factor, normals, lower=1)
    return result


def spread_difference(ours: Array, theirs: Array, _inputs: Inputs) -> float:
    """The draws differ, so this compares their variances, averaged over the points."""
    return abs(float(ours.var(axis=1).mean() / theirs.var(axis=1).mean()) - 1)


JOB = Job(
    title="Matérn GP on 500 rows, 50 draws at this many points",
    sizes=[300, 3000, 15_000],
    inputs=inputs,
    peers=[Peer("SciPy", with_scipy, ["scipy"])],
    tolerance=0.1,
    disagreement=spread_difference,
)
