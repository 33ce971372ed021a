// Posterior variances, covariances and draws under Vecchia's approximation, with the trend's coefficients held.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/vecchia/queries.hpp>
#include <optional>
#include <utility>
#include <vector>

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

/// Estimates many variances from few draws. Kriging from a subset of the observations has a known variance, which
/// exceeds the posterior's by the mean square of the difference between the two predictions. The draws measure both
/// that excess and the posterior's own part, and the smaller of the two decides.
template <class Scalar>
class DrawnVariances {
 public:
  /// Errors count relative to the variance plus `noise`.
  DrawnVariances(const VecchiaSystem<Scalar>& system, const linalg::Conditionals& queries, linalg::Conditionals subset,
                 double noise)
      : system_(system), queries_(queries), subset_(std::move(subset)), noise_(noise) {}

  /// Draws until there are at least `total`.
  void draw(Index total) {
    constexpr Index round = 4;  // groups at a time, whatever the number of threads
    const double tolerance = detail_tolerance(system_);
    for (; draws_ < total; draws_ += round * linalg::lanes) {
      std::vector<Eigen::ArrayX2d> sums(round, Eigen::ArrayX2d(queries_.size(), 2));
      for_lanes(system_, round * linalg::lanes, [&](Index start, Index count) {
        Random random(system_.settings.seed, draws_ + start);
        const Simulation draws = simulate(system_, count, random, tolerance);
        const Eigen::MatrixXd fitted = linalg::predicted(queries_, draws.fitted);
        sums[start / count] << (linalg::predicted(queries_, draws.field) - fitted).colwise().squaredNorm().transpose(),
            (linalg::predicted(subset_, draws.data) - fitted).colwise().squaredNorm().transpose();
      });
      for (const Eigen::ArrayX2d& sum : sums) squares_ += sum;
    }
  }

  /// The two parts must add up to the subset's variance. The exponent shares the correction by their sampling errors.
  [[nodiscard]] Eigen::VectorXd variances() const {
    Eigen::VectorXd result = queries_.variances;
    for (Index i = 0; i < result.size(); ++i) {
      const double total = squares_.row(i).sum() / static_cast<double>(draws_);
      if (total == 0) continue;
      const double share = squares_(i, 0) / squares_.row(i).sum();
      const double known = std::max(subset_.variances(i) - queries_.variances(i), 0.0);
      result(i) += share * total * std::pow(known / total, share / (share * share + (1 - share) * (1 - share)));
    }
    return result;
  }

  /// For each query the squared relative standard error, times the number of draws. It is at most 2.
  [[nodiscard]] Eigen::ArrayXd spreads() const {
    Eigen::ArrayXd result = Eigen::ArrayXd::Zero(queries_.size());
    for (Index i = 0; i < queries_.size(); ++i) {
      const Eigen::Array2d parts = squares_.row(i) / static_cast<double>(draws_);
      if (parts.minCoeff() == 0) continue;
      result(i) = 2 * std::pow(parts(0) / (noise_ + queries_.variances(i) + parts(0)) * parts(1) /
                                   std::hypot(parts(0), parts(1)),
                               2);
    }
    return result;
  }

  /// The queries whose relative standard error would exceed 1/16 after `total` draws, or after those made so far.
  [[nodiscard]] Indices doubtful(Index total = 0) const {
    const Eigen::ArrayXd all = spreads();
    Indices found;
    for (Index i = 0; i < all.size(); ++i) {
      if (256 * all(i) > static_cast<double>(std::max(total, draws_))) found.push_back(i);
    }
    return found;
  }

 private:
  const VecchiaSystem<Scalar>& system_;
  const linalg::Conditionals& queries_;
  linalg::Conditionals subset_;
  double noise_;
  Eigen::ArrayX2d squares_ = Eigen::ArrayX2d::Zero(queries_.size(), 2);  // of the error, and of the difference
  Index draws_ = 0;
};

}  // namespace detail

/// By a solve for each query or, if that takes fewer solves, from draws: as many as bring the typical relative standard
/// error to 3%, and on a small system, where they are cheap, to 0.5%. A query that this leaves in doubt gets its
/// own solve, however easy the others are. On a large system errors are relative to the variance plus `noise`.
/// `subsets` searches the observations.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd vecchia_variances(const VecchiaSystem<Scalar>& system,
                                                const PlacedQueries<Scalar>& queries,
                                                const ParentSearch<Scalar>& subsets, double noise) {
  constexpr Index first_draws = 32;
  constexpr double most_draws = 512;
  const Index count = queries.rows.size();
  const double cheap = 1e6 / static_cast<double>(system.latent.size());  // solves in about half a second
  if (count <= 2 * first_draws) return detail::solved_variances(system, queries.on_nodes);
  detail::DrawnVariances<Scalar> drawn(system, queries.on_nodes,
                                       subsets.regress(system, queries.rows, Leftover::clamped),
                                       cheap < first_draws ? noise : 0);
  drawn.draw(first_draws);
  const double spread = drawn.spreads().mean();
  auto needed = static_cast<Index>(std::max({double{first_draws}, std::min(spread / std::pow(0.03, 2), most_draws),
                                             std::min(spread / std::pow(0.005, 2), cheap)}));
  while (std::ssize(drawn.doubtful(needed)) > first_draws + needed / 4) needed += first_draws;
  if (count <= 2 * needed) return detail::solved_variances(system, queries.on_nodes);
  drawn.draw(needed);
  Eigen::VectorXd variances = drawn.variances();
  const Indices doubtful = drawn.doubtful();
  scatter_rows<double>(detail::solved_variances(system, queries.on_nodes.select(doubtful)), doubtful, variances);
  return variances;
}
MERCER_PRECOMPILE(vecchia_variances);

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
