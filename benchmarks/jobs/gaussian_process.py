"""An exact Gaussian process in three dimensions."""

from jobs._regression import regression_job

JOB = regression_job("Matérn GP, mean and variance at 2,000 points", [200, 2000, 5000, 10_000], dimension=3)
