// The smallest box around some points, which are columns.
#pragma once

#include <mercer/core/types.hpp>

namespace mercer::linalg {

struct Extent {
  Eigen::VectorXd lower = {};
  Eigen::VectorXd upper = {};

  [[nodiscard]] static Extent of(const Eigen::MatrixXd& points) {
    return {points.rowwise().minCoeff(), points.rowwise().maxCoeff()};
  }

  [[nodiscard]] bool holds(const Eigen::Ref<const Eigen::VectorXd>& point) const {
    return (lower.array() <= point.array() && point.array() <= upper.array()).all();
  }

  /// True if something in this box is within 1 of something in the other, along every axis.
  [[nodiscard]] bool reaches(const double* other_lower, const double* other_upper) const {
    for (Index axis = 0; axis < lower.size(); ++axis) {
      if (other_lower[axis] - upper(axis) > 1 || lower(axis) - other_upper[axis] > 1) return false;
    }
    return true;
  }
  [[nodiscard]] bool reaches(const double* point) const { return reaches(point, point); }
  [[nodiscard]] bool reaches(const Extent& other) const { return reaches(other.lower.data(), other.upper.data()); }
};

}  // namespace mercer::linalg
