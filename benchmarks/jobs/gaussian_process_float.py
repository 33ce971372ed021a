"""An exact Gaussian process in single precision."""

from jobs._regression import regression_job

JOB = regression_job("Matérn GP in float", [3000], dimension=3, single=True)
