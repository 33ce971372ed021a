// An operator at points: the linear functionals f ↦ (L f)(x_i), which are what kernels and solvers work with.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/checks.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/shared_matrix.hpp>
#include <mercer/operators/operator.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer {

/// scale · derivative, times column `coefficient` of the functionals' coefficients unless that is negative.
struct Term {
  double scale = 1;
  Derivative derivative = {};
  Index coefficient = -1;

  friend bool operator==(const Term&, const Term&) = default;
};

using Terms = std::vector<Term>;

/// The same sum with every Laplacian written out as second derivatives, and equal terms added up.
[[nodiscard]] inline Terms expand_laplacians(Terms terms, Index dimension) {
  Terms expanded;
  const auto add = [&](Term term) {
    const auto alike = std::find_if(expanded.begin(), expanded.end(), [&](const Term& other) {
      return other.derivative == term.derivative && other.coefficient == term.coefficient;
    });
    if (alike == expanded.end()) {
      expanded.push_back(std::move(term));
      require_few_terms(expanded.size(), "with its Laplacians written out");
    } else {
      alike->scale += term.scale;
    }
  };
  // Δᵏ is the sum over sorted lists of k axes. `ways` counts the orders of a list, and `run` its last axis's repeats.
  const auto expand = [&](const auto& self, Term term, int depth, int last, int run, double ways) -> void {
    if (term.derivative.laplacians == 0) {
      term.scale *= ways;
      return add(std::move(term));
    }
    --term.derivative.laplacians;
    for (int axis = last; axis >= 0; --axis) {
      const int repeats = axis == last ? run + 1 : 1;
      self(self, {term.scale, term.derivative * Derivative{.axes = {axis, axis}}, term.coefficient}, depth + 1, axis,
           repeats, ways * (depth + 1) / repeats);
    }
  };
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 has no std::views::reverse
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    expand(expand, std::move(*term), 0, static_cast<int>(dimension) - 1, 0, 1);
  }
  return expanded;
}

/// Row i is Σ_terms scale · coefficients(i, coefficient) · derivative, at row i of the points. Cheap to copy and slice.
template <class Scalar>
class Functionals {
 public:
  Functionals() = default;

  /// Plain values at the points.
  explicit Functionals(SharedMatrix<Scalar> points) : points_(std::move(points)) {}

  Functionals(Terms terms, SharedMatrix<Scalar> points, SharedMatrix<Scalar> coefficients = {})
      : terms_(terms == value_terms() ? nullptr : std::make_shared<const Terms>(std::move(terms))),
        points_(std::move(points)),
        coefficients_(std::move(coefficients)) {}

  [[nodiscard]] Index size() const { return points_.rows(); }
  [[nodiscard]] Index dimension() const { return points_.cols(); }
  [[nodiscard]] const Terms& terms() const { return terms_ ? *terms_ : value_terms(); }

  /// A row a point, in the caller's layout: column-major only after owned() or select().
  [[nodiscard]] View<Scalar> points() const { return points_.view(); }

  /// The variable coefficients, a row a point.
  [[nodiscard]] View<Scalar> coefficients() const { return coefficients_.view(); }

  [[nodiscard]] bool is_value() const { return !terms_; }
  [[nodiscard]] bool has_constant_coefficients() const { return coefficients_.cols() == 0; }

  [[nodiscard]] bool is_spectral() const {
    return std::any_of(terms().begin(), terms().end(), [](const Term& term) { return term.derivative.is_spectral(); });
  }

  /// The highest order of derivative.
  [[nodiscard]] int order() const {
    int highest = 0;
    for (const Term& term : terms()) highest = std::max(highest, term.derivative.order());
    return highest;
  }

  /// What multiplies the derivative of `term` in a row.
  [[nodiscard]] double weight(const Term& term, Index row) const {
    return term.coefficient < 0 ? term.scale : term.scale * coefficients()(row, term.coefficient);
  }

  [[nodiscard]] Functionals segment(Index start, Index count) const {
    return {terms_, points_.segment(start, count), coefficients_.segment(start, count)};
  }

  [[nodiscard]] Functionals select(std::span<const Index> rows) const {
    return {terms_, points_.select(rows), coefficients_.select(rows)};
  }

