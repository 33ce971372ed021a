// The modified Bessel function K of any order, in the normalised form that the Matérn kernel needs.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/chunks/chunk.hpp>

namespace mercer::detail {

/// e^t − 1 − t, without cancellation.
template <class T>
[[nodiscard]] Chunk<T> exponential_excess(const Chunk<T>& t) {
  const Chunk<T> series = t.square() * exponential_series<2, 14>(t);
  Chunk<T> result = exponential<T>(t.min(709)) - 1 - t;
  for (Index i = 0; i < chunk_size; ++i) result(i) = std::abs(t(i)) < 0.5 ? series(i) : result(i);
  return result;
}

/// ∫ exp(−A (e^t − 1 − t) − B (e^−t − 1 + t)) dt over the real line. The integrand is entire and log-concave, with its
/// peak at 0, so the trapezoid rule converges geometrically; this step leaves an error under e⁻⁴⁰.
template <class T>
[[nodiscard, gnu::flatten]] T peak_integral(T A, T B) {
  const T step = 1 / std::sqrt(25 + 2.5 * (A + B));
  Chunk<T> index;
  for (Index i = 0; i < chunk_size; ++i) index(i) = static_cast<T>(i) + 0.5;
  Chunk<T> sum = Chunk<T>::Zero();
  for (bool done = false; !done; index += T{chunk_size}) {
    const Chunk<T> up = exponential_excess<T>(step * index);
    const Chunk<T> down = exponential_excess<T>(-step * index);
    const Chunk<T> terms = exponential<T>(-A * up - B * down) + exponential<T>(-A * down - B * up);
    sum += terms;
    done = !(terms(chunk_size - 1) > 1e-18) || step * index(0) > 750;
  }
  return step * sum.sum();
}
MERCER_PRECOMPILE_DOUBLE(peak_integral);

/// log |g_j| for the Matérn profile, g_j = 2^(1−ν)/Γ(ν) (−2ν)^j z^(ν−j) K_(ν−j)(z) with z² = 2ν s.
/// It is (−ν)^j ∫ w^(ν−j−1) exp(−w − z²/4w) dw / Γ(ν). Both integrals are taken about their peaks, in log w, and their
/// large factors cancel in closed form, so nothing overflows for any ν.
class LogMatern {
 public:
  LogMatern(double nu, int j)
      : nu_(nu), j_(j), gamma_(peak_integral(nu + 1, 0.0) * std::exp((nu + 1) * std::log1p(1 / nu) - 1)) {}

  [[nodiscard]] double operator()(double s) const {
    const double order = nu_ - j_;
    if (s == 0) {
      double sum = 0;
      for (int i = 1; i <= j_ && order > 0; ++i) sum -= std::log1p(-i / nu_);
      return order > 0 ? sum : infinite;
    }
    // The peak is at w = A, where A − B = ν − j and A B = z²/4.
    const double half_z = std::sqrt(nu_ / 2) * std::sqrt(s);
    const double larger = std::abs(order) / 2 + std::hypot(order / 2, half_z);
    const double smaller = half_z / larger * half_z;
    const double A = order >= 0 ? larger : smaller;
    const double B = order >= 0 ? smaller : larger;
    const double log_peak = A > nu_ / 2 ? std::log1p((B - j_) / nu_) : std::log(A / nu_);
    return order * log_peak - 2 * B + j_ + std::log(peak_integral(A, B) / gamma_);
  }

 private:
  double nu_;
  int j_;
  double gamma_;  // Γ(ν) e^ν / ν^ν, from its value at ν + 1, whose integrand has no long tail
};

}  // namespace mercer::detail
