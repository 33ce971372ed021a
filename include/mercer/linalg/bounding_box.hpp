// The smallest box, with sides along the axes, that holds some points.
#pragma once

#include <mercer/core/types.hpp>

namespace mercer::linalg {

struct BoundingBox {
  Eigen::VectorXd lower = {};
  Eigen::VectorXd upper = {};

  /// Of points that are columns.
  template <class Real>
  [[nodiscard]] static BoundingBox of(const Matrix<Real>& points) {
    return {points.rowwise().minCoeff(), points.rowwise().maxCoeff()};
  }

  [[nodiscard]] Index dimension() const { return lower.size(); }
  [[nodiscard]] Eigen::VectorXd extent() const { return upper - lower; }
  [[nodiscard]] Eigen::VectorXd centre() const { return lower / 2 + upper / 2; }

  /// True if the box comes within `distance` of a point, or of another box, along every axis.
  [[nodiscard]] bool is_near(const double* point, double distance) const { return is_near(point, point, distance); }
  [[nodiscard]] bool is_near(const BoundingBox& other, double distance) const {
    return is_near(other.lower.data(), other.upper.data(), distance);
  }

  /// Grows to hold another box. A box of dimension 0 holds nothing.
  void include(const BoundingBox& other) {
    if (other.dimension() == 0) return;
    if (dimension() == 0) *this = other;
    lower = lower.cwiseMin(other.lower);
    upper = upper.cwiseMax(other.upper);
  }

 private:
  [[nodiscard]] bool is_near(const double* other_lower, const double* other_upper, double distance) const {
    for (Index axis = 0; axis < dimension(); ++axis) {
      if (other_lower[axis] - upper(axis) > distance || lower(axis) - other_upper[axis] > distance) return false;
    }
    return true;
  }
};

}  // namespace mercer::linalg
