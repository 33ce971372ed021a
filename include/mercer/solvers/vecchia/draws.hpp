// Draws from Vecchia's posterior, with the trend's coefficients held.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/vecchia/covariance.hpp>
#include <optional>
#include <span>

namespace mercer {

namespace detail {

/// Draws from the prior, a row each, with their data and the posterior means for those (Matheron's rule).
struct Simulation {
  Eigen::MatrixXd field;
  Eigen::MatrixXd data;
  Eigen::MatrixXd fitted;
};

template <class Scalar>
Simulation simulate(const VecchiaSystem<Scalar>& system, Index count, Random& random, double tolerance) {
  const auto normal = [&](const Eigen::VectorXd& variances) -> Eigen::MatrixXd {
    return random.matrix<double>(count, variances.size(), &Random::normal) * variances.cwiseSqrt().asDiagonal();
  };
  Simulation draws{normal(system.latent_factor.variances), {}, {}};
  linalg::sweep(system.latent_factor, linalg::Sweep::values, draws.field);
  draws.data = system.at_observations(draws.field) + normal(system.noise());
  const std::optional<LatentSolver>& solver = system.latent_solver();
  draws.fitted = solver ? solver->rough_mean(system.information(draws.data))
                        : system.field(solve_vecchia(system, draws.data, tolerance, {}, detail_tolerance(system)).X);
  return draws;
}

}  // namespace detail

/// `count` columns, each a draw less the mean, at a solve each. The queries follow the latent variables in a maximin
/// order of their own, so that each depends on the queries around it too.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd vecchia_deviations(const VecchiaSystem<Scalar>& system,
                                                 const Functionals<Scalar>& queries, Index count, std::uint64_t seed) {
  const Index nodes = system.latent.size();
  const Eigen::MatrixXd points = system.metric.template coordinates<Scalar>(queries);
  const Indices order = linalg::maximin_order(points);
  Sequence<Scalar> all = system.latent;
  for (const Index query : order) all.order.push_back(all.rows.size() + query);
  all.rows.append(queries);
  all.points.conservativeResize(Eigen::NoChange, all.size());
  all.points.rightCols(queries.size()) = gather_columns(points, order);
  const linalg::Conditionals factor =
      regress_rows(*system.kernel, all, all.rows, std::span(all.order).subspan(nodes),
                   linalg::nearest_predecessors(all.points, index_range(queries.size(), nodes),
                                                std::min(2 * system.neighbours, all.size())),
                   Leftover::clamped);

  // A draw must also meet the most precise rows, however few they are.
  const Eigen::ArrayXd shares = system.noise().array().sqrt() / system.in_order(system.deviation).transpose().array();
  const double tolerance =
      std::min(detail::detail_tolerance(system), std::max(0.05 * shares.minCoeff(), system.settings.tolerance));
  Eigen::MatrixXd result(queries.size(), count);
  detail::for_lanes(system, count, [&](Index start, Index size) {
    Random random(seed, start);
    const detail::Simulation draws = detail::simulate(system, size, random, tolerance);
    Eigen::MatrixXd X = random.matrix<double>(size, all.size(), &Random::normal);
    X.leftCols(nodes) = draws.field - draws.fitted;
    for (Index i = 0; i < queries.size(); ++i) {
      auto own = X.col(nodes + i);
      own *= std::sqrt(factor.variances(i));
      for (Index k = 0; k < factor.parents.rows(); ++k) own += factor.weights(k, i) * X.col(factor.parents(k, i));
      result.row(order[i]).segment(start, size) = own.transpose();
    }
  });
  return result;
}
MERCER_PRECOMPILE(vecchia_deviations);

}  // namespace mercer
