// How points reach a spreader: in blocks, and then sorted into buckets, so that each bucket's sums stay in the cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <mercer/core/types.hpp>
#include <utility>
#include <vector>

namespace mercer::linalg::detail {

/// Points travel in blocks that stay in the first-level cache.
inline constexpr Index point_block = 128;

/// A row a point: its position on each axis, in grid steps, then two strengths.
using PointBlock = Eigen::Array<double, point_block, Eigen::Dynamic, Eigen::ColMajor, point_block, 5>;

/// Asks for a cache line that will be needed soon.
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

/// Writes the block a point at a time.
template <int Width>
void as_records(const PointBlock& block, double* records) {
  for (Index i = 0; i < point_block; ++i) {
    for (int j = 0; j < Width; ++j) records[i * Width + j] = block(i, j);
  }
}

/// Records of `Width` numbers, waiting until their bucket is full.
template <int Width>
class Buckets {
 public:
  using Keys = Eigen::Array<int, point_block, 1>;

  Buckets() = default;

  /// Buckets start an odd number of cache lines apart, to use all the cache's sets.
  Buckets(Index count, Index capacity)
      : capacity_(capacity),
        stride_((block_count(Width * capacity, line) | 1) * line),
        filled_(count),
        records_(stride_ * count + 64 * line) {}  // with room to prefetch

  /// Files the first `count` rows of a block. Calls empty(records, count) on each bucket that
  /// fills.
  template <class Empty>
  void add(const PointBlock& block, const Keys& keys, Index count, const Empty& empty) {
    std::array<double, std::size_t{Width} * point_block> rows;
    as_records<Width>(block, rows.data());
    double* const records = records_.data();
    int* const filled = filled_.data();
    const Index capacity = capacity_;
    const Index stride = stride_;
    for (Index i = 0; i < count; ++i) {
      const Index bucket = keys(i);
      const Index place = filled[bucket]++;
      double* const to = records + bucket * stride + place * Width;
      std::memcpy(to, &rows[i * Width], Width * sizeof(double));
      prefetch(to + line);

      if (place + 1 == capacity) empty(records + bucket * stride, std::exchange(filled[bucket], 0));
    }
  }

  /// Calls empty(records, count) on each bucket that holds any.
  template <class Empty>
  void drain(const Empty& empty) {
    for (Index bucket = 0; bucket < std::ssize(filled_); ++bucket) {
      if (filled_[bucket] > 0) empty(records_.data() + bucket * stride_, std::exchange(filled_[bucket], 0));
    }
  }

 private:
  static constexpr Index line = 8;

  Index capacity_ = 0;
  Index stride_ = 0;
  std::vector<int> filled_;
  Eigen::VectorXd records_;
};

}  // namespace mercer::linalg::detail
