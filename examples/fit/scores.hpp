// How well predictions match values that the model has not seen: in a query file, or by cross-validation.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

#include "fit/learner.hpp"
#include "fit/predictor.hpp"

namespace mercer::examples::fit {

struct Comparison {
  std::string title = {};
  Eigen::VectorXd observed = {};  ///< In the target's units.
  Forecast forecast = {};
};

/// The root mean square and mean absolute errors, R², the coverage, and the mean of minus the log density.
[[nodiscard]] inline std::string scores(const Comparison& comparison) {
  const Forecast& forecast = comparison.forecast;
  const Eigen::ArrayXd y = comparison.observed;
  const Eigen::ArrayXd error = forecast.mean().array() - y;
  const double rmse = error.matrix().stableNorm() / std::sqrt(static_cast<double>(y.size()));
  const Eigen::ArrayX<bool> covered = y >= forecast.quantile(-z_95).array() && y <= forecast.quantile(z_95).array();
  std::string text = join_text("RMSE ", rmse, ", MAE ", error.abs().mean());
  if (y.minCoeff() < y.maxCoeff()) text += join_text(", R2 ", 1 - std::pow(rmse / deviation_of(y), 2));
  text += join_text(", 95% intervals cover ", std::round(1000 * covered.cast<double>().mean()) / 10, '%');
  const Eigen::ArrayXd value = forecast.is_log ? y.log() : y;
  const double density =
      ((value - forecast.centre).square() / forecast.variance + (2 * std::numbers::pi * forecast.variance).log())
              .mean() /
          2 +
      (forecast.is_log ? value.mean() : 0);
  if (std::isfinite(density)) text += join_text(", NLPD ", density);
  return join_text(text, " (", y.size(), " rows, ", comparison.title, ")");
}

[[nodiscard]] inline Comparison leave_one_out(const Training& training, const Model<double>& model) {
  const Index n = training.table.rows();
  const auto left =
      model.state().posterior->data() != nullptr ? model.leave_one_out() : model.leave_one_out(training.data);
  return {"each left out",
          training.table.column(training.schema.target),
          {left.mean.head(n), left.variance.head(n), training.schema.log_target}};
}

/// The rows of each fold, in increasing order.
[[nodiscard]] inline std::map<double, Indices> folds_of(const Request& request, const Table& table) {
  const Index n = table.rows();
  Eigen::VectorXd labels(n);
  if (const auto count = parse_number(request.cross_validation, '.')) {
    if (*count < 2 || *count > static_cast<double>(n) || *count != std::floor(*count)) {
      throw InvalidInput("--cv: ", n, " rows cannot make ", *count, " folds. Give a whole number from 2 to ", n, ".");
    }
    const Indices order = Random(request.seed).subset(n, n);
    for (Index i = 0; i < n; ++i) labels(order[i]) = std::fmod(i, *count);
  } else {
    labels = table.column(request.cross_validation);
  }
  std::map<double, Indices> folds;
  for (Index i = 0; i < n; ++i) folds[labels(i)].push_back(i);
  if (folds.size() < 2) throw InvalidInput("--cv: the column ", shown(request.cross_validation), " is constant.");
  return folds;
}

/// Each fold of the data file, from a model that is tuned and fitted to the others and to any further files.
[[nodiscard]] inline Comparison cross_validate(const Request& request, const Training& training, Learner& learner,
                                               const Learnt& learnt) {
  const Table& table = training.table;
  const std::map<double, Indices> folds = folds_of(request, table);
  Comparison result{join_text(folds.size(), " folds"),
                    table.column(training.schema.target),
                    {Eigen::ArrayXd(table.rows()), Eigen::ArrayXd(table.rows()), training.schema.log_target}};
  for (const auto& [label, held_out] : folds) {
    Indices kept;
    for (Index i = 0; i < training.data.size(); ++i) {
      if (!std::binary_search(held_out.begin(), held_out.end(), i)) kept.push_back(i);
    }
    const Observations<double> rest = training.data.select(kept);
    Predictor predictor{training.schema, learner.fit(learner.tuned(learnt, rest), rest)};
    predictor.noise = typical_noise(predictor.model, rest);
    const Table fold{.names = table.names, .values = table.values(held_out, Eigen::indexing::all)};
    const Forecast forecast = predictor.noisy(predictor.latent(request, training.schema.observed, fold), fold);
    result.forecast.centre(held_out) = forecast.centre;
    result.forecast.variance(held_out) = forecast.variance;
  }
  return result;
}

}  // namespace mercer::examples::fit
