// The variables in which derivatives of a radial kernel are polynomials, and how they change.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/kernels/calculus/formula.hpp>
#include <mercer/kernels/calculus/radial_profile.hpp>
#include <vector>

namespace mercer::detail {

/// With u = (x − x')/ℓ, the variables are the g_j, the u_i, and the sums Q_p = Σ w_iᵖ u_i², where w_i = (min ℓ / ℓ_i)².
/// Laplacians are closed in the g_j and Q_p, so their cost does not grow with the dimension.
template <class Scalar>
class RadialCalculus {
 public:
  /// Borrows the profile and the points. Loads the g_j that `extra_order` more derivatives need, too.
  RadialCalculus(const RadialProfile<Scalar>& profile, const PerAxis& lengths, const Functionals<Scalar>& a,
                 const Functionals<Scalar>& b, int extra_order = 0)
      : profile_(profile),
        X_(a.points()),
        Y_(b.points()),
        dimension_(static_cast<int>(a.dimension())),
        first_g_((lowest_order(a) + lowest_order(b) + 1) / 2),
        last_g_(a.order() + b.order() + extra_order),
        shortest_(*std::min_element(lengths.values().begin(), lengths.values().end())),
        inverse_(dimension_) {
    for (int axis = 0; axis < dimension_; ++axis) inverse_[axis] = 1 / lengths[axis];
    isotropic_ = std::equal(inverse_.begin() + 1, inverse_.end(), inverse_.begin());
    sum_count_ = isotropic_ ? 1 : std::max(1, 2 * (most_laplacians(a) + most_laplacians(b)));
    weights_.assign(static_cast<std::size_t>(sum_count_ + 1) * dimension_, 1);
    for (int i = dimension_; i < std::ssize(weights_); ++i) {
      const double ratio = shortest_ / lengths[i % dimension_];
      weights_[i] = weights_[i - dimension_] * ratio * ratio;
    }
  }

  [[nodiscard]] int u(int axis) const { return last_g_ + 1 + axis; }
  [[nodiscard]] int variable_count() const { return u(dimension_) + sum_count_; }
  [[nodiscard]] View<Scalar> left_points() const { return X_; }

  /// From now on, loads the derivatives of the g_j by the profile's parameter in their place.
  void differentiate_shape() { by_shape_ = true; }

  /// The left derivative in x and the right one in x', of φ.
  [[nodiscard]] Formula entry(const Derivative& left, const Derivative& right) const {
    Formula result(right.axes.size() % 2 == 0 ? 1 : -1, {0});
    for (int i = 0; i < left.laplacians + right.laplacians; ++i) result = laplacian_of(result);
    for (const int axis : left.axes) result = partial_of(result, axis);
    for (const int axis : right.axes) result = partial_of(result, axis);
    return result;
  }

  /// The formula with each g_j replaced by g_(j+1).
  [[nodiscard]] Formula raised(const Formula& formula) const {
    return formula.differentiated([&](int variable, const auto& emit) {
      if (variable <= last_g_) emit(1, {variable + 1});
    });
  }

  [[gnu::flatten]] void load(const Chunk<double>* x, Index j, Chunk<double>* variables) const {
    constexpr double far = 1e150;  // keeps the sums finite, so that a g_j of 0 makes its monomials 0
    Chunk<double> s = Chunk<double>::Zero();
    for (int axis = 0; axis < dimension_; ++axis) {
      const Chunk<double> scaled = ((x[axis] - double{Y_(j, axis)}) * inverse_[axis]).min(far).max(-far);
      variables[u(axis)] = scaled;
      s += scaled.square();
    }
    variables[sum(0)] = s;
    for (int p = 1; p < sum_count_; ++p) {
      Chunk<double> total = Chunk<double>::Zero();
      for (int axis = 0; axis < dimension_; ++axis) total += weight(p, axis) * variables[u(axis)].square();
      variables[sum(p)] = total;
    }
    if (by_shape_) {
      profile_.shape_derivatives(variables[sum(0)], first_g_, last_g_, variables);
    } else {
      profile_.derivatives(variables[sum(0)], first_g_, last_g_, variables);
    }
    // An unbounded g_j always meets a higher power of u, so the limit of its monomials at r = 0 is 0.
    for (int k = last_g_; k >= first_g_ && 2 * k >= profile_.traits().smoothness; --k) {
      for (Index i = 0; i < chunk_size; ++i) variables[k](i) = std::abs(variables[k](i)) < 1e200 ? variables[k](i) : 0;
    }
  }

 private:
  static int lowest_order(const Functionals<Scalar>& rows) {
    int lowest = rows.order();
    for (const Term& term : rows.terms()) lowest = std::min(lowest, term.derivative.order());
    return lowest;
  }

  static int most_laplacians(const Functionals<Scalar>& rows) {
    int most = 0;
    for (const Term& term : rows.terms()) most = std::max(most, term.derivative.laplacians);
    return most;
  }

  [[nodiscard]] int sum(int p) const { return u(dimension_) + (isotropic_ ? 0 : p); }
  [[nodiscard]] double weight(int p, int axis) const { return isotropic_ ? 1 : weights_[p * dimension_ + axis]; }

  [[nodiscard]] Formula partial_of(const Formula& formula, int axis) const {
    return formula.differentiated([&](int variable, const auto& emit) {
      if (variable <= last_g_) emit(inverse_[axis], {variable + 1, u(axis)});
      if (variable == u(axis)) emit(inverse_[axis], {});
      if (variable >= sum(0)) emit(2 * inverse_[axis] * weight(variable - sum(0), axis), {u(axis)});
    });
  }

  /// ΔF = (2 Σ_p (Σ_i w_i^(p+1)) F_p + 4 Σ_pq Q_(p+q+1) F_pq) / (min ℓ)², where F_p = ∂F/∂Q_p.
  [[nodiscard]] Formula laplacian_of(const Formula& formula) const {
    const auto by_sum = [&](const Formula& f, int p) {
      return f.differentiated([&](int variable, const auto& emit) {
        if (variable <= last_g_ && p == 0) emit(0.5, {variable + 1});
        if (variable == sum(p)) emit(1, {});
      });
    };
    const double unit = 1 / (shortest_ * shortest_);
    Formula result;
    for (int p = 0; p < sum_count_; ++p) {
      const Formula slope = by_sum(formula, p);
      double trace = 0;
      for (int axis = 0; axis < dimension_; ++axis) trace += weight(p + 1, axis);
      result.add(slope, 2 * unit * trace);
      for (int q = 0; q < sum_count_; ++q) result.add(by_sum(slope, q), 4 * unit, {sum(p + q + 1)});
    }
    return result;
  }

  const RadialProfile<Scalar>& profile_;
  View<Scalar> X_;
  View<Scalar> Y_;
  int dimension_;
  int first_g_;
  int last_g_;
  double shortest_;
  std::vector<double> inverse_;
  std::vector<double> weights_;  // w_iᵖ, a run of axes for each p
  int sum_count_ = 1;
  bool isotropic_ = true;
  bool by_shape_ = false;
};

}  // namespace mercer::detail