  /// A column-major copy that borrows nothing, unless this already is one.
  [[nodiscard]] Functionals owned() const { return {terms_, points_.owned(), coefficients_.owned()}; }

  /// Other terms at the same points, with the same coefficients.
  [[nodiscard]] Functionals with_terms(Terms terms) const { return {std::move(terms), points_, coefficients_}; }

  /// The same terms and coefficients at other points.
  [[nodiscard]] Functionals at(SharedMatrix<Scalar> points) const { return {terms_, std::move(points), coefficients_}; }

  /// The derivative along an axis, with the coefficients held fixed.
  [[nodiscard]] Functionals differentiated(Index axis) const {
    Terms result = terms();
    for (Term& term : result) term.derivative = term.derivative * Derivative{.axes = {static_cast<int>(axis)}};
    return with_terms(std::move(result));
  }

 private:
  Functionals(std::shared_ptr<const Terms> terms, SharedMatrix<Scalar> points, SharedMatrix<Scalar> coefficients)
      : terms_(std::move(terms)), points_(std::move(points)), coefficients_(std::move(coefficients)) {}

  static const Terms& value_terms() {
    static const Terms terms(1);
    return terms;
  }

  std::shared_ptr<const Terms> terms_;  // null for plain values
  SharedMatrix<Scalar> points_;
  SharedMatrix<Scalar> coefficients_;
};

namespace detail {

/// Multiplies `column` by a coefficient's value at each point.
template <class Scalar>
void multiply_by_coefficient(std::string_view call, const Coefficient& factor, const View<Scalar>& X, Scalar* column) {
  if (factor.dimension != 0 && factor.dimension != X.cols()) {
    throw InvalidInput(call, ": the directions have dimension ", factor.dimension, ", but the points have dimension ",
                       X.cols(), ".");
  }
  if (!factor.function) require_column(call, "the operator's coefficient", factor.values, X.rows());
  Eigen::VectorXd point(X.cols());
  for (Index i = 0; i < X.rows(); ++i) {
    if (factor.function) point = X.row(i).transpose().template cast<double>();
    column[i] *= static_cast<Scalar>(factor.function ? factor.function(point) : factor.values(i));
  }
}

}  // namespace detail

/// Checks the points, which messages call `name`, and evaluates the operator's coefficients at them.
template <class Scalar>
[[nodiscard]] Functionals<Scalar> place(std::string_view call, std::string_view name, const Operator& op,
                                        const SharedMatrix<Scalar>& points) {
  if (points.cols() == 0 && points.rows() > 0) {
    throw InvalidInput(call, ": ", name, " has dimension 0. Give each point at least one coordinate, as a column.");
  }
  require_finite_entries(call, name, points.view());
  if (op.is_identity()) return Functionals<Scalar>(points);
  Terms terms;
  std::vector<std::vector<std::shared_ptr<const Coefficient>>> products;
  for (const auto& [scale, derivative, factors] : op.summands()) {
    if (!derivative.axes.empty() && derivative.axes.back() >= points.cols() && points.rows() > 0) {
      throw InvalidInput(call, ": the operator has partial(", derivative.axes.back(), "), but ", name,
                         " has dimension ", points.cols(), ". Axes count from 0.");
    }
    const Index column = std::find(products.begin(), products.end(), factors) - products.begin();
    if (!factors.empty() && column == std::ssize(products)) products.push_back(factors);
    terms.push_back({scale, derivative, factors.empty() ? -1 : column});
  }
  if (products.empty()) return {std::move(terms), points};
  Matrix<Scalar> coefficients = Matrix<Scalar>::Ones(points.rows(), std::ssize(products));
  for (Index j = 0; j < coefficients.cols(); ++j) {
    for (const auto& factor : products[j]) {
      detail::multiply_by_coefficient(call, *factor, points.view(), coefficients.col(j).data());
    }
  }
  require_finite_entries(call, "the operator's coefficient", view_of(coefficients));
  return {std::move(terms), points, SharedMatrix<Scalar>(std::move(coefficients))};
}
MERCER_PRECOMPILE(place);

}  // namespace mercer
