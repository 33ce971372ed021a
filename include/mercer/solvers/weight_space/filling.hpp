// What the ways of adding rows to the sums have in common.
#pragma once

#include <mercer/kernels/features/feature_products.hpp>
#include <mercer/solvers/weight_space/feature_model.hpp>
#include <mercer/solvers/weight_space/sums.hpp>
#include <optional>

namespace mercer::weight_space {

/// How to add rows.
struct Filling {
  /// The pooled variance. Only whether it is zero matters, unless the model has a remainder.
  std::optional<double> noise = {};
  double tolerance = finest_transform_tolerance;  ///< Of the fast transform.
  bool orthogonal = false;  ///< Streaming QR in place of sums: slower, but the condition number is not squared.
};

namespace detail {

/// What one thread has summed.
struct Share {
  NormalSums normal = {};
  Eigen::MatrixXd triangle = {};  ///< In place of `normal`, for a streaming QR.
  Eigen::MatrixXd trend_gram = {};
  double log_noise = 0;
  double remainder = 0;
};

/// One pass over some observations, block after block.
template <class Scalar>
struct Pass {
  const FeatureModel<Scalar>& model;
  const Filling& filling;
  Index rows;  ///< In all the blocks.
  Sums sums;   ///< Of the blocks so far.

  [[nodiscard]] Index modes() const { return model.modes(); }

  /// Of a row [ψ h r].
  [[nodiscard]] Index width() const { return model.unknowns() + 1; }

  /// How much of the pass is done after so many rows of the present block.
  [[nodiscard]] double fraction(double rows_of_block) const {
    return (static_cast<double>(sums.totals.rows) + rows_of_block) / static_cast<double>(rows);
  }

  /// Adds all of a share but its normal sums and its triangle.
  void add_totals(const Share& share) {
    add_or_assign<double>(sums.trend_gram, share.trend_gram);
    sums.totals.log_noise += share.log_noise;
    sums.totals.remainder += share.remainder;
  }
};

}  // namespace detail

}  // namespace mercer::weight_space
