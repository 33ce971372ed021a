// The state of a posterior in weight space, and how it follows from the sums.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/solvers/posterior.hpp>
#include <mercer/solvers/weight_space/exact_rows.hpp>
#include <mercer/solvers/weight_space/filling.hpp>
#include <mercer/solvers/weight_space/gcv.hpp>
#include <mercer/solvers/weight_space/repeats.hpp>
#include <optional>
#include <utility>

namespace mercer::weight_space {

/// All that a posterior is made from.
template <class Scalar>
struct State {
  FeatureModel<Scalar> model = {};
  Filling filling = {};
  std::shared_ptr<const Sums> sums = {};
  Index low = 0;                      ///< How many modes the fit factored.
  Eigen::MatrixXd coefficients = {};  ///< One column: those of [ψ h].
  Solution<Scalar> solution = {};
  /// Rows so few that the solver might as well have been the dense one are kept, so that every call works either way.
  std::optional<Observations<Scalar>> data = {};
  ExactRows<Scalar> exact = {};
};

/// A state as a fit leaves it, with what the fit can still use: its factor, and how far to trust it.
template <class Scalar>
struct Fitted {
  State<Scalar> state = {};
  FactorPointer<double> factor = {};
  double solution_error = 0;   ///< How far errors in the sums may have moved the coefficients, relatively.
  double quadratic_error = 0;  ///< The same for cᵀy, which is a difference.
};

/// The tolerance of the fast transform for rows that cannot be read a second time.
[[nodiscard]] inline double streaming_tolerance(const Settings& settings) {
  return std::max(finest_transform_tolerance, std::pow(settings.tolerance, 1.5));
}

namespace detail {

template <class Scalar>
[[nodiscard]] Fitted<Scalar> solve_sums(const FeatureModel<Scalar>& model, const Filling& filling, Sums given,
                                        std::optional<double> noise) {
  const auto sums = std::make_shared<const Sums>(std::move(given));
  const Settings& settings = model.settings;
  const SystemPointer<double> system = system_of(model, sums, filling.noise.value_or(0));
  const ChosenNoise chosen = noise ? ChosenNoise{*noise} : gcv_noise(system, settings.progress);
  const Solved<double> solved = solve_system(system, chosen.noise, settings.tolerance, settings.progress, chosen.low);
  const Factor<double>& factor = *solved.factor;
  const Eigen::VectorXd u = factor.backward(solved.v);
  const double miss = check_exact_rows(*system, u);

  const Index modes = model.modes();
  const Totals& totals = sums->totals;
  Fitted<Scalar> fitted{{model, filling, sums, factor.low(), sums->origin + system->scale.cwiseProduct(u)},
                        solved.factor};
  const Eigen::MatrixXd& coefficients = fitted.state.coefficients;
  Solution<Scalar>& solution = fitted.state.solution;
  solution.weights = coefficients.topRows(modes).template cast<Scalar>();
  if (model.inducing) {
    const Indices& listed = model.inducing->listed();
    solution.weights = gather_rows<Scalar>(model.inducing->point_weights(coefficients.topRows(modes)), listed);
    solution.inducing_points = model.inducing->values().select(listed).points();
  }
  solution.trend = model.trend;
  solution.trend_weights = coefficients.bottomRows(model.trend.size()).template cast<Scalar>();
  solution.noise = chosen.noise;
  solution.squared_norm = (system->origin() + u).head(modes).squaredNorm();
  solution.quadratic = solution.squared_norm + solved.v.bottomRows(std::ssize(system->noisy_rows)).squaredNorm();
  double cancelled = 0;
  for (const auto& [normal, variance] : {std::pair(&system->pooled, chosen.noise), std::pair(&system->own, 1.0)}) {
    if (normal->empty()) continue;
    solution.quadratic += std::max(0.0, normal->squared_residual(u)) / variance;
    cancelled += normal->squared_norm() / variance;
  }
  const Index independent = totals.rows - totals.exact_rows + system->exact.rank();
  solution.freedom = independent - model.trend.size();
  solution.pooled_rows = totals.pooled_rows;
  solution.has_own_noise = totals.rows_with_noise > 0;
  solution.report = {.solver = model.reported,
                     .rank = totals.exact_rows == totals.rows ? independent : model.unknowns(),
                     .iterations = solved.iterations,
                     .residual = std::max(solved.residual, miss),
                     .condition = solved.condition};
  fitted.solution_error = system->has_sums() ? system->sums_error() * solved.amplification : 0;
  fitted.quadratic_error = cancelled > 0 ? system->sums_error() * cancelled / solution.quadratic : 0;
  return fitted;
}

/// Refuses a fit that nothing more can be done for, if its sums are too coarse for it.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> judged(Fitted<Scalar> fitted, double allowed) {
  if (!(fitted.solution_error <= allowed)) throw PoorCondition(fitted.state.model.settings.call);
  if (fitted.quadratic_error > 1e-2) fitted.state.solution.quadratic = std::numeric_limits<double>::quiet_NaN();
  return fitted;
}

}  // namespace detail

/// A fit to rows that cannot be read again. `noise` is the pooled variance, or unset to choose it by GCV.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> fit_sums(const FeatureModel<Scalar>& model, const Filling& filling, Sums sums,
                                      std::optional<double> noise) {
  return detail::judged(detail::solve_sums(model, filling, std::move(sums), noise), 1e-3);
}
MERCER_PRECOMPILE(fit_sums);

}  // namespace mercer::weight_space
