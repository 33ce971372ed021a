// What holds for every kernel. Differences are taken in double; a float kernel is then compared with its double twin.
#pragma once

#include <mercer/kernels/any_kernel.hpp>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <utility>
#include <vector>

#include "support/test.hpp"

namespace mercer::test {

class KernelLaws {
 public:
  /// `order` is the highest that can be observed, or 2 if that is less.
  KernelLaws(AnyKernel<double> kernel, int order) : kernel_(std::move(kernel)), order_(order) {}

  void check_all(const AnyKernel<float>& single) const {
    CAPTURE(kernel_.describe());
    for (const Operator& op : operators(X_)) check_definite(op);
    for (const Operator& left : operators(X_)) {
      for (const Operator& right : operators(Y_)) check_pair(left, right, single);
    }
    check_slopes();
    check_gradients(identity(), identity());
    check_gradients(operators(X_).back(), operators(Y_).back());
    if (order_ < 2) CHECK_ERROR(InvalidInput, "smooth", gram(kernel_, step_up(), X_, step_up(), X_));
  }

 private:
  static constexpr Index dimension = 3;

  [[nodiscard]] Operator step_up() const { return order_ == 0 ? partial(0) : partial(0, 0); }

  [[nodiscard]] std::vector<Operator> operators(const Eigen::MatrixXd& points) const {
    std::vector<Operator> all = {identity()};
    const Operator varying = coefficient([](const auto& x) { return 1 + x(1); });
    if (order_ >= 1) all.push_back(directional(random_normal(points.rows(), dimension, 5)) + 0.5 * identity());
    if (order_ >= 2) all.push_back(partial(0, 1) - varying * laplacian());
    return all;
  }

  static Functionals<double> rows(const Operator& op, const Eigen::MatrixXd& points) {
    return place("laws", "X", op, SharedMatrix<double>::of(points));
  }

  /// Symmetric, and positive semidefinite once any polynomial tail is projected out; with a repeated point.
  void check_definite(const Operator& op) const {
    Eigen::MatrixXd points = X_;
    points.row(1) = points.row(0);
    const Eigen::MatrixXd G = gram(kernel_, op, points, op, points);
    CHECK(relative_error(G.transpose(), G) < 1e-12);
    const Rows<double> all = rows(op, points);
    const auto tail = all_trend_terms<double>({}, kernel_.node().tail_degree(), bounding_box(all));
    const Eigen::MatrixXd H = trend_matrix(tail, all);
    const Eigen::MatrixXd Z =
        linalg::symmetric_eigen(linalg::product<double>(H, H.transpose())).vectors.leftCols(H.rows() - H.cols());
    const Eigen::MatrixXd projected = linalg::product<double>(Z.transpose(), linalg::product<double>(G, Z));
    CHECK(linalg::symmetric_eigen(projected, false).values(0) > -1e-12 * G.norm());
  }

  /// Swapping the arguments transposes; pairs are the diagonal; float agrees.
  void check_pair(const Operator& left, const Operator& right, const AnyKernel<float>& single) const {
    const Eigen::MatrixXd G = gram(kernel_, left, X_, right, Y_);
    CHECK(relative_error(gram(kernel_, right, Y_, left, X_).transpose(), G) < 1e-12);
    CHECK(relative_error(paired_gram(kernel_.node(), rows(left, X_).segment(0, Y_.rows()), rows(right, Y_)),
                         G.diagonal()) < 1e-12);
    CHECK(relative_error(gram(single, left, X_.cast<float>(), right, Y_.cast<float>()), G) < 1e-4);
  }

