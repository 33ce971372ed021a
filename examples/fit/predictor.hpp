// A fitted model with the meaning of its columns, and its predictions in the user's units.
#pragma once

#include <cmath>
#include <iostream>
#include <mercer/estimators/model.hpp>
#include <string>

#include "fit/operators.hpp"
#include "fit/request.hpp"

namespace mercer::examples::fit {

inline constexpr double z_95 = 1.959963984540054;

/// A normal distribution for each row: of the target or, if `is_log`, of its logarithm.
struct Forecast {
  Eigen::ArrayXd centre = {};
  Eigen::ArrayXd variance = {};
  bool is_log = false;

  [[nodiscard]] Eigen::VectorXd mean() const { return is_log ? (centre + variance / 2).exp() : centre; }

  [[nodiscard]] Eigen::VectorXd sd() const {
    if (is_log) return mean().array() * variance.expm1().sqrt();
    return variance.sqrt();
  }

  /// The value that lies z standard deviations from the centre.
  [[nodiscard]] Eigen::VectorXd quantile(double z) const {
    const Eigen::ArrayXd value = centre + z * variance.sqrt();
    return is_log ? value.exp() : value;
  }
};

/// The variance of the rows that have no noise of their own.
[[nodiscard]] inline double pooled_noise(const Model<double>& model) {
  return model.state().solution().noise * model.state().amplitude();
}

struct Predictor {
  Schema schema = {};
  Model<double> model = {};
  double noise = 0;          ///< The variance of a typical new observation's error, on the model's scale.
  std::string summary = {};  ///< What was fitted, in words.

  /// Of the function itself, at the rows of a table whose first columns are the inputs.
  [[nodiscard]] Forecast latent(const Request& request, const std::string& formula, const Table& table) const {
    if (schema.log_target && !is_same_operator(formula, "f")) {
      throw InvalidInput("--predict: the model is of a logarithm, so it cannot give ", shown(formula), ".");
    }
    return latent(request, operator_from(formula, schema, table), schema.points(table.values),
                  !request.latent && is_same_operator(formula, schema.observed));
  }

  /// If noise `will_be_added`, an estimated variance need only be as fine as the sum, which is quicker.
  [[nodiscard]] Forecast latent(const Request& request, const Operator& op, const Eigen::MatrixXd& Q,
                                bool will_be_added = false) const {
    Forecast result{.centre = model.predict(op, Q), .is_log = schema.log_target};
    const ModelState<double>& state = model.state();
    if (needs_draws(Q.rows(), request.draws)) {
      const Eigen::MatrixXd draws = model.sample(op, Q, request.draws, request.seed);
      result.variance = (draws.array().colwise() - result.centre).square().rowwise().mean();
    } else if (will_be_added && state.has_noise && !state.solution().has_own_noise) {
      result.variance = (model.predictive_variance(op, Q).array() - pooled_noise(model)).max(0);
    } else {
      result.variance = model.variance(op, Q);
    }
    return result;
  }

  /// After an iterative fit, a variance and a draw at all points each cost a solve.
  [[nodiscard]] bool needs_draws(Index queries, Index draws) const {
    const Report report = model.report();
    constexpr Index most_factored = 6000;
    const bool iterates = report.solver == Solver::iterative || report.solver == Solver::spectral;
    return iterates && report.iterations > 0 && report.rank > most_factored && queries > draws;
  }

  /// Adds the noise of a new observation: the table's own, if it has the column.
  [[nodiscard]] Forecast noisy(Forecast forecast, const Table& table) const {
    if (schema.noise_column.empty() || find_name(table.names, schema.noise_column).empty()) {
      forecast.variance += noise;
    } else {
      Eigen::ArrayXd sd = table.column(schema.noise_column);
      if (schema.log_target) sd /= forecast.centre.exp();
      forecast.variance += sd.square();
    }
    return forecast;
  }

  /// What the user asked for. Only the quantity that was observed has noise.
  [[nodiscard]] Forecast as_asked(const Request& request, const Forecast& function, const Table& table) const {
    return request.latent || !is_same_operator(request.predicted, schema.observed) ? function : noisy(function, table);
  }
};

/// The mean noise variance of the first block, under a model that was fitted to it.
[[nodiscard]] inline double typical_noise(const Model<double>& model, const Observations<double>& data) {
  return data.noise(pooled_noise(model)).head(data.blocks().front().size()).mean();
}

}  // namespace mercer::examples::fit
