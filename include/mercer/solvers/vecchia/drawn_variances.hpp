// Many of Vecchia's variances from a few draws, where there is no posterior basis.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/vecchia/draws.hpp>
#include <utility>
#include <vector>

namespace mercer {

namespace detail {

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

}  // namespace mercer
