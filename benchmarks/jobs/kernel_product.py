"""One product with a Matérn 5/2 Gram matrix that is never stored: the step of the iterative solver."""

import numpy as np

from comparison.job import Array, Inputs, Job, Peer


def inputs(size: int) -> Inputs:
    random = np.random.default_rng(0)
    return {"x": random.standard_normal((size, 8)), "v": random.standard_normal(size), "length": 3.0}


def with_keops(x: Array, v: Array, length: float) -> Array:
    from pykeops.numpy import LazyTensor

    scaled = np.ascontiguousarray(x * (np.sqrt(5) / length))
    squares = LazyTensor(scaled[:, None, :]).sqdist(LazyTensor(scaled[None, :, :]))
    z = squares.sqrt()
    return np.asarray(((1 + z + squares * (1 / 3)) * (-z).exp()) @ v)


JOB = Job(
    title="Matrix-free Matérn product, 8 inputs",
    sizes=[3600, 36_000],
    inputs=inputs,
    peers=[Peer("KeOps", with_keops, ["pykeops"])],
    tolerance=1e-10,
)
