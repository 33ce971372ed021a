"""What a module in jobs/ declares."""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Inputs = Mapping[str, Any]  # arrays of one or two axes, and numbers

BENCHMARKS = Path(__file__).resolve().parent.parent


def thread_count() -> int:
    """The threads that every contestant gets."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or available or 1)


def relative_difference(ours: Array, theirs: Array, _inputs: Inputs) -> float:
    """The largest difference in any column, over the largest entry of that column."""
    if ours.shape != theirs.shape:
        return np.inf
    return float(np.max(np.abs(ours - theirs).max(axis=0) / np.abs(theirs).max(axis=0)))


@dataclass(frozen=True)
class Peer:
    """Another library's way to do a job."""

    name: str
    run: Callable[..., Any]  # takes the inputs as keywords; imports its library itself, so that others need not have it
    packages: Sequence[str]  # for pip
    largest_size: float = np.inf  # beyond this it is too slow or too large to try


@dataclass(frozen=True)
class Job:
    """One task, at several sizes. Answers are compared as matrices, so a vector is a column."""

    title: str
    sizes: Sequence[int]
    inputs: Callable[[int], Inputs]
    peers: Sequence[Peer]
    tolerance: float  # a peer whose disagreement is larger is not timed
    disagreement: Callable[[Array, Array, Inputs], float] = relative_difference
    operations: Callable[[int], float] | None = None  # of the dense algebra at a size, where that is the limit


def job_names() -> list[str]:
    return sorted(path.stem for path in (BENCHMARKS / "jobs").glob("[!_]*.py"))


def load_job(name: str) -> Job:
    job: Job = importlib.import_module(f"jobs.{name}").JOB
    return job
