// The smallest box, with sides along the axes, that holds some points.
#pragma once

#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/operators/rows.hpp>
#include <vector>

namespace mercer {

struct BoundingBox {
  Eigen::VectorXd lower = {};
  Eigen::VectorXd upper = {};

  [[nodiscard]] Index dimension() const { return lower.size(); }
  [[nodiscard]] Eigen::VectorXd extent() const { return upper - lower; }
  [[nodiscard]] Eigen::VectorXd centre() const { return lower / 2 + upper / 2; }

  /// Grows to hold another box. A box of dimension 0 holds nothing.
  void include(const BoundingBox& other) {
    if (other.dimension() == 0) return;
    if (dimension() == 0) *this = other;
    lower = lower.cwiseMin(other.lower);
    upper = upper.cwiseMax(other.upper);
  }
};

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
