// Points from coarse to fine, and the nearest predecessors of each. Points are the columns of a matrix.
#pragma once

#include <algorithm>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/sparse/point_tree.hpp>
#include <span>
#include <vector>

namespace mercer::linalg {

/// A column of positions for each point. Negative entries fill up a short column.
using Parents = Matrix<Position>;

/// An order in which points that follow each other tend to be close: the leaves of a k-d tree.
template <class Scalar>
[[nodiscard]] Indices spatial_order(const Matrix<Scalar>& points) {
  Indices order = index_range(points.cols());
  for (std::vector<std::span<Index>> parts = {order}; !parts.empty();) {
    const std::span<Index> part = parts.back();
    parts.pop_back();
    if (part.size() <= 32) {
      std::sort(part.begin(), part.end());  // nth_element's own order differs between standard libraries
      continue;
    }
    const Matrix<Scalar> own = gather_columns(points, part);
    Index axis = 0;
    (own.rowwise().maxCoeff() - own.rowwise().minCoeff()).maxCoeff(&axis);
    const auto half = std::ssize(part) / 2;
    std::nth_element(part.begin(), part.begin() + half, part.end(),
                     [&](Index a, Index b) { return std::pair(points(axis, a), a) < std::pair(points(axis, b), b); });
    parts.insert(parts.end(), {part.first(half), part.subspan(half)});
  }
  return order;
}
MERCER_PRECOMPILE_DOUBLE(spatial_order);

/// Starts at the point nearest the centre. Each later one is at least 0.9 times as far from those before it as any
/// that is left, so repeats come last. That slack lets a sweep through space take many points at once, which needs no
/// heap and keeps neighbours close in memory. Costs O(n log n).
template <class Scalar>
[[nodiscard]] Indices maximin_order(const Matrix<Scalar>& points) {
  constexpr double slack = 0.9;
  const Index n = points.cols();
  if (n == 0) return {};
  const Indices sweep = spatial_order(points);
  const Matrix<Scalar> sorted = gather_columns(points, sweep);
  const PointTree<Scalar> tree(sorted, n);
  Eigen::VectorXd gap = Eigen::VectorXd::Constant(n, infinite);  // squared, to the points taken; −1 once taken
  Indices order;
  const auto take = [&](Index i, double widest) {
    order.push_back(sweep[i]);
    gap(i) = -1;
    if (widest == 0) return;
    tree.within(&sorted(0, i), widest, [&](Position j, double distance) { gap(j) = std::min(gap(j), distance); });
  };
  Index first = 0;
  const Vector<Scalar> centre = (sorted.rowwise().minCoeff() + sorted.rowwise().maxCoeff()) / 2;
  (sorted.colwise() - centre).colwise().squaredNorm().minCoeff(&first);
  take(first, infinite);
  while (std::ssize(order) < n) {
    const double widest = gap.maxCoeff();
    for (Index i = 0; i < n; ++i) {
      if (gap(i) >= slack * slack * widest) take(i, widest);
    }
  }
  return order;
}
MERCER_PRECOMPILE_DOUBLE(maximin_order);

/// For each of the `targets`, which increase, the `count` nearest points before it.
template <class Scalar>
[[nodiscard]] Parents nearest_predecessors(const Matrix<Scalar>& points, std::span<const Index> targets, Index count) {
  Parents parents = Parents::Constant(count, std::ssize(targets), -1);
  // Each tree serves the targets in its later half, for which most of its points are predecessors.
  for (Index end = std::ssize(targets), begin = 0; end > 0; end = begin) {
    const Index size = targets[end - 1] + 1;
    begin = size <= 256 ? 0 : std::lower_bound(targets.begin(), targets.end(), size / 2) - targets.begin();
    const PointTree<Scalar> tree(points, size);
    parallel_blocks(end - begin, 512, 1e3 * static_cast<double>(count * (end - begin)), [&](Index start, Index length) {
      std::vector<Neighbour> found;
      for (Index j = begin + start; j < begin + start + length; ++j) {
        tree.nearest(&points(0, targets[j]), count, targets[j], found);
        for (Index k = 0; k < std::ssize(found); ++k) parents(k, j) = found[k].second;
      }
    });
  }
  return parents;
}
MERCER_PRECOMPILE_DOUBLE(nearest_predecessors);

}  // namespace mercer::linalg
