// The variables in which derivatives of (|x| |y|)ⁿ g(cos θ) are polynomials, and how they change.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <mercer/core/checks.hpp>
#include <mercer/core/per_axis.hpp>
#include <mercer/kernels/calculus/formula.hpp>
#include <mercer/kernels/chunks/angles.hpp>
#include <optional>
#include <vector>

namespace mercer::detail {

/// The kernel (|x| |y|)^degree g(t), where t is the cosine of the angle between x and y.
struct AngularKernel {
  /// Writes the derivatives g_j by t, for j = 0, ..., last. One that is infinite at t = ±1 is written as 0 there.
  std::function<void(const Angles&, int last, Chunk<double>* g)> profile = {};
  int degree = 0;
  /// If set, x is the point divided by these, followed by a 1. If not, the point is taken to have length 1.
  std::optional<PerAxis> lengths = {};

  [[nodiscard]] bool is_isotropic() const { return !lengths || lengths->size() == 1; }

  /// For each point a row: x/|x|, then |x|^(degree − k) for k = 0, ..., order.
  template <class Scalar>
  [[nodiscard]] Eigen::MatrixXd directions(const View<Scalar>& points, int order) const {
    const Index dimension = points.cols() + (lengths ? 1 : 0);
    Eigen::MatrixXd rows = Eigen::MatrixXd::Ones(points.rows(), dimension + order + 1);
    Eigen::ArrayXd norms = Eigen::ArrayXd::Constant(points.rows(), lengths ? 1 : 0);
    for (Index axis = 0; axis < points.cols(); ++axis) {
      rows.col(axis) = points.col(axis).template cast<double>() / (lengths ? (*lengths)[axis] : 1);
      norms += rows.col(axis).array().square();
    }
    for (double& norm : norms) norm = std::sqrt(norm);
    for (Index axis = 0; axis < dimension; ++axis) rows.col(axis).array() /= norms;
    for (int k = 0; k < degree; ++k) rows.col(dimension).array() *= norms;
    for (Index k = dimension + 1; lengths && k < rows.cols(); ++k) rows.col(k) = rows.col(k - 1).array() / norms;
    return rows;
  }
};

/// The variables are the g_j, t, q = 1 − t², powers of |x| and |y|, and for each axis in use the components of the unit
/// vectors x̂ and ŷ and of the tangents ŷ − t x̂ and x̂ − t ŷ. Tangents vanish with the angle, and a g_j that is unbounded
/// there always meets enough of them, so nothing cancels near parallel points.
template <class Scalar>
class AngularCalculus {
 public:
  enum class Use { tile, pairs, length_gradient };

  /// Borrows the kernel. For pairs, row i of a meets row i of b, whatever the column.
  AngularCalculus(const AngularKernel& kernel, const Functionals<Scalar>& a, const Functionals<Scalar>& b, Use use)
      : kernel_(kernel),
        orders_{a.order(), b.order()},
        last_g_(a.order() + b.order() + (use == Use::length_gradient ? 1 : 0)),
        dimension_(static_cast<int>(a.dimension()) + (kernel.lengths ? 1 : 0)),
        X_(kernel.directions(a.points(), a.order())),
        Y_(kernel.directions(b.points(), b.order())),
        pairs_(use == Use::pairs) {
    for (const Terms* terms : {&a.terms(), &b.terms()}) {
      for (const Term& term : *terms) {
        for (const int axis : term.derivative.axes) use_axis(axis);
        if (term.derivative.laplacians > 0) use_axis(bias());
      }
    }
    for (int axis = kernel.is_isotropic() ? bias() : 0; use == Use::length_gradient && axis <= bias(); ++axis) {
      use_axis(axis);
    }
    if (!pairs_) return;
    X_.conservativeResize(Eigen::NoChange, X_.cols() + Y_.cols());
    X_.rightCols(Y_.cols()) = Y_;
  }

  [[nodiscard]] int variable_count() const { return unit(0, static_cast<int>(axes_.size())); }
  [[nodiscard]] View<double> left_points() const { return view_of(X_); }

  /// The left derivative in x and the right one in y. Laplacians need one length scale.
  [[nodiscard]] Formula entry(const Derivative& left, const Derivative& right) const {
    Formula result;
    result.add(angular_part(left, right), chain_factor(left) * chain_factor(right),
               {power(0, left.order()), power(1, right.order())});
    return result;
  }

  /// The derivative of entry(left, right) by log ℓ of an axis, or by the one log ℓ: with m derivatives along the axis,
  /// it is −m − x_i ∂/∂x_i − y_i ∂/∂y_i. Over all axes, Euler's identity leaves only the constant coordinate.
  [[nodiscard]] Formula length_slope(const Derivative& left, const Derivative& right, int axis) const {
    const bool all = kernel_.is_isotropic();
    const int along = all ? bias() : axis;
    const Formula plain = angular_part(left, right);
    Formula slope;
    slope.add(plain, all ? -2 * kernel_.degree : -order_along(left, right, axis));
    for (const int side : {0, 1}) {
      const int degree = kernel_.degree - (side == 0 ? left : right).order();
      slope.add(partial_of(plain, side, degree, along), all ? 1 : -1, {unit(side, slot(along))});
    }
    Formula result;
    result.add(slope, chain_factor(left) * chain_factor(right), {power(0, left.order()), power(1, right.order())});
    return result;
  }

