// The polynomial kernel, variance · (offset + x·x')^degree.
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/formula_node.hpp>

namespace mercer {
namespace detail {

/// The variables are the kernel's derivatives by q = x·x', then the coordinates of x, then those of x'.
template <class Scalar>
class PolynomialCalculus {
 public:
  PolynomialCalculus(const Description& description, const Functionals<Scalar>& a, const Functionals<Scalar>& b)
      : X_(a.points()),
        Y_(b.points()),
        dimension_(static_cast<int>(a.dimension())),
        last_(a.order() + b.order() + 1),
        degree_(static_cast<int>(description["degree"][0])),
        offset_(description["offset"][0]),
        variance_(description["variance"][0]) {}

  [[nodiscard]] int variable_count() const { return coordinate(Side::right, dimension_); }
  [[nodiscard]] View<Scalar> left_points() const { return X_; }

  void load(const Chunk<double>* x, Index j, Chunk<double>* variables) const {
    Chunk<double> base = Chunk<double>::Constant(offset_);
    for (int axis = 0; axis < dimension_; ++axis) {
      base += x[axis] * double{Y_(j, axis)};
      if (last_ == 1) continue;
      variables[coordinate(Side::left, axis)] = x[axis];
      variables[coordinate(Side::right, axis)].setConstant(Y_(j, axis));
    }
    double factor = variance_;
    for (int k = 0; k <= last_; factor *= degree_ - k++) {
      variables[k] = factor * integer_power(base, std::max(degree_ - k, 0));
    }
  }

  [[nodiscard]] Formula partial_of(const Formula& formula, Side side, int axis) const {
    return formula.differentiated([&](int variable, const auto& emit) {
      if (variable < last_) emit(1, {variable + 1, coordinate(side == Side::left ? Side::right : Side::left, axis)});
      if (variable == coordinate(side, axis)) emit(1, {});
    });
  }

  [[nodiscard]] std::vector<Formula> by_parameters(const Formula& formula) const {
    if (offset_ == 0) return {formula};
    const auto by_offset = [&](int variable, const auto& emit) {
      if (variable < last_) emit(offset_, {variable + 1});
    };
    return {formula.differentiated(by_offset), formula};
  }

 private:
  [[nodiscard]] int coordinate(Side side, int axis) const {
    return last_ + 1 + (side == Side::left ? 0 : dimension_) + axis;
  }

  View<Scalar> X_;
  View<Scalar> Y_;
  int dimension_;
  int last_;
  int degree_;
  double offset_;
  double variance_;
};

template <class Scalar>
class PolynomialNode final : public FormulaNode<Scalar, PolynomialCalculus<Scalar>, ClosedFormNode<Scalar>> {
 public:
  explicit PolynomialNode(const Description& description) : PolynomialNode::FormulaNode(description) {
    (void)whole_number(description, "degree", 0, 64);
    require_non_negative(description.name, "offset", description["offset"][0]);
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const PolynomialNode>(description);
  }
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> polynomial_node(const Description& description) {
  return std::make_shared<const PolynomialNode<Scalar>>(description);
}
MERCER_PRECOMPILE(polynomial_node);

}  // namespace detail

struct PolynomialOptions {
  int degree = 2;
  double offset = 1;  ///< With 0, only the monomials of exactly that degree.
  double variance = 1;
};

/// Its space is the polynomials up to `degree`, so it can interpolate only as many points as they have coefficients.
template <class Scalar = double>
class Polynomial : public AnyKernel<Scalar> {
 public:
  explicit Polynomial(const PolynomialOptions& options = {})
      : AnyKernel<Scalar>(detail::polynomial_node<Scalar>(
            {"Polynomial",
             {{"degree", options.degree},
              {"offset", options.offset, options.offset > 0 ? Role::shape : Role::structure},
              {"variance", options.variance, Role::variance}}})) {}

  [[nodiscard]] PolynomialOptions options() const {
    const Description d = this->describe();
    return {static_cast<int>(d["degree"][0]), d["offset"][0], d["variance"][0]};
  }
};

}  // namespace mercer
