// The bounding box of the points of some rows, on all threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/bounding_box.hpp>
#include <mercer/operators/rows.hpp>
#include <numeric>
#include <vector>

namespace mercer {

using linalg::BoundingBox;

template <class Scalar>
[[nodiscard]] BoundingBox bounding_box(const Rows<Scalar>& rows) {
  BoundingBox box;
  for (const auto& block : rows) {
    const View<Scalar> X = block.functionals.points();
    std::vector<BoundingBox> parts(thread_count(4 * static_cast<double>(X.size())));
    parallel_parts(X.rows(), std::ssize(parts), [&](Index part, Index first, Index count) {
      constexpr Index chunk = 1024;  // copied once, so that any layout vectorises and is read from memory once
      Matrix<Scalar> copy;
      for (Index start = first; start < first + count; start += chunk) {
        copy = X.middleRows(start, std::min(chunk, first + count - start));
        parts[part].include({copy.colwise().minCoeff().transpose().template cast<double>(),
                             copy.colwise().maxCoeff().transpose().template cast<double>()});
      }
    });
    for (const BoundingBox& part : parts) box.include(part);
  }
  return box;
}
MERCER_PRECOMPILE(bounding_box);

/// The extent that the points would have along each axis, if all their distinct coordinates were as close as is typical
/// of them. Outliers, heavy tails and the gaps between clusters do not count. It is at most the true extent.
template <class Scalar>
[[nodiscard]] Eigen::ArrayXd occupied_extent(const Rows<Scalar>& rows) {
  Eigen::MatrixXd X = rows.points().template cast<double>();
  Eigen::ArrayXd extent = X.colwise().maxCoeff() - X.colwise().minCoeff();
  for (Index axis = 0; axis < X.cols(); ++axis) {
    double* const first = X.col(axis).data();
    std::sort(first, first + X.rows());
    const Index gaps = std::unique(first, first + X.rows()) - first - 1;
    if (gaps == 0) continue;
    std::adjacent_difference(first, first + gaps + 1, first);
    std::nth_element(first + 1, first + 1 + gaps / 2, first + 1 + gaps);
    // Between random points the median gap is log 2 times the mean.
    extent(axis) = std::min(extent(axis), static_cast<double>(gaps) * first[1 + gaps / 2] / std::log(2));
  }
  return extent;
}

}  // namespace mercer
