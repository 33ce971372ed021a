// Vecchia's variances from a posterior basis. A query with the weights t on the basis has the variance tᵀM⁻¹t. As M is
// close to the identity, |t|² is close to that, and a few random vectors measure the ratio for all queries at once.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/vecchia/latent_solver.hpp>
#include <span>
#include <vector>

namespace mercer {

namespace detail {

/// A solve for each query. Conjugate gradients give tᵀM⁻¹t to the square of their tolerance.
[[nodiscard]] inline Eigen::VectorXd solved_in_basis(const LatentSolver& solver, const linalg::Conditionals& queries,
                                                     double tolerance) {
  const Index nodes = solver.prior().size();
  Eigen::VectorXd variances = queries.variances;
  parallel_blocks(
      queries.size(), linalg::lanes, 1e3 * static_cast<double>(queries.size() * nodes), [&](Index start, Index count) {
        const Eigen::MatrixXd T = solver.to_basis(linalg::dense_rows<double>(queries, start, count, nodes));
        variances.segment(start, count) += T.cwiseProduct(solver.solve(T, tolerance)).colwise().sum().transpose();
      });
  return variances;
}

/// For vectors z of random signs, the slope of tᵀM⁻¹z on tᵀz is tᵀM⁻¹t / |t|².
class VarianceRatios {
 public:
  static constexpr Index round = 2 * linalg::lanes;

  VarianceRatios(const LatentSolver& solver, const linalg::Conditionals& queries)
      : solver_(solver), queries_(queries) {}

  [[nodiscard]] Index draws() const { return draws_; }

  /// Adds `count` vectors, a multiple of `round`.
  void draw(Index count) {
    const Index nodes = solver_.prior().size();
    std::vector<Sums> parts(count / linalg::lanes);
    parallel_for(std::ssize(parts), 1e3 * static_cast<double>(count * nodes), [&](Index part) {
      Random random(solver_.settings().seed, draws_ + part);
      const Eigen::MatrixXd Z = random.matrix<double>(nodes, linalg::lanes, &Random::sign);
      const Eigen::MatrixXd field = solver_.field(Z);
      const Eigen::ArrayXXd p = linalg::predicted(queries_, field);
      const Eigen::ArrayXXd q = linalg::predicted(queries_, solver_.field(solver_.solve(Z, solver_.rough_tolerance())));
      parts[part] = {p.square().colwise().sum(), (p * q).colwise().sum(), q.square().colwise().sum(),
                     field.colwise().squaredNorm()};
    });
    for (const Sums& part : parts) {
      sums_ = draws_ == 0 ? part
                          : Sums{sums_.pp + part.pp, sums_.pq + part.pq, sums_.qq + part.qq, sums_.nodes + part.nodes};
      draws_ += linalg::lanes;
    }
  }

  [[nodiscard]] Eigen::ArrayXd ratios() const { return (sums_.pp > 0).select(sums_.pq / sums_.pp, 1); }

  [[nodiscard]] Eigen::ArrayXd standard_errors() const {
    const Eigen::ArrayXd left = (sums_.qq - ratios() * sums_.pq).max(0) / static_cast<double>(draws_ - 1);
    return (sums_.pp > 0).select(left / sums_.pp, 0).sqrt();
  }

  /// Rough values of |t|², for the queries and for the latent variables.
  [[nodiscard]] Eigen::VectorXd of_queries() const { return sums_.pp / static_cast<double>(draws_); }
  [[nodiscard]] Eigen::VectorXd of_nodes() const { return sums_.nodes / static_cast<double>(draws_); }

 private:
  struct Sums {
    Eigen::ArrayXd pp;
    Eigen::ArrayXd pq;
    Eigen::ArrayXd qq;
    Eigen::ArrayXd nodes;
  };

  const LatentSolver& solver_;
  const linalg::Conditionals& queries_;
  Sums sums_;
  Index draws_ = 0;
};

}  // namespace detail

/// Draws until few queries have a relative standard error above 3%, or under 1% on a small system, where draws are
/// cheap. Those few get a solve each, as do all of a small batch. On a large system errors are relative to the variance
/// plus `noise`. `order` puts queries that are close together.
template <class Real>
[[nodiscard]] Vector<Real> variances_in_basis(const LatentSolver& solver, const linalg::Conditionals& queries,
                                              std::span<const Index> order, double noise) {
  constexpr Index round = detail::VarianceRatios::round;

  if (queries.size() <= 4 * round)
    return detail::solved_in_basis(solver, queries, std::sqrt(solver.settings().tolerance));
  const bool is_small = solver.prior().size() < 30'000;
  const double beside = is_small ? 0 : noise;
  const double allowed = is_small ? 5e-5 * std::sqrt(solver.prior().size()) : 0.03;

  detail::VarianceRatios drawn(solver, queries);
  drawn.draw(round);
  const Eigen::VectorXd rough = (drawn.of_queries() + queries.variances).array() + beside;
  const Eigen::ArrayXd squares = linalg::basis_variances<double>(solver.prior(), solver.basis(), queries, order,
                                                                 drawn.of_nodes(), std::pow(allowed / 100, 2) * rough);
  for (;; drawn.draw(std::min(drawn.draws(), 4 * round))) {
    Vector<Real> variances = queries.variances.array() + drawn.ratios() * squares;
    const Eigen::ArrayXd errors = drawn.standard_errors() * squares;
    Indices doubtful;
    for (Index i = 0; i < queries.size(); ++i) {
      if (!(errors(i) <= allowed * (variances(i) + beside) && variances(i) >= 0)) doubtful.push_back(i);
    }
    if (std::ssize(doubtful) > 2 * drawn.draws()) continue;
    scatter_rows<double>(detail::solved_in_basis(solver, queries.select(doubtful), allowed / 3), doubtful, variances);
    return variances;
  }
}
MERCER_PRECOMPILE_DOUBLE(variances_in_basis);

}  // namespace mercer
