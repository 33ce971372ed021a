// Linear operators on functions, and their algebra.
#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <limits>
#include <memory>
#include <mercer/core/checks.hpp>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer {

/// The highest order of derivative in one operator.
inline constexpr int max_operator_order = 16;

/// The most variable coefficients and symbols in one term.
inline constexpr Index max_operator_factors = 100;

/// The most terms in an operator, and in any form that it is expanded to. Powers of a sum grow exponentially.
inline constexpr Index max_operator_terms = 10'000;

/// `form` says in which form of the operator they were counted.
inline void require_few_terms(std::size_t count, std::string_view form) {
  if (count <= max_operator_terms) return;
  throw InvalidInput("Operator: it is too large: ", form, " it has more than the limit of ", max_operator_terms,
                     " terms. Lower its order, or apply it along fewer axes.");
}

/// A factor that varies with the row: a function of the point or, without one, a value for each row.
struct Coefficient {
  std::function<double(const Eigen::VectorXd&)> function = {};
  Eigen::VectorXd values = {};
  Index dimension = 0;  ///< If not zero, the only dimension in which it has a meaning.
};

/// ∂/∂x[axes[0]] ∂/∂x[axes[1]] ⋯ Δ^laplacians, applied to a mode after multiplying it by μ^fraction Π multipliers(μ).
struct Derivative {
  using Multiplier = std::shared_ptr<const std::function<double(double)>>;

  std::vector<int> axes = {};  ///< In increasing order.
  int laplacians = 0;
  double fraction = 0;
  std::vector<Multiplier> multipliers = {};

  [[nodiscard]] int order() const { return static_cast<int>(axes.size()) + 2 * laplacians; }

  /// True if it is defined by its action on the modes, so that only a spectral kernel can take it.
  [[nodiscard]] bool is_spectral() const { return fraction != 0 || !multipliers.empty(); }

  /// The factor that all but the partial derivatives give a mode whose eigenvalue of −Δ is mu.
  [[nodiscard]] double symbol(double mu) const {
    double factor = fraction == 0 ? 1 : std::pow(mu, fraction);
    for (int i = 0; i < laplacians; ++i) factor *= -mu;
    for (const Multiplier& multiplier : multipliers) factor *= (*multiplier)(mu);
    return factor;
  }

  friend bool operator==(const Derivative&, const Derivative&) = default;

  friend Derivative operator*(Derivative a, const Derivative& b) {
    a.axes.insert(a.axes.end(), b.axes.begin(), b.axes.end());
    std::sort(a.axes.begin(), a.axes.end());
    a.laplacians += b.laplacians;
    a.fraction += b.fraction;
    a.multipliers.insert(a.multipliers.end(), b.multipliers.begin(), b.multipliers.end());
    return a;
  }
};

/// A sum of derivatives with constant or variable coefficients. It has no dimension until it meets points.
class Operator {
 public:
  struct Summand {
    double scale = 1;
    Derivative derivative = {};
    std::vector<std::shared_ptr<const Coefficient>> coefficients = {};  ///< Their product multiplies the derivative.
  };

  /// The zero operator.
  Operator() = default;

  explicit Operator(Summand summand) { add(std::move(summand)); }

  [[nodiscard]] const std::vector<Summand>& summands() const { return summands_; }

  [[nodiscard]] bool is_identity() const {
    if (summands_.size() != 1) return false;
    const auto& [scale, derivative, coefficients] = summands_[0];
    return scale == 1 && derivative == Derivative{} && coefficients.empty();
  }

  /// Adds a summand, merging it with one that differs only in scale.
  void add(Summand summand) {
    require_finite("Operator", "a constant coefficient", summand.scale);
    if (summand.derivative.order() > max_operator_order) {
      throw InvalidInput("Operator: the order is ", summand.derivative.order(), ", but the limit is ",
                         max_operator_order, ". Take fewer derivatives.");
    }
    if (std::ssize(summand.coefficients) + std::ssize(summand.derivative.multipliers) > max_operator_factors) {
      throw InvalidInput("Operator: it is too large: a term has more than the limit of ", max_operator_factors,
                         " coefficients and symbols. Multiply them in one function.");
    }
    const auto alike = std::find_if(summands_.begin(), summands_.end(), [&](const Summand& other) {
      return other.derivative == summand.derivative && other.coefficients == summand.coefficients;
    });
    if (alike == summands_.end()) {
      if (summand.scale == 0) return;
      require_few_terms(summands_.size() + 1, "as a sum");
      summands_.push_back(std::move(summand));
    } else if ((alike->scale += summand.scale) == 0) {
      summands_.erase(alike);
    }
  }

 private:
  std::vector<Summand> summands_;
};

