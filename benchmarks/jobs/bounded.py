"""The smoothest function within epsilon of the data, which is support vector regression without slack."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer


def inputs(size: int) -> Inputs:
    random = np.random.default_rng(0)
    x = random.random((size, 2))
    y = np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + random.uniform(-0.04, 0.04, size)
    return {"x": x, "y": y, "queries": random.random((2000, 2)), "length": 0.15, "epsilon": 0.05}


def with_libsvm(x: Array, y: Array, queries: Array, length: float, epsilon: float) -> Array:
    from sklearn.svm import SVR

    machine = SVR(kernel="rbf", gamma=1 / (2 * length**2), epsilon=epsilon, C=1e9, tol=1e-6, cache_size=4000)
    return np.asarray(machine.fit(x, y).predict(queries))


JOB = Job(
    title="Smoothest function within ε of the data",
    sizes=[2000, 20_000],
    inputs=inputs,
    peers=[Peer("libsvm", with_libsvm, ["scikit-learn"])],
    tolerance=1e-3,  # libsvm keeps its kernel entries in single precision
)
