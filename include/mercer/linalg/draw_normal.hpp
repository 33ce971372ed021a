// Draws from a normal distribution whose covariance may be singular.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/products.hpp>

namespace mercer::linalg {

/// Up to this size a covariance is stored and factored: 0.5 GB, and about a second.
inline constexpr Index most_stored_draws = 8192;

/// `count` columns, each a draw with mean 0. The covariance has both triangles, and errors of up to `rounding`.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> draw_normal(Matrix<Scalar> covariance, Index count, std::uint64_t seed,
                                         double rounding = 0) {
  // A posterior covariance is a difference, so what is left of a row is soon rounding, and must not become a pivot.
  const Vector<Scalar> diagonal = covariance.diagonal();
  const double largest = diagonal.maxCoeff();
  PivotingOptions options{.tolerance = largest > 0 ? rounding / largest : 0,
                          .is_inexact = true,
                          .own_tolerance = 1e3 * machine_epsilon<Scalar>};
  const auto draws = [&](const Matrix<Scalar>& L) {
    return product<Scalar>(L, random_normal<Scalar>(L.cols(), count, seed));
  };
  if (diagonal.size() <= 64) return draws(pivoted_cholesky_of(covariance, options).L);
  // A plain factor costs a third as much, and is as accurate if it exists.
  if (largest > 0 && factor_cholesky<Scalar>(covariance, std::max(rounding, options.own_tolerance * largest))) {
    covariance.template triangularView<Eigen::StrictlyUpper>().setZero();
    return draws(covariance);
  }
  covariance.transposeInPlace();
  covariance.diagonal() = diagonal;
  mirror_lower<Scalar>(covariance);
  options.pivoting = Pivoting::random;
  return draws(pivoted_cholesky_of(covariance, options).L);
}
MERCER_PRECOMPILE(draw_normal);

}  // namespace mercer::linalg
