// The logarithm of a chunk, without the special cases that slow Eigen's.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <mercer/kernels/chunks/chunk.hpp>
#include <numbers>
#include <type_traits>

namespace mercer::detail {

/// Σ x^(k − First) / (2k + 1) over k = First, ..., Last.
template <int First, int Last, class T>
[[nodiscard]] Chunk<T> odd_harmonic_series(const Chunk<T>& x) {
  constexpr T coefficient = T(1) / (2 * First + 1);
  if constexpr (First == Last) {
    return Chunk<T>::Constant(coefficient);
  } else {
    return odd_harmonic_series<First + 1, Last>(x) * x + coefficient;
  }
}

/// log x to a few roundings, for a positive x that is not subnormal.
template <class T>
[[nodiscard]] Chunk<T> logarithm(const Chunk<T>& x) {
  constexpr bool wide = std::is_same_v<T, double>;
  using Bits = std::conditional_t<wide, std::uint64_t, std::uint32_t>;
  constexpr int mantissa = std::numeric_limits<T>::digits - 1;
  constexpr Bits unit = Bits{1} << mantissa;
  constexpr auto lowest = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);
  constexpr T bias = std::numeric_limits<T>::max_exponent - 1;

  // x = 2^k m with √½ ≤ m < √2, and log m = 2 atanh((m − 1)/(m + 1)).
  Chunk<T> k;
  Chunk<T> m;
  for (Index i = 0; i < chunk_size; ++i) {
    const Bits bits = std::bit_cast<Bits>(x(i)) + (std::bit_cast<Bits>(T(1)) - lowest);
    k(i) = std::bit_cast<T>((bits >> mantissa) | std::bit_cast<Bits>(T(unit))) - (T(unit) + bias);
    m(i) = std::bit_cast<T>((bits & (unit - 1)) + lowest);
  }
  const Chunk<T> ratio = (m - 1) / (m + 1);
  const Chunk<T> square = ratio.square();
  return k * std::numbers::ln2_v<T> + 2 * ratio * odd_harmonic_series<0, (wide ? 9 : 4)>(square);
}

}  // namespace mercer::detail
