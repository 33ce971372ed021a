// Seeded random numbers that do not depend on the standard library or on Eigen's version.
#pragma once

#include <cmath>
#include <cstdint>
#include <mercer/core/errors.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/types.hpp>
#include <numbers>
#include <utility>

namespace mercer {

/// SplitMix64 (Steele, Lea and Flood, 2014). Streams of one seed are independent, so each task can have its own.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed + step) + stream)) {}

  std::uint64_t bits() { return mix(state_ += step); }

  /// Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  /// Uniform on 0, ..., count − 1.
  Index below(Index count) { return static_cast<Index>(bits() % static_cast<std::uint64_t>(count)); }

  double sign() { return (bits() >> 63) != 0 ? 1 : -1; }

  /// Standard normal, two at a time by Box and Muller's transform.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

  /// A matrix of draws, column by column: `random.matrix<double>(n, d, &Random::normal)`.
  template <class Scalar>
  Matrix<Scalar> matrix(Index rows, Index cols, double (Random::*draw)()) {
    if (rows < 0 || cols < 0) throw InvalidInput("random: the size is ", rows, " x ", cols, ", which is negative.");
    require_memory("random", "the matrix", matrix_bytes<Scalar>(rows, cols), 0, "Draw it in blocks.");
    Matrix<Scalar> result(rows, cols);
    for (Index i = 0; i < result.size(); ++i) result(i) = static_cast<Scalar>((this->*draw)());
    return result;
  }

  /// `count` distinct numbers below `size`, in random order.
  Indices subset(Index size, Index count) {
    Indices all = index_range(size);
    for (Index i = 0; i < count; ++i) std::swap(all[i], all[i + below(size - i)]);
    all.resize(count);
    return all;
  }

  /// One number drawn from each of `count` equal runs of those below `size`; all of them, if there are fewer.
  Indices stratified(Index size, Index count) {
    Indices drawn = spaced_indices(size, count);
    for (Index k = 0; k < std::ssize(drawn); ++k) drawn[k] += below((k + 1) * size / std::ssize(drawn) - drawn[k]);
    return drawn;
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
  double spare_ = 0;
  bool has_spare_ = false;
};

template <class Scalar = double>
[[nodiscard]] Matrix<Scalar> random_uniform(Index rows, Index cols, std::uint64_t seed) {
  return Random(seed).matrix<Scalar>(rows, cols, &Random::uniform);
}

template <class Scalar = double>
[[nodiscard]] Matrix<Scalar> random_normal(Index rows, Index cols, std::uint64_t seed) {
  return Random(seed, 1).matrix<Scalar>(rows, cols, &Random::normal);
}

template <class Scalar = double>
[[nodiscard]] Matrix<Scalar> random_signs(Index rows, Index cols, std::uint64_t seed) {
  return Random(seed, 2).matrix<Scalar>(rows, cols, &Random::sign);
}

}  // namespace mercer