  [[gnu::flatten]] void load(const Chunk<double>* x, Index j, Chunk<double>* variables) const {
    const Chunk<double>* partner = x + dimension_ + orders_[0] + 1;
    const auto y = [&](Index k) -> Chunk<double> { return pairs_ ? partner[k] : Chunk<double>::Constant(Y_(j, k)); };
    const Angles angles = Angles::between(x, y, dimension_);
    kernel_.profile(angles, last_g_, variables);
    variables[cosine()] = angles.cosine();
    variables[squared_sine()] = angles.squared_sine();
    for (int k = 0; k <= orders_[0]; ++k) variables[power(0, k)] = x[dimension_ + k];
    for (int k = 0; k <= orders_[1]; ++k) variables[power(1, k)] = y(dimension_ + k);
    const Chunk<double> gap = angles.gap();
    for (int s = 0; s < std::ssize(axes_); ++s) {
      const Chunk<double>& left = variables[unit(0, s)] = x[axes_[s]];
      const Chunk<double>& right = variables[unit(1, s)] = y(axes_[s]);
      const Chunk<double> difference = left - angles.sign * right;
      variables[tangent(0, s)] = angles.sign * (gap * left - difference);
      variables[tangent(1, s)] = angles.sign * gap * right + difference;
    }
  }

 private:
  // Side 0 is x and side 1 is y. A slot is a position in the list of axes in use.
  [[nodiscard]] int cosine() const { return last_g_ + 1; }
  [[nodiscard]] int squared_sine() const { return last_g_ + 2; }
  [[nodiscard]] int power(int side, int k) const { return last_g_ + 3 + side * (orders_[0] + 1) + k; }
  [[nodiscard]] int unit(int side, int slot) const { return power(1, orders_[1] + 1) + 4 * slot + side; }
  [[nodiscard]] int tangent(int side, int slot) const { return unit(side, slot) + 2; }
  [[nodiscard]] int bias() const { return dimension_ - 1; }

  [[nodiscard]] int slot(int axis) const {
    return static_cast<int>(std::find(axes_.begin(), axes_.end(), axis) - axes_.begin());
  }

  void use_axis(int axis) {
    if (slot(axis) == std::ssize(axes_)) axes_.push_back(axis);
  }

  [[nodiscard]] double chain_factor(const Derivative& derivative) const {
    if (!kernel_.lengths) return 1;
    double factor = std::pow((*kernel_.lengths)[0], -2 * derivative.laplacians);
    for (const int axis : derivative.axes) factor /= (*kernel_.lengths)[axis];
    return factor;
  }

  /// The entry at |x| = |y| = 1. A Laplacian is that over all coordinates, which is closed in t and so costs the same
  /// in every dimension, less the second derivative along the constant one.
  [[nodiscard]] Formula angular_part(const Derivative& left, const Derivative& right) const {
    const std::array<const Derivative*, 2> sides{&left, &right};
    Formula sum;
    for (int choice = 0; choice < (left.laplacians + 1) * (right.laplacians + 1); ++choice) {
      const std::array<int, 2> whole{choice % (left.laplacians + 1), choice / (left.laplacians + 1)};
      Formula term(1, {0});
      for (const int side : {0, 1}) {
        for (int i = 0; i < whole[side]; ++i) term = whole_laplacian_of(term, kernel_.degree - 2 * i);
      }
      double binomials = 1;
      for (const int side : {0, 1}) {
        int degree = kernel_.degree - 2 * whole[side];
        for (int i = 1; i <= sides[side]->laplacians - whole[side]; ++i, degree -= 2) {
          term = partial_of(partial_of(term, side, degree, bias()), side, degree - 1, bias());
          binomials *= -static_cast<double>(whole[side] + i) / i;
        }
        for (const int axis : sides[side]->axes) term = partial_of(term, side, degree--, axis);
      }
      sum.add(term, binomials);
    }
    return sum;
  }

  /// Δ(|x|ᵖ F(t)) = |x|ᵖ⁻² (p (p + D − 2) F + q F'' − (D − 1) t F') in dimension D.
  [[nodiscard]] Formula whole_laplacian_of(const Formula& formula, int p) const {
    const auto by_cosine = [&](int variable, const auto& emit) {
      if (variable <= last_g_) emit(1, {variable + 1});
      if (variable == cosine()) emit(1, {});
      if (variable == squared_sine()) emit(-2, {cosine()});
    };
    const Formula slope = formula.differentiated(by_cosine);
    Formula result;
    result.add(formula, p * (p + dimension_ - 2));
    result.add(slope.differentiated(by_cosine), 1, {squared_sine()});
    result.add(slope, 1 - dimension_, {cosine()});
    return result;
  }

  /// The derivative along an axis of one side, of a formula times that side's length to the power p.
  [[nodiscard]] Formula partial_of(const Formula& formula, int side, int p, int axis) const {
    const int a = slot(axis);
    const int own = unit(side, a);
    const int slope = tangent(side, a);  // of t
    Formula result = formula.differentiated([&](int variable, const auto& emit) {
      if (variable <= last_g_) return emit(1, {variable + 1, slope});
      if (variable == cosine()) return emit(1, {slope});
      if (variable == squared_sine()) return emit(-2, {cosine(), slope});
      const int i = (variable - unit(0, 0)) / 4;
      if (variable == unit(side, i) || variable == tangent(1 - side, i)) {
        if (i == a) emit(1, {});
        emit(-1, {unit(side, i), own});
      }
      if (variable == tangent(1 - side, i)) emit(-1, {unit(1 - side, i), slope});
      if (variable == tangent(side, i)) {
        if (i == a) emit(-1, {cosine()});
        emit(1, {cosine(), unit(side, i), own});
        emit(-1, {unit(side, i), slope});
      }
    });
    result.add(formula, p, {own});
    return result;
  }

  const AngularKernel& kernel_;
  std::array<int, 2> orders_;
  int last_g_;
  int dimension_;
  Eigen::MatrixXd X_;
  Eigen::MatrixXd Y_;
  bool pairs_;
  std::vector<int> axes_;
};

}  // namespace mercer::detail
