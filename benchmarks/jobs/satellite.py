"""The satellite competition of Heaton et al.: learn a model from the training pixels, then mean and variance."""

import os
from pathlib import Path

import numpy as np

from comparison.job import Array, Inputs, Job, Peer


def inputs(size: int) -> Inputs:
    folder = Path(os.environ.get("MERCER_DATA", "."))
    train, test = (
        np.loadtxt(folder / f"heaton_satellite_{part}.csv", delimiter=",", skiprows=1) for part in ("train", "test")
    )
    return {"x": train[:size, :2], "y": train[:size, 2], "queries": test[:, :2], "truth": test[:, 2]}


def with_gpboost(x: Array, y: Array, queries: Array, truth: Array) -> Array:
    """The exponential kernel of the competition's entries, and GPBoost's own 20 neighbours."""
    import gpboost

    model = gpboost.GPModel(gp_coords=x, cov_function="matern", cov_fct_shape=0.5, gp_approx="vecchia")
    model.fit(y=y - y.mean())  # with a linear trend as covariates, its optimiser diverges on these data
    # By default a query sees only the nearest observed pixels, which predicts much worse across gaps.
    model.set_prediction_data(vecchia_pred_type="order_obs_first_cond_all")
    found = model.predict(gp_coords_pred=queries, predict_var=True)
    return np.column_stack([found["mu"] + y.mean(), found["var"]]).reshape(len(truth), 2)


def larger_error(ours: Array, theirs: Array, given: Inputs) -> float:
    """Each learns its own model, so they need not agree. Instead both must predict well: this is the larger RMSE."""
    return max(float(np.sqrt(np.mean(np.square(answer[:, 0] - given["truth"])))) for answer in (ours, theirs))


JOB = Job(
    title="Satellite temperatures: tune, then mean and variance at 42,740 pixels",
    sizes=[105_569],
    inputs=inputs,
    peers=[Peer("GPBoost", with_gpboost, ["gpboost"])],
    tolerance=1.64,  # the competition's nearest-neighbour entry
    disagreement=larger_error,
)
