// Draws from a normal distribution whose covariance may be singular.
#pragma once

#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/products.hpp>

namespace mercer::linalg {

/// `count` columns, each a draw with mean 0.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> draw_normal(const Matrix<Scalar>& covariance, Index count, std::uint64_t seed) {
  // A posterior covariance is a difference, so its small entries are rounding and must not be scaled up into pivots.
  const Matrix<Scalar> L = pivoted_cholesky_of(covariance, {.tolerance = 1e3 * machine_epsilon<Scalar>}).L;
  return product<Scalar>(L, random_normal<Scalar>(L.cols(), count, seed));
}
MERCER_PRECOMPILE(draw_normal);

}  // namespace mercer::linalg
