"""An exact Gaussian process in fifty dimensions."""

from jobs._regression import regression_job

JOB = regression_job("Matérn GP with 50 inputs", [3000], dimension=50)
