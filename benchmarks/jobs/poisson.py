"""Poisson's equation on a square, from noisy samples at uniform points."""

from jobs._poisson import poisson_job

JOB = poisson_job(dimension=2, modes=64)
