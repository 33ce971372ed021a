// A kernel that is not radial, given by a calculus: its variables, and how each changes with a point or a parameter.
#pragma once

#include <memory>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <mercer/kernels/calculus/formula.hpp>
#include <vector>

namespace mercer::detail {

enum class Side { left, right };

/// Besides what FormulaTile asks, the Calculus is built from (description, a, b), makes variable 0 the kernel, and has
///   partial_of(formula, side, axis)   the derivative by a coordinate of one of the two points
///   by_parameters(formula)            the derivatives by the logarithm of each parameter
template <class Scalar, class Calculus, class Base>
class FormulaNode : public Base {
 public:
  using Base::Base;

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    with_entry(a, b, [&](const auto& work, const Calculus&, const Formula& entry) { work.fill(entry, out); });
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool /*smoothness*/, std::span<double> gradient) const override {
    with_entry(a, b, [&](const auto& work, const Calculus& calculus, const Formula& entry) {
      work.contract(calculus.by_parameters(entry), W, gradient);
    });
  }

 private:
  template <class Use>
  void with_entry(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const Use& use) const {
    if (a.size() == 0 || b.size() == 0) return;
    const Functionals<Scalar> left = with_partials_only(a);
    const Functionals<Scalar> right = with_partials_only(b);
    const Calculus calculus(this->description(), left, right);
    const FormulaTile<Scalar, Calculus> work(left, right, calculus);
    use(work, calculus, work.formula([&](const Derivative& on_left, const Derivative& on_right) {
      Formula entry(1, {0});
      for (const int axis : on_left.axes) entry = calculus.partial_of(entry, Side::left, axis);
      for (const int axis : on_right.axes) entry = calculus.partial_of(entry, Side::right, axis);
      return entry;
    }));
  }
};

}  // namespace mercer::detail
