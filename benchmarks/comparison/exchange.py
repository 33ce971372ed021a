"""Passes inputs and answers between processes, as files. support/job.hpp is the other end."""

import pickle
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from comparison.job import Array, Inputs


def write_matrix(path: Path, values: ArrayLike) -> None:
    matrix = np.atleast_1d(np.asarray(values, dtype=np.float64))
    matrix = matrix.reshape(len(matrix), -1)
    with path.open("wb") as file:
        np.array(matrix.shape, dtype=np.int64).tofile(file)
        matrix.ravel(order="F").tofile(file)


def read_matrix(path: Path) -> Array:
    with path.open("rb") as file:
        rows, columns = np.fromfile(file, dtype=np.int64, count=2)
        return np.fromfile(file, dtype=np.float64).reshape((rows, columns), order="F")


def write_inputs(folder: Path, inputs: Inputs) -> None:
    """Each side gets the layout that is natural to it: columns for Eigen, and the arrays as they are for NumPy."""
    for name, values in inputs.items():
        write_matrix(folder / f"{name}.input", values)
    with (folder / "inputs.pickle").open("wb") as file:
        pickle.dump(dict(inputs), file, protocol=pickle.HIGHEST_PROTOCOL)


def read_inputs(folder: Path) -> Inputs:
    with (folder / "inputs.pickle").open("rb") as file:
        inputs: Inputs = pickle.load(file)
    return inputs
