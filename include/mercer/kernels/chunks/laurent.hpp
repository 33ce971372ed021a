// A polynomial in r and 1/r: the part of a Matérn or Wendland profile that r⁻¹ d/dr changes.
#pragma once

#include <mercer/kernels/chunks/chunk.hpp>
#include <vector>

namespace mercer::detail {

/// Σ coefficients[i] r^(i − poles).
struct Laurent {
  std::vector<double> coefficients = {};
  int poles = 0;

  /// scale · (p P + (q₀ + q₁ r) P') / r for this polynomial P. If the result is known to be `bounded` at 0, its poles
  /// are rounding errors and are dropped.
  [[nodiscard]] Laurent next(double scale, double p, double q0, double q1, bool bounded) const {
    Laurent result{std::vector<double>(coefficients.size() + 1), poles + 2};
    for (int i = 0; i < std::ssize(coefficients); ++i) {
      result.coefficients[i] += scale * q0 * (i - poles) * coefficients[i];
      result.coefficients[i + 1] += scale * (p + q1 * (i - poles)) * coefficients[i];
    }
    for (; result.poles > 0 && (bounded || result.coefficients.front() == 0); --result.poles) {
      result.coefficients.erase(result.coefficients.begin());
    }
    return result;
  }

  template <class T>
  [[nodiscard]] Chunk<T> operator()(const Chunk<T>& r) const {
    Chunk<T> sum = Chunk<T>::Constant(static_cast<T>(coefficients.back()));
    for (Index i = std::ssize(coefficients) - 2; i >= 0; --i) sum = sum * r + static_cast<T>(coefficients[i]);
    if (poles > 0) sum /= integer_power(r, poles);
    return sum;
  }
};

}  // namespace mercer::detail
