"""An exact Gaussian process: the fit, then mean and variance at 2,000 points."""

from functools import partial
from typing import cast

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs._matern import gpytorch_model, matern


def inputs(size: int, dimension: int, queries: int = 2000) -> Inputs:
    random = np.random.default_rng(0)
    x = random.random((size, dimension))
    y = np.sin(6 * x).sum(axis=1) + 0.1 * random.standard_normal(size)
    length = 0.3 * np.sqrt(dimension / 3)
    return {"x": x, "y": y, "queries": random.random((queries, dimension)), "length": length, "noise": 0.01}


def lower_factor(covariance: Array, noise: float) -> Array:
    """The Cholesky factor of covariance + noise I, in the same memory."""
    from scipy.linalg import cholesky

    covariance[np.diag_indices_from(covariance)] += noise
    factor: Array = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)  # LAPACK's layout
    return factor


def mean_and_whitened(x: Array, y: Array, queries: Array, length: float, noise: float) -> tuple[Array, Array]:
    from scipy.linalg import solve_triangular

    factor = lower_factor(matern(x, x, length), noise)
    cross = solve_triangular(factor, matern(queries, x, length).T, lower=True, overwrite_b=True, check_finite=False)
    return solve_triangular(factor, y, lower=True, check_finite=False) @ cross, cross


def with_scipy(x: Array, y: Array, queries: Array, length: float, noise: float) -> Array:
    mean, cross = mean_and_whitened(x, y, queries, length, noise)
    return np.column_stack([mean, 1 - np.einsum("iq,iq->q", cross, cross)])


def with_scipy_in_float(x: Array, y: Array, queries: Array, length: float, noise: float) -> Array:
    points, values, asked = (cast(Array, a.astype(np.float32)) for a in (x, y, queries))
    return with_scipy(points, values, asked, length, noise)


def with_scikit_learn(x: Array, y: Array, queries: Array, length: float, noise: float) -> Array:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    regressor = GaussianProcessRegressor(Matern(length_scale=length, nu=2.5), alpha=noise, optimizer=None).fit(x, y)
    mean, sd = regressor.predict(queries, return_std=True)
    return np.column_stack([mean, np.square(sd)])


def with_gpytorch(x: Array, y: Array, queries: Array, length: float, noise: float) -> Array:
    import gpytorch
    import torch

    model = gpytorch_model(x, y, length, noise).eval()
    with torch.no_grad(), gpytorch.settings.max_cholesky_size(len(x) + len(queries)):  # exact, not iterative
        posterior = model(torch.from_numpy(queries))
        return np.column_stack([posterior.mean.numpy(), posterior.variance.numpy()])


def regression_job(title: str, sizes: list[int], dimension: int, single: bool = False) -> Job:
    peers = [Peer("SciPy", with_scipy_in_float if single else with_scipy, ["scipy"])]
    if not single:
        peers += [
            Peer("scikit-learn", with_scikit_learn, ["scikit-learn"], 5000),
            Peer("GPyTorch", with_gpytorch, ["gpytorch"], 2000),
        ]
    return Job(
        title=title,
        sizes=sizes,
        inputs=partial(inputs, dimension=dimension),
        peers=peers,
        tolerance=2e-2 if single else 1e-7,  # in float, a variance is a difference with few digits left
        operations=None if single else lambda n: n**3 / 3 + 2000 * n**2,
    )