[[nodiscard]] inline Operator identity() { return Operator(Operator::Summand{}); }

/// partial(0) is ∂/∂x₀, and partial(0, 1) is ∂²/∂x₀∂x₁.
template <std::integral... Axes>
[[nodiscard]] Operator partial(Axes... axes) {
  (require_within("partial", "an axis", static_cast<Index>(axes), 0, std::numeric_limits<int>::max()), ...);
  return Operator({.derivative = Derivative{} * Derivative{.axes = {static_cast<int>(axes)...}}});
}

/// Δ, the sum of the second derivatives; not −Δ.
[[nodiscard]] inline Operator laplacian() { return Operator({.derivative = {.laplacians = 1}}); }

/// (−Δ)^s, which multiplies a mode by μ^s. For spectral kernels.
[[nodiscard]] inline Operator fractional_laplacian(double s) {
  require_finite("fractional_laplacian", "s", s);
  return Operator({.derivative = {.fraction = s}});
}

/// Multiplies mode i by function(μ_i), where μ_i is its eigenvalue of −Δ. For spectral kernels.
template <class Function>
class SpectralOperator : public Operator {
 public:
  explicit SpectralOperator(Function function)
      : Operator(Summand{.derivative = {.multipliers = {std::make_shared<const std::function<double(double)>>(
                                            std::move(function))}}}) {}
};

[[nodiscard]] inline Operator operator+(Operator a, const Operator& b) {
  for (const Operator::Summand& summand : b.summands()) a.add(summand);
  return a;
}

/// The composition: a applied to the result of b.
[[nodiscard]] inline Operator operator*(const Operator& a, const Operator& b) {
  require_few_terms(a.summands().size() * b.summands().size(), "multiplied out");
  Operator result;
  for (const Operator::Summand& outer : a.summands()) {
    for (const Operator::Summand& inner : b.summands()) {
      if (!inner.coefficients.empty() && outer.derivative != Derivative{}) {
        throw InvalidInput(
            "Operator: a variable coefficient may stand only on the left of a derivative. Expand the product rule "
            "yourself: d/dx (c f') is coefficient(c) * partial(0, 0) + coefficient(dc) * partial(0).");
      }
      if (outer.derivative.is_spectral() && !inner.derivative.axes.empty()) {
        throw InvalidInput(
            "Operator: a spectral operator acts on modes, and the partial derivative of a mode need not be one. "
            "Put it on the right: partial(0) * fractional_laplacian(s).");
      }
      Operator::Summand summand{outer.scale * inner.scale, outer.derivative * inner.derivative, outer.coefficients};
      summand.coefficients.insert(summand.coefficients.end(), inner.coefficients.begin(), inner.coefficients.end());
      result.add(std::move(summand));
    }
  }
  return result;
}

[[nodiscard]] inline Operator operator*(double scale, const Operator& a) { return Operator({.scale = scale}) * a; }
[[nodiscard]] inline Operator operator*(const Operator& a, double scale) { return scale * a; }
[[nodiscard]] inline Operator operator/(const Operator& a, double divisor) { return (1 / divisor) * a; }
[[nodiscard]] inline Operator operator-(const Operator& a) { return -1.0 * a; }
[[nodiscard]] inline Operator operator-(const Operator& a, const Operator& b) { return a + -b; }

namespace detail {

[[nodiscard]] inline Operator multiplication_by(Coefficient factor) {
  return Operator({.coefficients = {std::make_shared<const Coefficient>(std::move(factor))}});
}

}  // namespace detail

/// Multiplication by a function of the point, which it receives as an Eigen::VectorXd.
template <class Function>
requires(!DenseExpression<Function>) [[nodiscard]] Operator coefficient(Function function) {
  return detail::multiplication_by({.function = std::move(function)});
}

/// Multiplication by values(i) at point i. The values are copied.
template <DenseExpression Values>
[[nodiscard]] Operator coefficient(const Values& values) {
  require_column("coefficient", "values", values, values.size(), "values");
  return detail::multiplication_by({.values = Eigen::MatrixXd(values.matrix().template cast<double>())});
}

/// The derivative along row i of V at point i. The rows are copied, and not normalised.
template <DenseExpression Directions>
[[nodiscard]] Operator directional(const Directions& V) {
  require_few_terms(V.cols(), "as a sum");
  const Eigen::MatrixXd directions = V.matrix().template cast<double>();
  Operator result;
  for (Index axis = 0; axis < V.cols(); ++axis) {
    result = std::move(result) +
             detail::multiplication_by({.values = directions.col(axis), .dimension = V.cols()}) * partial(axis);
  }
  return result;
}

}  // namespace mercer
