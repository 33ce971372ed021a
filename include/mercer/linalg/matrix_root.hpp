// The square root of a positive semidefinite matrix that is known only through its products.
#pragma once

#include <cmath>
#include <mercer/core/errors.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/pcg.hpp>
#include <numbers>
#include <utility>

namespace mercer::linalg {

/// p(A) Z, for a polynomial with p(0) = 0 and ‖p(A)² − A‖ ≤ error. Costs about √(‖A‖ / error) products.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> apply_root(const LinearMap<Scalar>& A, Matrix<Scalar> Z, double error) {
  // Thirty powers come within a factor of 1.5 of the norm, unless the start all but misses its eigenvector.
  Matrix<Scalar> power = random_normal<Scalar>(Z.rows(), 1, 0);
  for (int step = 0; step < 30 && power.norm() > 0; ++step) power = A(power.normalized());
  const double top = 1.5 * power.norm();
  if (top <= error) return Matrix<Scalar>::Zero(Z.rows(), Z.cols());

  // With x = top · cos²(θ/2), √x is a cosine series in θ, that is a Chebyshev series in 2x/top − 1. Its tail is
  // replaced by the multiple of Dirichlet's kernel that has the same value at x = 0.
  const auto degree = static_cast<Index>(8 + std::sqrt(top / error));
  const auto weight = [&, last = 2 * static_cast<double>(degree) + 1](Index k) {
    const double size = 1 / (1 - 4 * std::pow(k, 2)) - 1 / (last * last);
    return static_cast<Scalar>(std::sqrt(top) * (k == 0 ? 2 : k % 2 == 0 ? 4 : -4) / std::numbers::pi * size);
  };
  const auto scale = static_cast<Scalar>(2 / top);
  Matrix<Scalar> sum = weight(0) * Z;
  Matrix<Scalar> current = scale * A(Z) - Z;
  for (Index k = 1; k < degree; ++k) {
    sum += weight(k) * current;
    Z = 2 * (scale * A(current) - current) - Z;
    std::swap(Z, current);
  }
  return sum + weight(degree) * current;
}
MERCER_PRECOMPILE(apply_root);

}  // namespace mercer::linalg
