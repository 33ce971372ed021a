// The sine of a chunk: Eigen 3.4 does not vectorise that of a double.
#pragma once

#include <mercer/kernels/chunks/chunk.hpp>
#include <numbers>

namespace mercer::detail {

/// sin(πt) for |t| ≤ ½, by its series.
template <class T>
[[nodiscard]] Chunk<T> sine_of_half_turns(const Chunk<T>& t) {
  const Chunk<T> angle = std::numbers::pi * t;
  const Chunk<T> square = angle.square();
  return angle * exponential_series<1, 21, 2, T>(-square);
}

}  // namespace mercer::detail
