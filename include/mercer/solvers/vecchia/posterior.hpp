// The posterior under Vecchia's approximation.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/merge_blocks.hpp>
#include <mercer/operators/trend_rank.hpp>
#include <mercer/operators/trend_values.hpp>
#include <mercer/solvers/posterior.hpp>
#include <mercer/solvers/vecchia/basis_variances.hpp>
#include <mercer/solvers/vecchia/drawn_variances.hpp>
#include <mercer/solvers/vecchia/solution.hpp>
#include <optional>
#include <string>
#include <utility>

namespace mercer {

template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> vecchia_posterior(VecchiaState<Scalar> state);

/// Factors and solves, however few the rows.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> fit_vecchia(Problem<Scalar> problem, Index neighbours) {
  check_vecchia(problem, neighbours);
  problem.data = merge_blocks(problem.data);
  return vecchia_posterior(
      vecchia_state(vecchia_system(problem, neighbours), problem.data, *problem.noise, problem.settings.progress));
}

template <class Scalar>
class VecchiaPosterior final : public Posterior<Scalar> {
 public:
  explicit VecchiaPosterior(VecchiaState<Scalar> state) : state_(std::move(state)) {}

  [[nodiscard]] const VecchiaState<Scalar>& state() const { return state_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return state_.solution; }
  [[nodiscard]] const Observations<Scalar>* data() const override { return &state_.data; }

  [[nodiscard]] Vector<Scalar> mean(const Functionals<Scalar>& queries) const override {
    Vector<Scalar> result = by_batches(queries.size(), 8192, [&](Index start, Index size) -> Eigen::VectorXd {
      return linalg::predicted(placed(queries.segment(start, size), Leftover::unused).on_nodes, state_.field)
          .transpose();
    });
    add_trend(solution().trend, solution().trend_weights, queries, result);
    return result;
  }

  [[nodiscard]] Vector<Scalar> variance(const Functionals<Scalar>& queries) const override {
    return variance_beside(queries, 0);
  }

