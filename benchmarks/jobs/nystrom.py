"""Subset of regressors in three dimensions with 1,000 given inducing points: the fit, then the mean at 2,000 points."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs._matern import gpytorch_model, matern


def inputs(size: int) -> Inputs:
    random = np.random.default_rng(0)
    x = random.random((size, 3))
    y = np.sin(6 * x).sum(axis=1) + 0.1 * random.standard_normal(size)
    queries = random.random((2000, 3))
    return {"x": x, "y": y, "queries": queries, "inducing": x[:1000].copy(), "length": 0.3, "noise": 0.01}


def with_scipy(x: Array, y: Array, queries: Array, inducing: Array, length: float, noise: float) -> Array:
    from scipy.linalg import cholesky, solve, solve_triangular

    factor = cholesky(matern(inducing, inducing, length), lower=True)

    def features(points: Array) -> Array:
        columns = matern(points, inducing, length).T  # LAPACK's layout, so that nothing is copied
        whitened: Array = solve_triangular(factor, columns, lower=True, overwrite_b=True, check_finite=False)
        return whitened

    precision = noise * np.eye(len(inducing))
    projection = np.zeros(len(inducing))
    for first in range(0, len(x), 2048):
        block = features(x[first : first + 2048])
        precision += block @ block.T
        projection += block @ y[first : first + 2048]
    mean: Array = solve(precision, projection, assume_a="pos") @ features(queries)
    return mean


def with_gpytorch(x: Array, y: Array, queries: Array, inducing: Array, length: float, noise: float) -> Array:
    import gpytorch
    import torch

    model = gpytorch_model(x, y, length, noise)
    model.kernel = gpytorch.kernels.InducingPointKernel(model.kernel, torch.from_numpy(inducing), model.likelihood)
    model.eval()
    settings = gpytorch.settings
    with torch.no_grad(), settings.sgpr_diagonal_correction(False), settings.skip_posterior_variances():
        mean: Array = model(torch.from_numpy(queries)).mean.numpy()
        return mean


JOB = Job(
    title="Nyström, 1,000 inducing points, mean at 2,000 points",
    sizes=[20_000, 200_000],
    inputs=inputs,
    peers=[Peer("SciPy", with_scipy, ["scipy"]), Peer("GPyTorch", with_gpytorch, ["gpytorch"], 50_000)],
    tolerance=1e-6,
    operations=lambda n: 2 * n * 1000**2,
)
