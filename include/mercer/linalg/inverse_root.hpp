// A^−½ z from products with A: a draw from N(0, A⁻¹) at the cost of a solve.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/pcg.hpp>
#include <numbers>
#include <string_view>

namespace mercer::linalg {

namespace detail {

/// T^−½ e₁, by the trapezoid rule on x^−½ = (2/π) ∫ exp(τ) / (x + exp(2τ)) dτ, whose error is about exp(−π² / step).
template <class Real>
[[nodiscard]] Vector<Real> inverse_root_column(const Tridiagonal& T) {
  constexpr double step = 0.5;
  const Index size = std::ssize(T.diagonal);
  const double middle = std::log(*std::max_element(T.diagonal.begin(), T.diagonal.end())) / 2;
  Vector<Real> sum = Vector<Real>::Zero(size);
  Vector<Real> pivots(size);
  for (int node = -76; node <= 40; ++node) {
    const double root = std::exp(middle + step * node);
    for (Index i = size - 1; i >= 0; --i) {
      pivots(i) = T.diagonal[i] + root * root - (i + 1 < size ? T.beside[i] * T.beside[i] / pivots(i + 1) : 0);
    }
    double entry = 2 / std::numbers::pi * step * root;
    for (Index i = 0; i < size; ++i) sum(i) += entry *= (i == 0 ? 1 : -T.beside[i - 1]) / pivots(i);
  }
  return sum;
}

}  // namespace detail

/// The system may project, but not precondition. The residuals of conjugate gradients are the Lanczos vectors: one run
/// finds their weights and a second, identical one adds them up, so that none is stored.
template <class Real>
[[nodiscard]] Vector<Real> inverse_root(PcgSystem<Real> system, const Vector<Real>& z, const PcgOptions& options,
                                        std::string_view call) {
  const PcgResult<Real> first = pcg<Real>(system, z, options);
  first.require_converged(call, "Fit with a higher memory_limit, or allow more noise.");
  const Tridiagonal& T = first.tridiagonals[0];
  Vector<Real> sum = Vector<Real>::Zero(z.size());
  if (T.diagonal.empty()) return sum;
  const Vector<Real> weights = std::sqrt(T.squared_norm) * detail::inverse_root_column<Real>(T);
  Index k = 0;
  system.precondition = [&](const Matrix<Real>& r) {
    sum += (k % 2 == 0 ? 1 : -1) * weights(k) / r.norm() * r;
    ++k;
    return r;
  };
  (void)pcg<Real>(system, z, {options.tolerance, weights.size()});
  return sum;
}
MERCER_PRECOMPILE_DOUBLE(inverse_root);

}  // namespace mercer::linalg
