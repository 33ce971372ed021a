// The function of least norm that stays within bounds: on its values, or under any operator.
#pragma once

#include <cstddef>
#include <mercer/estimators/estimator.hpp>
#include <mercer/operators/bounds.hpp>
#include <mercer/solvers/bounded.hpp>
#include <optional>
#include <utility>

namespace mercer {

struct BoundedInterpolatorOptions {
  double beta = 1;
  Trend trend = {};
  std::optional<double> tolerance =
      {};                    ///< By how much of the data's scale a bound may be missed: 1e-8, or 1e-4 in float.
  Index max_iterations = 0;  ///< Rounds, each of which adds a block of rows. Zero means 10,000.
  std::size_t memory_limit = 0;
  ProgressCallback progress = {};
};

/// The model keeps only the rows that lie on a bound. `active_rows()` lists them, and `weights()` has one entry for
/// each: positive at a lower bound, negative at an upper.
template <Kernel K>
class BoundedInterpolator : public Estimator<K, BoundedInterpolatorOptions> {
 public:
  using Scalar = typename K::Scalar;

  explicit BoundedInterpolator(K kernel, BoundedInterpolatorOptions options = {})
      : BoundedInterpolator::Estimator("BoundedInterpolator", std::move(kernel), std::move(options)) {}

  [[nodiscard]] Model<Scalar> fit(const Bounds<Scalar>& bounds) const {
    return this->fit_by(bounds.rows(), [&](const Problem<Scalar>& problem) {
      const Vector<Scalar> known_mean = bounds.rows().values() - problem.data.values();
      return solve_bounded<Scalar>(problem, bounds.lower() - known_mean, bounds.upper() - known_mean);
    });
  }
};

}  // namespace mercer
