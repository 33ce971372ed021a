// The terms of a trend as a solver uses them: centred, scaled, and less those that the observed operators cannot see.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/errors.hpp>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/operators/rows.hpp>
#include <mercer/operators/trend.hpp>
#include <vector>

namespace mercer {

inline constexpr Index max_trend_terms = 5000;

/// The monomials in (x − centre) / scale by increasing degree (1, x₀, x₁, x₀², x₀x₁, x₁², …), then the user's terms.
struct TrendBasis {
  std::vector<std::vector<int>> monomials = {};  ///< Each lists its axes, with repeats, in increasing order.
  Eigen::VectorXd centre = {};
  Eigen::VectorXd scale = {};
  UserFunction terms = {};
  Index all = 0;                ///< How many terms there are before any is dropped.
  Indices kept = {};            ///< The terms in use.
  Eigen::MatrixXd unseen = {};  ///< Each column combines all terms into a function that no observation sees.

  /// p, the number of terms in use.
  [[nodiscard]] Index size() const { return std::ssize(kept); }
};

/// All the terms of a trend, with polynomials up to at least `least_degree`, centred on a box around the data.
template <class Scalar>
[[nodiscard]] TrendBasis all_trend_terms(const Trend& trend, int least_degree, const BoundingBox& box) {
  TrendBasis basis{.centre = box.centre(), .scale = box.extent() / 2, .terms = trend.terms};
  for (Index axis = 0; axis < box.dimension(); ++axis) {
    // A spread that is only rounding must not be blown up into a term.
    const double magnitude = std::abs(basis.centre(axis));
    if (basis.scale(axis) <= 2 * machine_epsilon<Scalar> * magnitude) basis.scale(axis) = magnitude > 0 ? magnitude : 1;
  }
  const int degree = std::max(trend.degree, least_degree);
  if (degree >= 0) basis.monomials.emplace_back();
  for (std::size_t i = 0; i < basis.monomials.size() && std::ssize(basis.monomials[i]) < degree; ++i) {
    for (int axis = i == 0 ? 0 : basis.monomials[i].back(); axis < box.dimension(); ++axis) {
      basis.monomials.push_back(basis.monomials[i]);
      basis.monomials.back().push_back(axis);
    }
    if (std::ssize(basis.monomials) > max_trend_terms) {
      throw InvalidInput("Trend: a polynomial of degree ", degree, " in dimension ", box.dimension(),
                         " is too large: the limit is ", max_trend_terms, " terms. Lower the degree.");
    }
  }
  basis.all = std::ssize(basis.monomials) + (trend.terms ? trend.terms.values()(basis.centre).size() : 0);
  basis.kept = index_range(basis.all);
  return basis;
}

/// The functionals applied to every term, dropped ones included.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd full_trend_matrix(const TrendBasis& basis, const Functionals<Scalar>& rows) {
  Eigen::MatrixXd H = Eigen::MatrixXd::Zero(rows.size(), basis.all);
  if (H.size() == 0) return H;
  const Index polynomials = std::ssize(basis.monomials);
  if (basis.terms) H.rightCols(basis.all - polynomials) = apply_functionals("Trend::basis", basis.terms, rows);
  if (rows.is_spectral() && polynomials > 1) {
    throw InvalidInput("Trend: a spectral operator acts on modes, and of the polynomials only the constant is one. ",
                       "Use Trend::constant or Trend::none.");
  }
  Eigen::ArrayXd column(rows.size());
  for (const Term& term : expand_laplacians(rows.terms(), rows.dimension())) {
    for (Index j = 0; j < polynomials; ++j) {
      std::vector<int> left = basis.monomials[j];
      double factor = term.scale * term.derivative.symbol(0);
      for (const int axis : term.derivative.axes) {
        const auto [first, last] = std::equal_range(left.begin(), left.end(), axis);
        factor *= static_cast<double>(last - first) / basis.scale(axis);
        if (first != last) left.erase(first);
      }
      if (factor == 0) continue;
      require_finite("Trend", "the operator applied to a constant", factor);
      column.setConstant(factor);
      for (const int axis : left) {
        column *= (rows.points().col(axis).template cast<double>().array() - basis.centre(axis)) / basis.scale(axis);
      }
      if (term.coefficient >= 0) column *= rows.coefficients().col(term.coefficient).template cast<double>().array();
      H.col(j).array() += column;
    }
  }
  return H;
}
MERCER_PRECOMPILE(full_trend_matrix);

/// H, the functionals applied to the terms in use, in double whatever the scalar.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd trend_columns(const TrendBasis& basis, const Functionals<Scalar>& rows) {
  if (basis.size() == 0) return Eigen::MatrixXd(rows.size(), 0);
  return gather_columns(full_trend_matrix(basis, rows), basis.kept);
}

/// H for several blocks, in their scalar.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> trend_matrix(const TrendBasis& basis, const Rows<Scalar>& rows) {
  Matrix<Scalar> H(rows.size(), basis.size());
  for (const auto& [start, block] : rows) {
    H.middleRows(start, block.size()) = trend_columns(basis, block).template cast<Scalar>();
  }
  return H;
}
MERCER_PRECOMPILE(trend_matrix);

}  // namespace mercer
