"""Matérn 5/2 with unit variance, as the peers of several jobs need it."""

from typing import Any

import numpy as np

from comparison.job import Array


def matern(a: Array, b: Array, length: float) -> Array:
    """The kernel matrix, computed in place as far as NumPy allows."""
    from scipy.spatial.distance import cdist

    a, b = (points * float(np.sqrt(5) / length) for points in (a, b))
    z: Array
    if a.shape[1] < 16 and a.dtype == np.float64:
        z = cdist(a, b)
    else:  # one product is faster, though less accurate
        z = (-2 * a) @ b.T
        z += np.square(a).sum(axis=1)[:, None]
        z += np.square(b).sum(axis=1)
        np.sqrt(np.maximum(z, 0, out=z), out=z)
    polynomial = z / 3
    polynomial += 1
    polynomial *= z
    polynomial += 1
    polynomial *= np.exp(np.negative(z, out=z), out=z)
    return polynomial


def gpytorch_model(x: Array, y: Array, length: float | Array, noise: float) -> Any:
    """An exact GP with zero mean, in double. Its attribute `kernel` may be wrapped or replaced."""
    import gpytorch
    import torch

    class ZeroMean(gpytorch.models.ExactGP):  # type: ignore[misc]
        def forward(self, points: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(points.new_zeros(len(points)), self.kernel(points))

    model = ZeroMean(torch.from_numpy(x), torch.from_numpy(y), gpytorch.likelihoods.GaussianLikelihood())
    model.kernel = gpytorch.kernels.MaternKernel(nu=2.5, ard_num_dims=np.size(length) if np.ndim(length) else None)
    model.double()
    model.kernel.lengthscale = torch.as_tensor(length, dtype=torch.float64)
    model.likelihood.noise = torch.as_tensor(noise, dtype=torch.float64)
    return model
