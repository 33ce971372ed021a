// The coordinates in which the sparse solvers measure distance.
#pragma once

#include <mercer/core/types.hpp>
#include <mercer/operators/rows.hpp>

namespace mercer {

/// Centred, and in units of a length along each axis. An axis whose length is infinite does not count.
struct Metric {
  Eigen::VectorXd centre = {};
  Eigen::VectorXd lengths = {};

  /// A column for each point. Squared distances stay finite.
  template <class Scalar>
  [[nodiscard]] Eigen::MatrixXd coordinates(const Rows<Scalar>& rows) const {
    constexpr double far = 1e100;
    const Eigen::MatrixXd centred = rows.points().template cast<double>().transpose().colwise() - centre;
    return (centred.array().colwise() / lengths.array()).min(far).max(-far);
  }
};

}  // namespace mercer
