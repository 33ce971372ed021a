// Vecchia's posterior covariances, at a solve for each query, with the trend's coefficients held.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/vecchia/queries.hpp>
#include <optional>

namespace mercer {

namespace detail {

/// A relative residual at which a solve disturbs the field by a twentieth of the finest detail that it or the data
/// have.
template <class Scalar>
double detail_tolerance(const VecchiaSystem<Scalar>& system) {
  const Eigen::ArrayXd prior = system.in_order(system.deviation).transpose().array().square();
  const Eigen::ArrayXd noise = system.noise();
  const Eigen::ArrayXd own = gather_rows<double>(system.latent_factor.variances, system.node_of);
  Eigen::VectorXd shares = (noise > 0).select(noise.min(own), own) / prior;
  std::nth_element(shares.begin(), shares.begin() + shares.size() / 4, shares.end());
  return std::max(0.05 * std::sqrt(shares(shares.size() / 4)), system.settings.tolerance);
}

/// Calls use(start, count) on all threads, for groups of the `count` right-hand sides that share their sweeps.
template <class Scalar, class Use>
void for_lanes(const VecchiaSystem<Scalar>& system, Index count, const Use& use) {
  parallel_blocks(count, linalg::lanes, 1e3 * static_cast<double>(count * system.latent.size()), use);
}

/// Of some queries less their posterior means.
struct Errors {
  Eigen::VectorXd variances;  ///< Sums of squares, which an error in the solve raises only to second order.
  Eigen::MatrixXd field;      ///< Their covariance with the latent variables, a row each.
};

/// A posterior variance may be any share of the prior's, so no residual is small enough for all. The solve is refined
/// until what the data still explain of the errors is slight beside what is asked for: their variances or their field.
template <class Scalar>
Errors prediction_errors(const VecchiaSystem<Scalar>& system, const linalg::Conditionals& queries, Index start,
                         Index count, bool for_field) {
  constexpr int most_solves = 4;
  const Eigen::VectorXd noise = system.noise();
  const double rough = std::max(detail_tolerance(system) / std::sqrt(noise.size()), system.settings.tolerance);
  const double first = for_field ? system.settings.tolerance : rough;
  Eigen::MatrixXd on_nodes = linalg::dense_rows<double>(queries, start, count, system.latent.size());
  Eigen::MatrixXd on_noise = Eigen::MatrixXd::Zero(count, noise.size());
  Eigen::ArrayXd prior;
  for (int solves = 0;; ++solves) {
    Errors errors{queries.variances.segment(start, count) + on_noise.cwiseAbs2().lazyProduct(noise), on_nodes};
    linalg::sweep(system.latent_factor, linalg::Sweep::values_transposed, errors.field);
    errors.variances += errors.field.cwiseAbs2().lazyProduct(system.latent_factor.variances);
    errors.field *= system.latent_factor.variances.asDiagonal();
    linalg::sweep(system.latent_factor, linalg::Sweep::values, errors.field);
    if (solves == 0) prior = errors.variances;

    const Eigen::MatrixXd cross = system.at_observations(errors.field) - on_noise * noise.asDiagonal();
    const Eigen::MatrixXd white = linalg::whitened(system.observed_factor, cross);
    Eigen::ArrayXd slight = 1e-5 * errors.variances;
    if (for_field) slight = (prior > 0).select(slight * errors.variances.array() / prior, 0);
    if (solves == most_solves || (solves > 0 && (linalg::row_dots<double>(white, white).array() <= slight).all()))
      return errors;
    const Eigen::MatrixXd step =
        solve_vecchia(system, cross, solves == 0 ? first : 1e-3, {}, solves == 0 ? rough : infinite).X;
    on_noise += step;
    system.subtract_weights(step, on_nodes);
  }
}

/// The posterior covariance of some queries, a row each, with the latent variables.
template <class Scalar>
Eigen::MatrixXd covariance_with_field(const VecchiaSystem<Scalar>& system, const linalg::Conditionals& queries,
                                      Index start, Index count) {
  if (const std::optional<LatentSolver>& solver = system.latent_solver()) {
    const Eigen::MatrixXd weights =
        solver->to_basis(linalg::dense_rows<double>(queries, start, count, system.latent.size()));
    return solver->field(solver->solve(weights, system.settings.tolerance));
  }
  return prediction_errors(system, queries, start, count, true).field;
}

template <class Scalar>
Eigen::VectorXd solved_variances(const VecchiaSystem<Scalar>& system, const linalg::Conditionals& queries) {
  Eigen::VectorXd variances(queries.size());
  for_lanes(system, queries.size(), [&](Index start, Index count) {
    variances.segment(start, count) = prediction_errors(system, queries, start, count, false).variances;
  });
  return variances;
}

}  // namespace detail

/// cov(a_i, b_j), or if `paired` the column of cov(a_i, b_i). Costs a solve for each of b.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd vecchia_covariance(const VecchiaSystem<Scalar>& system, const PlacedQueries<Scalar>& a,
                                                 const PlacedQueries<Scalar>& b, bool paired) {
  constexpr Index block = 64;
  const Index height = a.rows.size();
  Eigen::MatrixXd result(height, paired ? 1 : b.rows.size());
  detail::for_lanes(system, b.rows.size(), [&](Index start, Index count) {
    const Eigen::MatrixXd field = detail::covariance_with_field(system, b.on_nodes, start, count);
    if (paired) {
      result.middleRows(start, count) =
          linalg::row_dots<double>(linalg::dense_rows<double>(a.on_nodes, start, count, field.cols()), field);
      for (Index i = start; i < start + count; ++i) result(i) += residual_covariance(system, a, i, 1, b, i, 1)(0);
      return;
    }
    result.middleCols(start, count) = linalg::predicted(a.on_nodes, field).transpose();
    for (Index i = 0; i < height; i += block) {
      const Index size = std::min(block, height - i);
      result.block(i, start, size, count) += residual_covariance(system, a, i, size, b, start, count);
    }
  });
  return result;
}
MERCER_PRECOMPILE(vecchia_covariance);

}  // namespace mercer