  [[nodiscard]] Vector<Scalar> variance_beside(const Functionals<Scalar>& queries, double noise) const override {
    // Each batch pays for its own draws, so batches grow with the model.
    const Index batch = std::max<Index>(32768, system().latent.size());
    return by_batches(queries.size(), batch, [&](Index start, Index size) -> Eigen::VectorXd {
      const PlacedQueries<Scalar> own = placed(queries.segment(start, size), Leftover::clamped);
      return latent_variances(own, noise) + own.trend_errors(system()).colwise().squaredNorm().transpose();
    });
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Functionals<Scalar>& a,
                                                 const Functionals<Scalar>& b) const override {
    return by_batches(a.size(), 8192, [&](Index start, Index size) -> Eigen::VectorXd {
      const PlacedQueries<Scalar> left = placed(a.segment(start, size), Leftover::unused);
      const PlacedQueries<Scalar> right = placed(b.segment(start, size), Leftover::unused);
      return vecchia_covariance(system(), left, right, true) +
             left.trend_errors(system()).cwiseProduct(right.trend_errors(system())).colwise().sum().transpose();
    });
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const override {
    this->require_covariance_memory(a, b, 2);
    const PlacedQueries<Scalar> left = placed(a, Leftover::unused);
    const PlacedQueries<Scalar> right = &a == &b ? left : placed(b, Leftover::unused);
    Eigen::MatrixXd result = vecchia_covariance(system(), left, right, false);
    linalg::add_product<double>(result, 1, left.trend_errors(system()).transpose(), right.trend_errors(system()));
    if (&a == &b) {  // Model puts `variance` on the diagonal; rescaling to it keeps the matrix semidefinite
      const Eigen::ArrayXd ratios = variance(a).template cast<double>().array() / result.diagonal().array();
      // A ratio far from 1 is of two roundings, at a query that the data determine.
      const Eigen::VectorXd scale = (ratios > 0.5 && ratios < 2).select(ratios, 1).sqrt();
      result = scale.asDiagonal() * result * scale.asDiagonal();
    }
    return result.template cast<Scalar>();
  }

  [[nodiscard]] Matrix<Scalar> deviations(const Functionals<Scalar>& queries, Index count,
                                          std::uint64_t seed) const override {
    if (2 * queries.size() <= std::min<Index>(count, 2000)) return Posterior<Scalar>::deviations(queries, count, seed);
    Eigen::MatrixXd result = vecchia_deviations(system(), queries, count, seed);
    if (system().trend.size() > 0) {
      linalg::add_product<double>(result, 1, placed(queries, Leftover::unused).trend_errors(system()).transpose(),
                                  random_normal(system().trend.size(), count, seed));
    }
    return result.template cast<Scalar>();
  }

  [[nodiscard]] Estimate log_marginal_likelihood() const override { return {vecchia_log_likelihood(state_)}; }

  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out() const override { return vecchia_leave_one_out(state_); }

  [[nodiscard]] PosteriorPointer<Scalar> refit(const Vector<Scalar>& y) const override {
    return vecchia_posterior(
        vecchia_state(state_.system, state_.data.with_values(SharedMatrix<Scalar>(y)), solution().noise, {}));
  }

  /// New points change the order, so this factors again.
  [[nodiscard]] PosteriorPointer<Scalar> update(const Observations<Scalar>& more) const override {
    Problem<Scalar> problem{system().kernel, state_.data + more, solution().noise, system().trend, system().settings};
    if (needs_dropped_terms(problem.trend, more.rows())) {
      problem.trend = seen_trend("update", problem.trend, problem.data.rows());
    }
    return fit_vecchia(std::move(problem), system().neighbours);
  }

  [[nodiscard]] Vector<Scalar> error_bound(const Functionals<Scalar>& /*queries*/, double /*norm_of_f*/,
                                           double /*eta*/) const override {
    throw this->refusal("error_bound");
  }

 private:
  [[nodiscard]] std::string why_not(std::string_view /*call*/) const override {
    return "Vecchia's variances are approximate, so they guarantee nothing. Use variance, or an exact estimator.";
  }

  [[nodiscard]] const VecchiaSystem<Scalar>& system() const { return *state_.system; }

  [[nodiscard]] Index coarse_neighbours() const { return block_count(system().neighbours, 5); }

  /// With the trend's coefficients held.
  [[nodiscard]] Eigen::VectorXd latent_variances(const PlacedQueries<Scalar>& queries, double noise) const {
    if (const std::optional<LatentSolver>& solver = system().latent_solver()) {
      const Indices order = linalg::spatial_order(system().metric.template coordinates<Scalar>(queries.rows));
      return variances_in_basis<double>(*solver, queries.on_nodes, order, noise);
    }
    const Index m = system().neighbours;
    const auto& subsets = *subsets_.get([&] {
      return std::make_unique<ParentSearch<Scalar>>(system().observed, m - m / 3, coarse_neighbours(), true);
    });
    return vecchia_variances(system(), queries, subsets, noise);
  }

  /// Queries have no dependants, so they can afford twice the neighbours.
  [[nodiscard]] PlacedQueries<Scalar> placed(const Functionals<Scalar>& queries, Leftover leftover) const {
    const auto& nodes = *nodes_.get([&] {
      return std::make_unique<ParentSearch<Scalar>>(system().latent, 2 * system().neighbours, coarse_neighbours(),
                                                    false);
    });
    return {queries, nodes.regress(system(), queries, leftover)};
  }

  /// Joins compute(start, size) over equal batches of at most `most`.
  template <class Compute>
  [[nodiscard]] static Vector<Scalar> by_batches(Index count, Index most, const Compute& compute) {
    const Index batch = block_count(count, block_count(count, most));
    Vector<Scalar> result(count);
    for (Index start = 0; start < count; start += batch) {
      const Index size = std::min(batch, count - start);
      result.segment(start, size) = compute(start, size).template cast<Scalar>();
    }
    return result;
  }

  VecchiaState<Scalar> state_;
  Lazy<std::unique_ptr<ParentSearch<Scalar>>> nodes_;
  Lazy<std::unique_ptr<ParentSearch<Scalar>>> subsets_;
};

template <class Scalar>
PosteriorPointer<Scalar> vecchia_posterior(VecchiaState<Scalar> state) {
  return std::make_shared<VecchiaPosterior<Scalar>>(std::move(state));
}
MERCER_PRECOMPILE(vecchia_posterior);

}  // namespace mercer
