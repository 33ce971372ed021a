"""Poisson's equation in a cube, from noisy samples."""

from jobs._poisson import poisson_job

JOB = poisson_job(dimension=3, modes=16)
