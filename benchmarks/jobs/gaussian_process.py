"""An exact Gaussian process in three dimensions: the fit, then mean and variance at 2,000 points."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs._matern import gpytorch_model, matern


def inputs(size: int) -> Inputs:
    random = np.random.default_rng(0)
    x = random.random((size, 3))
    y = np.sin(6 * x).sum(axis=1) + 0.1 * random.standard_normal(size)
    return {"x": x, "y": y, "queries": random.random((2000, 3)), "length": 0.3, "noise": 0.01}


def with_scipy(x: Array, y: Array, queries: Array, length: float, noise: float) -> Array:
    from scipy.linalg import cholesky, solve_triangular

    gram = matern(x, x, length).T  # LAPACK's layout, so that nothing is copied
    gram[np.diag_indices_from(gram)] += noise
    factor = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    cross = solve_triangular(factor, matern(queries, x, length).T, lower=True, overwrite_b=True, check_finite=False)
    mean = solve_triangular(factor, y, lower=True, check_finite=False) @ cross
    return np.column_stack([mean, 1 - np.einsum("iq,iq->q", cross, cross)])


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


JOB = Job(
    title="Matérn GP, mean and variance at 2,000 points",
    sizes=[200, 2000, 5000, 10_000],
    inputs=inputs,
    peers=[
        Peer("SciPy", with_scipy, ["scipy"]),
        Peer("scikit-learn", with_scikit_learn, ["scikit-learn"]),
        Peer("GPyTorch", with_gpytorch, ["gpytorch"], 2000),
    ],
    tolerance=1e-7,
    operations=lambda n: n**3 / 3 + 2000 * n**2,
)
