// The bounding box of the points of some rows, on all threads.
#pragma once

#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/bounding_box.hpp>
#include <mercer/operators/rows.hpp>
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

}  // namespace mercer
