"""A thin-plate spline through scattered points of the plane, evaluated at 100,000 others."""

from typing import Any

import numpy as np

from comparison.job import Array, Inputs, Job, Peer


def inputs(size: int) -> Inputs:
    random = np.random.default_rng(0)
    x = random.random((size, 2))
    return {"x": x, "y": np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]), "queries": random.random((100_000, 2))}


def with_scipy(x: Array, y: Array, queries: Array) -> Any:
    from scipy.interpolate import RBFInterpolator

    spline = RBFInterpolator(x, y, kernel="thin_plate_spline", degree=1)
    return spline(queries)


JOB = Job(
    title="Thin-plate spline, 10⁵ predictions",
    sizes=[400, 4000],
    inputs=inputs,
    peers=[Peer("SciPy", with_scipy, ["scipy"])],
    tolerance=1e-7,
)
