"""Poisson's equation on an interval, from noisy samples."""

from jobs._poisson import poisson_job

JOB = poisson_job(dimension=1, modes=4096)