  /// Each further derivative, on either side, is the slope of the one before: so by induction all are right.
  void check_slopes() const {
    Operator left = identity();
    Operator right = identity();
    for (int order = 0; order < order_; ++order) {
      const auto moved = [&](const Eigen::MatrixXd& points, int axis, double step) -> Eigen::MatrixXd {
        return points.rowwise() + step * Eigen::RowVector3d::Unit(axis);
      };
      const auto slope = [](const auto& at) -> Eigen::MatrixXd { return (at(h) - at(-h)) / (2 * h); };
      const Eigen::MatrixXd by_left =
          slope([&](double t) { return gram(kernel_, left, moved(X_, order, t), right, Y_); });
      left = partial(order) * left;
      CHECK(relative_error(gram(kernel_, left, X_, right, Y_), by_left) < difference_error);
      const Eigen::MatrixXd by_right = slope([&](double t) { return gram(kernel_, left, X_, right, moved(Y_, 0, t)); });
      right = partial(0) * right;
      CHECK(relative_error(gram(kernel_, left, X_, right, Y_), by_right) < difference_error);
    }
    // The limits at r = 0 are those of points that are nearly the same.
    CHECK(relative_error(gram(kernel_, left, X_, left, X_), gram(kernel_, left, X_, left, X_.array() + 1e-12)) < 1e-6);
    if (order_ < 2) return;
    const Operator expanded = partial(0, 0) + partial(1, 1) + partial(2, 2);
    CHECK(relative_error(gram(kernel_, laplacian(), X_, laplacian(), X_), gram(kernel_, expanded, X_, expanded, X_)) <
          1e-11);
  }

  /// Multiplies parameter `index` by `factor`. Returns the index less the parameters passed, if it is beyond them all.
  static Index scale_parameter(Description& description, Index index, double factor) {
    for (Field& field : description.fields) {
      if (field.role == Role::structure) continue;
      std::vector<double> values = field.value.values();
      if (index >= 0 && index < field.value.size()) values[index] *= factor;
      field.value = values;
      index -= field.value.size();
    }
    for (Description& part : description.parts) index = scale_parameter(part, index, factor);
    return index;
  }

  void check_gradients(const Operator& left, const Operator& right) const {
    const Eigen::MatrixXd W = random_normal(X_.rows(), Y_.rows(), 6);
    const auto total = [&](Index parameter, double step) {
      Description description = kernel_.describe();
      scale_parameter(description, parameter, std::exp(step));
      return gram(rebuilt(kernel_, description), left, X_, right, Y_).cwiseProduct(W).sum();
    };
    Eigen::VectorXd gradient = Eigen::VectorXd::Zero(kernel_.describe().parameter_count());
    Eigen::VectorXd expected = gradient;
    kernel_.node().add_gradient(rows(left, X_), rows(right, Y_), W, true,
                                {gradient.data(), gradient.data() + gradient.size()});
    for (Index p = 0; p < expected.size(); ++p) expected(p) = (total(p, h) - total(p, -h)) / (2 * h);
    CHECK(relative_error(gradient, expected) < difference_error);

    Eigen::MatrixXd by_points = Eigen::MatrixXd::Zero(Y_.rows(), dimension);
    kernel_.node().add_point_gradient(rows(identity(), X_), rows(identity(), Y_), W, by_points);
    const Eigen::RowVector3d step(0, h, 0);
    const Eigen::MatrixXd slopes = (kernel_(X_, Y_.rowwise() + step) - kernel_(X_, Y_.rowwise() - step)) / (2 * h);
    CHECK(relative_error(by_points.col(1), slopes.cwiseProduct(W).colwise().sum().transpose()) < difference_error);
  }

  static constexpr double h = 1e-5;
  static constexpr double difference_error = 1e-6;  // h² times a ratio of derivatives that reaches 10⁴

  AnyKernel<double> kernel_;
  int order_;
  Eigen::MatrixXd X_ = random_uniform(37, dimension, 1);
  Eigen::MatrixXd Y_ = random_uniform(5, dimension, 2);
};

/// make(Scalar{}) builds the kernel in either scalar.
template <class Make>
void check_kernel_laws(int order, const Make& make) {
  KernelLaws(make(double{}), order).check_all(make(float{}));
}

}  // namespace mercer::test
