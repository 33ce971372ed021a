// The unit of work inside a tile: a few vector registers of entries from one column.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <mercer/core/types.hpp>
#include <numbers>
#include <type_traits>
#include <vector>

namespace mercer::detail {

/// Short columns are padded to whole chunks, so every entry takes the same instructions wherever it lies.
inline constexpr Index chunk_size = 32;

template <class T>
using Chunk = Eigen::Array<T, chunk_size, 1>;

/// Σ x^((k − Power) / Step) / k! over k = Power, Power + Step, ..., Degree.
template <int Power, int Degree, int Step = 1, class T>
[[nodiscard]] Chunk<T> exponential_series(const Chunk<T>& x) {
  constexpr T coefficient = [] {
    double factorial = 1;
    for (int k = 2; k <= Power; ++k) factorial *= k;
    return static_cast<T>(1 / factorial);
  }();
  if constexpr (Power == Degree) {
    return Chunk<T>::Constant(coefficient);
  } else {
    return exponential_series<Power + Step, Degree, Step>(x) * x + coefficient;
  }
}

/// e^x to two roundings, for an x whose result does not overflow. Unlike Eigen's it is exactly 0 on underflow, and it
/// needs no division.
template <class T>
[[nodiscard]] Chunk<T> exponential(const Chunk<T>& x) {
  constexpr bool wide = std::is_same_v<T, double>;
  using Bits = std::conditional_t<wide, std::uint64_t, std::uint32_t>;
  constexpr int mantissa = std::numeric_limits<T>::digits - 1;
  constexpr T bias = std::numeric_limits<T>::max_exponent - 1;
  constexpr T shifter = T(Bits{3} << (mantissa - 1)) + bias;  // adding it rounds, and leaves k + bias in the low bits
  constexpr T ln2_head = wide ? T(0x1.62e42fee00000p-1) : T(0x1.63p-1);  // short, so that k times it is exact
  constexpr T ln2_tail = wide ? T(0x1.a39ef35793c76p-33) : T(-2.12194440e-4);

  // x = k log 2 + rest. At the lower limit the exponent bits of 2^k are all zero, and so is the result.
  const Chunk<T> limited = x.max(-bias * std::numbers::ln2_v<T>);
  Chunk<T> power = limited * std::numbers::log2e_v<T> + shifter;
  const Chunk<T> k = power - shifter;
  const Chunk<T> rest = limited - k * ln2_head - k * ln2_tail;
  for (Index i = 0; i < chunk_size; ++i) power(i) = std::bit_cast<T>(std::bit_cast<Bits>(power(i)) << mantissa);
  return exponential_series<0, (wide ? 12 : 7)>(rest) * power;
}

/// x^n for n ≥ 0.
template <class T>
[[nodiscard]] Chunk<T> integer_power(const Chunk<T>& x, int n) {
  Chunk<T> result = Chunk<T>::Ones();
  if (n % 2 == 1) result = x;
  for (Chunk<T> square = x; (n /= 2) > 0;) {
    square *= square;
    if (n % 2 == 1) result *= square;
  }
  return result;
}

/// Column j of M from `row` on, padded with zeros.
template <class Scalar>
[[nodiscard]] Chunk<double> read_chunk(const ConstMatrixRef<Scalar>& M, Index row, Index j) {
  const Scalar* first = M.data() + j * M.outerStride() + row;
  if (row + chunk_size <= M.rows()) return Eigen::Map<const Chunk<Scalar>>(first).template cast<double>();
  Chunk<double> padded = Chunk<double>::Zero();
  std::copy_n(first, M.rows() - row, padded.data());
  return padded;
}

/// Writes as much of the chunk as fits into column j from `row` on.
template <class Scalar>
void write_chunk(const Chunk<Scalar>& chunk, MatrixRef<Scalar>& out, Index row, Index j) {
  Scalar* first = out.data() + j * out.outerStride() + row;
  if (row + chunk_size <= out.rows()) {
    Eigen::Map<Chunk<Scalar>>{first} = chunk;
  } else {
    std::copy_n(chunk.data(), out.rows() - row, first);
  }
}

/// Copies a chunk of each column of X, from `row` on. The last row is repeated as padding.
template <class T, class Stored>
void pack_rows(const View<Stored>& X, Index row, Chunk<T>* out) {
  const Index count = std::min(chunk_size, X.rows() - row);
  const Index stride = X.innerStride();
  for (Index k = 0; k < X.cols(); ++k) {
    const Stored* first = X.data() + row * stride + k * X.outerStride();
    if (stride == 1 && count == chunk_size) {
      out[k] = Eigen::Map<const Chunk<Stored>>(first).template cast<T>();
    } else {
      out[k].setConstant(first[(count - 1) * stride]);
      for (Index i = 0; i < count; ++i) out[k](i) = first[i * stride];
    }
  }
}

/// The most chunks down a column of a panel.
inline constexpr Index panel_chunks = 8;

/// Cuts `rows` rows of `width` columns into panels that stay in the first-level cache. For each it calls
/// pack(row, columns) on every chunk of rows, then use(first row, chunk count, panel). Chunk c starts at c · width.
template <class T, class Pack, class Use>
void for_each_panel(Index rows, Index width, const Pack& pack, const Use& use) {
  constexpr Index capacity = 64;
  std::array<Chunk<T>, capacity> local;
  std::vector<Chunk<T>> spilled(width > capacity ? width : 0);
  Chunk<T>* panel = width > capacity ? spilled.data() : local.data();
  const Index most = std::clamp<Index>(capacity / std::max<Index>(width, 1), 1, panel_chunks);
  for (Index start = 0; start < rows; start += most * chunk_size) {
    const Index chunks = std::min(most, block_count(rows - start, chunk_size));
    for (Index c = 0; c < chunks; ++c) pack(start + c * chunk_size, panel + c * width);
    use(start, chunks, panel);
  }
}

}  // namespace mercer::detail
