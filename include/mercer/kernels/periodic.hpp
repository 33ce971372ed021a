// The periodic kernel, variance · exp(−2 Σ sin²(π Δx_i / period_i) / ℓ_i²).
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/formula_node.hpp>
#include <mercer/kernels/chunks/sine.hpp>
#include <numbers>

namespace mercer {
namespace detail {

/// With θ = ω Δx and ω = 2π / period, the kernel is variance · exp(Σ a h), where a = 1/ℓ² and h = cos θ − 1. The
/// variables are the kernel, then for each axis sin θ, h, θ, ω and a.
template <class Scalar>
class PeriodicCalculus {
 public:
  PeriodicCalculus(const Description& description, const Functionals<Scalar>& a, const Functionals<Scalar>& b)
      : X_(a.points()),
        Y_(b.points()),
        periods_(description["period"]),
        lengths_(description["length_scale"]),
        variance_(description["variance"][0]) {}

  [[nodiscard]] int variable_count() const { return of_axis(X_.cols()).sine; }
  [[nodiscard]] View<Scalar> left_points() const { return X_; }

  /// From now on, loads only the kernel itself.
  void skip_derivatives() { values_only_ = true; }

  [[gnu::flatten]] void load(const Chunk<double>* x, Index j, Chunk<double>* variables) const {
    Chunk<double> exponent = Chunk<double>::Zero();
    for (Index axis = 0; axis < X_.cols(); ++axis) {
      const Axis v = of_axis(axis);
      const Chunk<double> turns = (x[axis] - double{Y_(j, axis)}) / periods_[axis];
      const Chunk<double> nearest = turns - turns.rint();
      const Chunk<double> half_sine = sine_of_half_turns(nearest);
      const double strength = 1 / (lengths_[axis] * lengths_[axis]);
      exponent -= 2 * strength * half_sine.square();
      if (values_only_) continue;
      variables[v.sine] = 2 * half_sine * sine_of_half_turns<double>(0.5 - nearest.abs());
      variables[v.h] = -2 * half_sine.square();
      variables[v.angle] = 2 * std::numbers::pi * turns;
      variables[v.omega].setConstant(2 * std::numbers::pi / periods_[axis]);
      variables[v.a].setConstant(strength);
    }
    variables[0] = variance_ * exponential(exponent);
  }

  [[nodiscard]] Formula partial_of(const Formula& formula, Side side, int axis) const {
    Formula result;
    result.add(by_angle(formula, axis), side == Side::left ? 1 : -1, {of_axis(axis).omega});
    return result;
  }

  [[nodiscard]] std::vector<Formula> by_parameters(const Formula& formula) const {
    std::vector<Formula> slopes(periods_.size() + lengths_.size());
    for (Index axis = 0; axis < X_.cols(); ++axis) {
      const Axis v = of_axis(axis);
      Formula& by_period = slopes[periods_.size() == 1 ? 0 : axis];
      by_period.add(by_angle(formula, axis), -1, {v.angle});
      by_period.add(formula.differentiated([&](int variable, const auto& emit) {
        if (variable == v.omega) emit(-1, {v.omega});
      }));
      slopes[periods_.size() + (lengths_.size() == 1 ? 0 : axis)].add(
          formula.differentiated([&](int variable, const auto& emit) {
            if (variable == 0) emit(-2, {0, v.a, v.h});
            if (variable == v.a) emit(-2, {v.a});
          }));
    }
    slopes.push_back(formula);
    return slopes;
  }

 private:
  struct Axis {
    int sine;
    int h = sine + 1;
    int angle = sine + 2;
    int omega = sine + 3;
    int a = sine + 4;
  };

  static Axis of_axis(Index axis) { return {1 + 5 * static_cast<int>(axis)}; }

  static Formula by_angle(const Formula& formula, Index axis) {
    const Axis v = of_axis(axis);
    return formula.differentiated([&](int variable, const auto& emit) {
      if (variable == 0) emit(-1, {0, v.a, v.sine});
      if (variable == v.h) emit(-1, {v.sine});
      if (variable != v.sine) return;
      emit(1, {v.h});
      emit(1, {});
    });
  }

  View<Scalar> X_;
  View<Scalar> Y_;
  const PerAxis& periods_;
  const PerAxis& lengths_;
  double variance_;
  bool values_only_ = false;
};

template <class Scalar>
class PeriodicNode final : public FormulaNode<Scalar, PeriodicCalculus<Scalar>, StationaryNode<Scalar>> {
 public:
  explicit PeriodicNode(const Description& description) : PeriodicNode::FormulaNode(description) {}

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    if (!a.is_value() || !b.is_value()) return PeriodicNode::FormulaNode::tile(a, b, out);
    PeriodicCalculus<Scalar> calculus(this->description(), a, b);
    calculus.skip_derivatives();
    FormulaTile(a, b, calculus).fill(Formula(1, {0}), out);
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const PeriodicNode>(description);
  }

  /// That of the squared exponential which it resembles near 0.
  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    const Description& d = this->description();
    return Eigen::VectorXd::NullaryExpr(
        dimension, [&](Index axis) { return d["period"][axis] * d["length_scale"][axis] / (2 * std::numbers::pi); });
  }

  [[nodiscard]] double entry_work(Index dimension) const override { return 50 + 90 * static_cast<double>(dimension); }
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> periodic_node(const Description& description) {
  return std::make_shared<const PeriodicNode<Scalar>>(description);
}
MERCER_PRECOMPILE(periodic_node);

}  // namespace detail

struct PeriodicOptions {
  PerAxis period = 1;
  PerAxis length_scale = 1;  ///< Without units: the smaller, the more detail within a period.
  double variance = 1;
};

template <class Scalar = double>
class Periodic : public AnyKernel<Scalar> {
 public:
  explicit Periodic(const PeriodicOptions& options = {})
      : AnyKernel<Scalar>(detail::periodic_node<Scalar>({"Periodic",
                                                         {{"period", options.period, Role::period},
                                                          {"length_scale", options.length_scale, Role::shape},
                                                          {"variance", options.variance, Role::variance}}})) {}

  [[nodiscard]] PeriodicOptions options() const {
    const Description d = this->describe();
    return {d["period"], d["length_scale"], d["variance"][0]};
  }
};

}  // namespace mercer
