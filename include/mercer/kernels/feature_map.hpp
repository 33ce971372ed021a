// Kernels of a user's own features, and of the monomials.
#pragma once

#include <memory>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/feature_matrix.hpp>
#include <mercer/kernels/features/feature_node.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <mercer/operators/user_function.hpp>
#include <utility>

namespace mercer {

struct PolynomialFeatureOptions {
  int degree = 2;            ///< The highest total degree.
  PerAxis length_scale = 1;  ///< With `centre`, it should map the points into [−1, 1].
  double variance = 1;       ///< Of each coefficient.
  PerAxis centre = 0;
};

namespace detail {

template <class Scalar>
class UserFeatures final : public FeatureSet<Scalar> {
 public:
  UserFeatures(UserFunction function, const Eigen::VectorXd& point)
      : FeatureSet<Scalar>(function.values()(point).size(), 1), function_(std::move(function)) {
    if (this->size() == 0)
      throw InvalidInput("FeatureMap: the function's result is empty. Return at least one feature.");
  }

  void fill_columns(const Functionals<Scalar>& rows, Index /*first*/, MatrixRef<double> Psi) const override {
    const Eigen::MatrixXd values = apply_functionals("FeatureMap", function_, rows);
    if (values.cols() != Psi.cols()) {
      throw InvalidInput("FeatureMap: the size of the function's result is ", Psi.cols(), " at one point and ",
                         values.cols(), " at another.");
    }
    Psi = values;
  }

 private:
  UserFunction function_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> feature_map_node(const UserFunction& function) {
  return feature_node<Scalar>({.name = "FeatureMap", .holds_function = true},
                              [function](const Description&, const Eigen::VectorXd& point) {
                                return std::make_shared<const UserFeatures<Scalar>>(function, point);
                              });
}
MERCER_PRECOMPILE(feature_map_node);

/// The terms of a polynomial trend, as features.
template <class Scalar>
class Monomials final : public FeatureSet<Scalar> {
 public:
  Monomials(TrendBasis basis, double variance) : FeatureSet<Scalar>(basis.size(), variance), basis_(std::move(basis)) {}

  [[nodiscard]] static FeatureSetPointer<Scalar> make(const Description& description, const Eigen::VectorXd& point) {
    const auto degree = static_cast<int>(description["degree"][0]);
    double count = 1;
    for (int k = 1; k <= degree; ++k) count = count * static_cast<double>(point.size() + k) / k;
    if (count > max_trend_terms) {
      throw InvalidInput("PolynomialFeatures: degree ", degree, " in dimension ", point.size(),
                         " is too large: it has ", count, " terms, and the limit is ", max_trend_terms,
                         ". Use the Polynomial kernel.");
    }
    TrendBasis basis = all_trend_terms<Scalar>(Trend::none, degree, {point, point});
    for (Index axis = 0; axis < point.size(); ++axis) {
      basis.centre(axis) = description["centre"][axis];
      basis.scale(axis) = description["length_scale"][axis];
    }
    return std::make_shared<const Monomials>(std::move(basis), description["variance"][0]);
  }

  void fill_columns(const Functionals<Scalar>& rows, Index /*first*/, MatrixRef<double> Psi) const override {
    Psi = full_trend_matrix(basis_, rows);
    if (Psi.cwiseAbs().maxCoeff<Eigen::PropagateNaN>() < std::sqrt(std::numeric_limits<Scalar>::max())) return;
    throw InvalidInput("PolynomialFeatures: the points are too large, and their monomials overflow. Set centre and ",
                       "length_scale.");
  }

 private:
  TrendBasis basis_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> polynomial_features_node(const Description& description) {
  (void)whole_number(description, "degree", 0, max_trend_terms - 1);
  return feature_node<Scalar>(description, Monomials<Scalar>::make);
}
MERCER_PRECOMPILE(polynomial_features_node);

}  // namespace detail

/// φ(x)·φ(x'), for a function φ that takes the point as an Eigen vector and returns an Eigen vector, a std::vector or
/// a std::array. It is called from several threads. Operators need a generic lambda.
template <class Scalar = double>
class FeatureMap : public AnyKernel<Scalar> {
 public:
  template <class Function>
  requires(!Kernel<Function>) explicit FeatureMap(Function function)
      : AnyKernel<Scalar>(detail::feature_map_node<Scalar>(UserFunction(std::move(function)))) {}
};

/// The monomials in (x − centre) / length_scale, by increasing degree: 1, x₀, x₁, x₀², x₀x₁, x₁², …
template <class Scalar = double>
class PolynomialFeatures : public AnyKernel<Scalar> {
 public:
  explicit PolynomialFeatures(const PolynomialFeatureOptions& options = {})
      : AnyKernel<Scalar>(detail::polynomial_features_node<Scalar>(
            detail::feature_description("PolynomialFeatures", {{"degree", options.degree}}, options))) {}
};

}  // namespace mercer
