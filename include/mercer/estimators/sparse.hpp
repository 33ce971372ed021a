// The estimators whose factors are sparse, for many rows in few dimensions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mercer/estimators/estimator.hpp>
#include <mercer/selection/compact_objective.hpp>
#include <mercer/selection/vecchia_objective.hpp>
#include <mercer/solvers/gram/compact.hpp>
#include <mercer/solvers/gram/fit.hpp>
#include <mercer/solvers/vecchia/posterior.hpp>
#include <optional>
#include <utility>

namespace mercer {

struct VecchiaOptions {
  std::optional<double> noise_variance = {};  ///< Needed unless every block has its own. `tune` finds it.
  Index neighbours = 30;                      ///< Take 60 for a PDE. The factors cost its cube.
  Trend trend = {};
  std::optional<double> tolerance = {};  ///< The relative residual of iterations: 1e-8, or 1e-4 in float.
  Index max_iterations = 0;              ///< Zero leaves it to the solver.
  std::size_t memory_limit = 0;          ///< In bytes. Zero is what the machine or its container has.
  std::uint64_t seed = 0;                ///< Picks the draws behind many variances, and the terms that `tune` uses.
  ProgressCallback progress = {};
};

/// The fields are those of VecchiaOptions.
struct CompactGaussianProcessOptions {
  std::optional<double> noise_variance = {};
  Trend trend = {};
  std::size_t memory_limit = 0;
  ProgressCallback progress = {};
};

/// A Gaussian process in which each point depends on its nearest predecessors in a maximin order. Time and memory are
/// about linear in the number of rows.
template <Kernel K>
class Vecchia : public Estimator<K, VecchiaOptions> {
 public:
  using Scalar = typename K::Scalar;

  explicit Vecchia(K kernel, VecchiaOptions options = {})
      : Vecchia::Estimator("Vecchia", std::move(kernel), std::move(options)) {
    require_at_least("Vecchia", "neighbours", this->options().neighbours, 1);
  }

  template <class Given>
  [[nodiscard]] Model<Scalar> fit(const Observations<Given>& data) const {
    return this->fit_by(data, [&](const Problem<Scalar>& problem) {
      const Index neighbours = this->options().neighbours;
      if (neighbours < problem.data.size() - 1) return fit_vecchia(problem, neighbours);
      // With all predecessors as neighbours nothing is approximated, and all the small factors are parts of one.
      check_vecchia(problem, 1);
      return fit_gram(problem, dense_inverse<Scalar>);
    });
  }

  /// For `tune`.
  [[nodiscard]] ObjectivePointer<Scalar> objective(const Problem<Scalar>& problem) const {
    return vecchia_objective(problem, this->options().neighbours);
  }
};

/// The exact posterior for a kernel with compact support, by sparse Cholesky.
template <Kernel K>
class CompactGaussianProcess : public Estimator<K, CompactGaussianProcessOptions> {
 public:
  using Scalar = typename K::Scalar;

  explicit CompactGaussianProcess(K kernel, CompactGaussianProcessOptions options = {})
      : CompactGaussianProcess::Estimator("CompactGaussianProcess", std::move(kernel), std::move(options)) {}

  template <class Given>
  [[nodiscard]] Model<Scalar> fit(const Observations<Given>& data) const {
    return this->fit_by(data,
                        [](const Problem<Scalar>& problem) { return fit_gram(problem, compact_inverse<Scalar>); });
  }

  /// For `tune`.
  [[nodiscard]] ObjectivePointer<Scalar> objective(const Problem<Scalar>& problem) const {
    return compact_objective(problem);
  }
};

}  // namespace mercer
