// The optimiser's variables, in which a step of 1 is about a standard error.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/tune/search_space.hpp>

namespace mercer::detail {

/// The logarithms of the moving parameters change by M x. The rest of x moves the inducing points, each coordinate
/// alone.
template <class Scalar>
class Coordinates {
 public:
  /// `curvature` is the Hessian in the logarithms over the number of rows, or empty if it is not known.
  Coordinates(const SearchSpace<Scalar>& space, const Eigen::VectorXd& values, const Matrix<Scalar>& points,
              double rows, const Eigen::MatrixXd& curvature)
      : space_(space), values_(values), points_(points), least_(count()), most_(count()) {
    const double unit = 3 / std::sqrt(rows + 9);
    M_ = (unit * widths(space, values)).asDiagonal();
    lower_.setConstant(count() + points.size(), -infinite);
    upper_ = -lower_;
    Indices inside;
    for (Index k = 0; k < count(); ++k) {
      const double value = values(space.moving()[k]);
      const auto [least, most] = space.bounds(space.moving()[k], values);
      least_(k) = std::min(least, value);
      most_(k) = std::max(most, value);
      if (curvature.size() > 0) {
        M_(k, k) = 1 / std::sqrt(std::max(rows * curvature(k, k), 1.0));
        // LBFGS++ takes only a box, so a parameter that may well reach a bound keeps a variable of its own.
        if (value > 10 * least && 10 * value < most) inside.push_back(k);
      }
      lower_(k) = std::log(least_(k) / value) / M_(k, k);
      upper_(k) = std::log(most_(k) / value) / M_(k, k);
    }
    if (!inside.empty()) whiten(inside, rows * curvature);
    if (points.size() == 0) return;
    const Eigen::VectorXd lengths = space.trial(values).kernel->length_scales(points.cols());
    point_units_ = unit * std::sqrt(points.rows()) * lengths.cwiseMin(space.scales().extent.matrix());
  }

  /// For each moving parameter, about how far its logarithm can go before the fit is a different one.
  [[nodiscard]] static Eigen::VectorXd widths(const SearchSpace<Scalar>& space, const Eigen::VectorXd& values) {
    Eigen::VectorXd result = Eigen::VectorXd::Ones(std::ssize(space.moving()));
    for (Index k = 0; k < result.size(); ++k) {
      const Index p = space.moving()[k];
      const Slot& slot = space.list()[p];
      if (slot.role == Role::period) result(k) /= 1 + 10 * diagonal_of(space.scales().extent, slot.columns) / values(p);
    }
    return result;
  }

  [[nodiscard]] const Eigen::VectorXd& lower() const { return lower_; }
  [[nodiscard]] const Eigen::VectorXd& upper() const { return upper_; }

  [[nodiscard]] Eigen::VectorXd values(const Eigen::VectorXd& x) const {
    const Eigen::ArrayXd moved = unclamped(x).max(least_).min(most_);
    Eigen::VectorXd result = values_;
    scatter_rows<double>(moved.matrix(), space_.moving(), result);
    return result;
  }

  [[nodiscard]] Matrix<Scalar> points(const Eigen::VectorXd& x) const {
    const Eigen::Map<const Eigen::MatrixXd> steps(x.data() + count(), points_.rows(), points_.cols());
    return points_ + (steps * point_units_.asDiagonal()).template cast<Scalar>();
  }

  [[nodiscard]] Eigen::VectorXd gradient(const Eigen::VectorXd& x, const Evaluation& evaluation) const {
    const Eigen::ArrayXd moved = unclamped(x);
    Eigen::VectorXd by_logarithms = gather_rows<double>(space_.gradient(evaluation), space_.moving());
    by_logarithms = (moved < least_ * (1 - slack) || moved > most_ * (1 + slack)).select(0, by_logarithms);
    Eigen::VectorXd result(x.size());
    result.head(count()) = linalg::product<double>(M_.transpose(), by_logarithms);
    Eigen::Map<Eigen::MatrixXd>(result.data() + count(), points_.rows(), points_.cols()) =
        evaluation.points * point_units_.asDiagonal();
    return result;
  }

  /// The longest step along a gradient that changes no parameter by more than a factor of 2, or its own width.
  [[nodiscard]] double safe_step(const Eigen::VectorXd& gradient) const {
    if (count() == 0) return 1;
    const Eigen::ArrayXd change = linalg::product<double>(M_, gradient.head(count())).col(0).array().abs();
    return std::min(0.7 * gradient.norm() / (change / widths(space_, values_).array()).maxCoeff(), 1e3);
  }

  [[nodiscard]] Indices at_bounds(const Eigen::VectorXd& x) const {
    const Eigen::ArrayXd moved = unclamped(x);
    Indices result;
    for (Index k = 0; k < count(); ++k) {
      if (moved(k) <= least_(k) * (1 + slack) || moved(k) >= most_(k) * (1 - slack))
        result.push_back(space_.moving()[k]);
    }
    return result;
  }

 private:
  static constexpr double slack = 1e-6;

  [[nodiscard]] Index count() const { return std::ssize(space_.moving()); }

  [[nodiscard]] Eigen::ArrayXd unclamped(const Eigen::VectorXd& x) const {
    return gather_rows<double>(values_, space_.moving()).array() *
           linalg::product<double>(M_, x.head(count())).array().exp();
  }

  /// Makes the Hessian the identity in these variables, except that no step of 1 goes further than 1 in logarithms.
  void whiten(const Indices& inside, const Eigen::MatrixXd& hessian) {
    const auto [sizes, vectors] =
        linalg::symmetric_eigen<double>(gather_rows<double>(gather_rows<double>(hessian, inside).transpose(), inside));
    for (Index j = 0; j < sizes.size(); ++j) {
      scatter_rows<double>(vectors.col(j) / std::sqrt(std::max(std::abs(sizes(j)), 1.0)), inside, M_.col(inside[j]));
      lower_(inside[j]) = -infinite;
      upper_(inside[j]) = infinite;
    }
  }

  const SearchSpace<Scalar>& space_;
  Eigen::VectorXd values_;
  Matrix<Scalar> points_;
  Eigen::ArrayXd least_;  // the bounds of the moving parameters
  Eigen::ArrayXd most_;
  Eigen::MatrixXd M_;
  Eigen::VectorXd point_units_;
  Eigen::VectorXd lower_;
  Eigen::VectorXd upper_;
};

}  // namespace mercer::detail
