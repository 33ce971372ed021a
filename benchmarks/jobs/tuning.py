"""Maximum likelihood for Matérn 5/2 with a length scale for each of seven axes. The answer is the maximum."""

from typing import Any

import numpy as np

from comparison.job import Array, Inputs, Job, Peer
from jobs._matern import gpytorch_model, matern

FIRST_NOISE = 0.1


def inputs(size: int) -> Inputs:
    """A noisy draw from the model itself, so that the optimum lies well within the peers' default bounds."""
    random = np.random.default_rng(0)
    x = random.random((size, 7))
    scaled = x / np.geomspace(0.5, 4, 7)
    y = np.linalg.cholesky(matern(scaled, scaled, 1) + 0.01 * np.eye(size)) @ random.standard_normal(size)
    return {"x": x, "y": (y - y.mean()) / y.std()}


def with_scikit_learn(x: Array, y: Array) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    signal = ConstantKernel() * Matern(length_scale=np.ones(x.shape[1]), nu=2.5)
    return [GaussianProcessRegressor(signal + WhiteKernel(FIRST_NOISE)).fit(x, y).log_marginal_likelihood_value_]


def with_gpytorch(x: Array, y: Array) -> Any:
    import gpytorch
    import torch

    model = gpytorch_model(x, y, np.ones(x.shape[1]), FIRST_NOISE)
    model.kernel = gpytorch.kernels.ScaleKernel(model.kernel).double()
    mean_likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    search = torch.optim.LBFGS(model.parameters(), max_iter=200, tolerance_change=1e-6, line_search_fn="strong_wolfe")
    seen = []

    def closure() -> Any:
        search.zero_grad()
        cost = -mean_likelihood(model(model.train_inputs[0]), model.train_targets)
        cost.backward()
        seen.append(-len(y) * cost.item())
        return cost

    with gpytorch.settings.max_cholesky_size(len(y)):  # exact, not iterative
        search.step(closure)
    return [max(seen)]


def shortfall(ours: Array, theirs: Array, _inputs: Inputs) -> float:
    """By how much mercer's maximum is the lower. A peer that stops short is timed all the same."""
    return max(0.0, float(theirs.item() - ours.item()))


JOB = Job(
    title="Tuning seven length scales",
    sizes=[1500],
    inputs=inputs,
    peers=[Peer("scikit-learn", with_scikit_learn, ["scikit-learn"]), Peer("GPyTorch", with_gpytorch, ["gpytorch"])],
    tolerance=0.01,
    disagreement=shortfall,
)
