// What Vecchia's system gives for observed values: the latent field, the likelihood and leave-one-out predictions.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/posterior.hpp>
#include <mercer/solvers/vecchia/system.hpp>
#include <string_view>
#include <utility>

namespace mercer {

/// All that a fitted model holds.
template <class Scalar>
struct VecchiaState {
  std::shared_ptr<const VecchiaSystem<Scalar>> system = {};
  Observations<Scalar> data = {};
  Solution<Scalar> solution = {};
  Eigen::MatrixXd field = {};  ///< One row: the posterior mean of each latent variable, less the trend.
};

namespace detail {

/// A row that follows from its neighbours to within rounding must have the value that they give it. Otherwise the floor
/// on its variance would pass for noise. `allowed` is in prior deviations.
template <class Scalar>
void require_unresolved_rows_met(const VecchiaSystem<Scalar>& system, const Eigen::MatrixXd& y, double allowed) {
  if (system.unresolved == 0) return;
  const Eigen::MatrixXd white = linalg::whitened(system.observed_factor, y);
  for (Index i = 0; i < y.cols(); ++i) {
    const Index row = system.observed.order[i];
    const double share = std::sqrt(system.observed_factor.variances(i)) / system.deviation(row);
    if (share * share > 2 * vecchia_rounding<Scalar> || std::abs(white(i)) * share <= allowed) continue;
    throw NumericalError(system.settings.call, ": the system's condition is too poor: row ", row, " follows from its ",
                         "neighbours to within rounding, but its value does not. Allow for noise, or use a rougher ",
                         "kernel or a shorter length scale.");
  }
}

}  // namespace detail

/// Solves for `data`, whose rows are the system's and whose pooled noise is `noise`.
template <class Scalar>
[[nodiscard]] VecchiaState<Scalar> vecchia_state(std::shared_ptr<const VecchiaSystem<Scalar>> pointer,
                                                 Observations<Scalar> data, double noise,
                                                 const ProgressCallback& progress) {
  const VecchiaSystem<Scalar>& system = *pointer;
  const std::string& call = system.settings.call;
  const Vector<Scalar> values = data.values();
  const Eigen::ArrayXd unit = (system.deviation.array() > 0).select(system.deviation, system.deviation.maxCoeff());
  Solution<Scalar> solution{.trend = system.trend,
                            .noise = noise,
                            .freedom = system.observed.size() - system.trend.size(),
                            .pooled_rows = data.pooled_size(),
                            .has_own_noise = data.has_own_noise()};
  Eigen::MatrixXd residual = values.template cast<double>();
  if (system.trend.size() > 0) {
    const Eigen::MatrixXd H = trend_matrix(system.trend, system.observed.rows).template cast<double>();
    Eigen::MatrixXd b = Eigen::MatrixXd::Zero(H.cols(), 1);
    for (int pass = 0; pass < 2; ++pass) {  // the second removes what the iteration's error leaves of a large trend
      const Eigen::MatrixXd step =
          linalg::product<double>(system.trend_basis.transpose(),
                                  linalg::product<double>(system.trend_weights, system.in_order(residual).transpose()));
      linalg::add_product<double>(residual, -1, H, step);
      b += step;
    }
    solution.trend_weights = b.cast<Scalar>();
  }
  const double slack = exact_row_tolerance<Scalar> *
                       exact_row_scale<Scalar>((values.template cast<double>().array().abs() / unit).maxCoeff(),
                                               (residual.array().abs() / unit).maxCoeff());
  require_consistent(call, system.duplicates, values, [&](Index row) { return slack * unit(row); });
  for (Index row = 0; row < values.size(); ++row) {
    if (system.deviation(row) > 0 || std::abs(residual(row)) <= slack * unit(row)) continue;
    throw InvalidInput(call, ": exact row ", row, " asks for ", values(row), ", but every function of this kernel ",
                       "gives 0 there. Remove the row, or allow for noise in it.");
  }

  const Eigen::MatrixXd y = system.in_order(residual);
  detail::require_unresolved_rows_met(system, y, slack / std::sqrt(exact_row_tolerance<Scalar>));
  const linalg::PcgResult<double> solved = solve_vecchia(system, y, system.settings.tolerance, progress);
  Eigen::MatrixXd field = system.field(solved.X);
  solution.weights = Vector<Scalar>::Zero(values.size());
  scatter_rows<Scalar>(solved.X.transpose().cast<Scalar>(), system.observed.order, solution.weights);
  solution.quadratic = std::max(0.0, solved.X.cwiseProduct(y).sum());
  solution.squared_norm = std::max(0.0, solved.X.cwiseProduct(system.at_observations(field)).sum());
  solution.report = {.solver = Solver::sparse,
                     .rank = system.observed.size(),
                     .iterations = solved.iterations,
                     .residual = solved.residual,
                     .condition = linalg::condition_estimate(solved.tridiagonals[0])};
  return {std::move(pointer), std::move(data), std::move(solution), std::move(field)};
}
MERCER_PRECOMPILE(vecchia_state);

namespace detail {

/// The observations and the trend's terms, whitened by the factor of the observations alone.
struct Whitened {
  Eigen::MatrixXd terms;     ///< Orthonormal rows.
  Eigen::MatrixXd residual;  ///< One row, orthogonal to them.
  double log_volume = 0;     ///< log|HᵀA⁻¹H| − log|HᵀH|, which restricts the likelihood.
};

template <class Scalar>
Whitened whiten(std::string_view call, const VecchiaState<Scalar>& state) {
  const VecchiaSystem<Scalar>& system = *state.system;
  if (system.unresolved > 0) {
    throw NumericalError(call, ": the system's condition is too poor for it: ", system.unresolved, " rows follow from ",
                         "their neighbours to within rounding. Allow for some noise.");
  }
  const Eigen::MatrixXd y = system.in_order(state.data.values().template cast<double>());
  Whitened white{Eigen::MatrixXd(0, y.size()), linalg::whitened(system.observed_factor, y)};
  if (system.trend.size() == 0) return white;
  const Eigen::MatrixXd H = trend_rows(system);
  white.terms = linalg::whitened(system.observed_factor, linalg::product<double>(orthonormaliser(call, H, H), H));
  const Eigen::MatrixXd T = orthonormaliser(call, white.terms, white.terms);
  white.terms = linalg::product<double>(T, white.terms);
  white.log_volume = -linalg::log_determinant<double>(T);
  linalg::add_product<double>(white.residual, -1, linalg::product<double>(white.residual, white.terms.transpose()),
                              white.terms);
  return white;
}

}  // namespace detail

/// The sum of the log densities of the observations, each given its nearest predecessors.
template <class Scalar>
[[nodiscard]] double vecchia_log_likelihood(const VecchiaState<Scalar>& state) {
  const detail::Whitened white = detail::whiten("log_marginal_likelihood", state);
  const Solution<Scalar> solution{.quadratic = white.residual.squaredNorm(), .freedom = state.solution.freedom};
  return solution.log_likelihood({state.system->observed_factor.variances.array().log().sum() + white.log_volume})
      .value;
}

/// Under the same distribution as the likelihood, whose precision matrix is sparse.
template <class Scalar>
[[nodiscard]] LeaveOneOut<Scalar> vecchia_leave_one_out(const VecchiaState<Scalar>& state) {
  const VecchiaSystem<Scalar>& system = *state.system;
  const linalg::Conditionals& factor = system.observed_factor;
  const detail::Whitened white = detail::whiten("leave_one_out", state);
  const auto weights_of = [&](const Eigen::MatrixXd& rows) {
    Eigen::MatrixXd weights = rows * factor.variances.cwiseSqrt().cwiseInverse().asDiagonal();
    linalg::sweep(factor, linalg::Sweep::residuals_transposed, weights);
    return weights;
  };
  const Eigen::MatrixXd c = weights_of(white.residual);
  const Eigen::VectorXd precision = linalg::precision_diagonal<double>(factor);
  const Eigen::VectorXd sensitivity = precision - weights_of(white.terms).colwise().squaredNorm().transpose();
  // A row that is repeated, or that sees nothing, is known without it.
  LeaveOneOut<Scalar> result{state.data.values(), Vector<Scalar>::Zero(state.data.size())};
  for (Index i = 0; i < factor.size(); ++i) {
    const Index row = system.observed.order[i];
    if (!(sensitivity(i) > std::sqrt(machine_epsilon<double>) * precision(i))) {
      throw InvalidInput("leave_one_out: without row ", row, " the other rows do not determine the trend. Lower its ",
                         "degree, or add points.");
    }
    result.mean(row) -= static_cast<Scalar>(c(i) / sensitivity(i));
    result.variance(row) = static_cast<Scalar>(1 / sensitivity(i));
  }
  const Vector<Scalar> values = state.data.values();
  for (const Duplicate& duplicate : system.duplicates) {
    result.mean(duplicate.original) = values(duplicate.original);
    result.variance(duplicate.original) = 0;
  }
  return result;
}

}  // namespace mercer
