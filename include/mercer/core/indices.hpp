// Lists of indices: in a run, or spread over many rows.
#pragma once

#include <algorithm>
#include <mercer/core/types.hpp>
#include <numeric>

namespace mercer {

/// first, first + 1, …, first + count − 1.
[[nodiscard]] inline Indices index_range(Index count, Index first = 0) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

/// The first index in each of `count` equal runs of `size` items; every index, if there are fewer.
[[nodiscard]] inline Indices spaced_indices(Index size, Index count) {
  Indices indices(std::min(size, count));
  for (Index k = 0; k < std::ssize(indices); ++k) indices[k] = k * size / std::ssize(indices);
  return indices;
}

/// The numbers below `count` that are not listed.
[[nodiscard]] inline Indices indices_except(Index count, const Indices& listed) {
  Indices others = index_range(count);
  for (const Index i : listed) others[i] = -1;
  std::erase(others, -1);
  return others;
}

}  // namespace mercer
