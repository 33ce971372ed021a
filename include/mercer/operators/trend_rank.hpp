// Which terms of a trend the observations determine.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/triangular.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <string_view>

namespace mercer {

/// What rows see of all the terms. Sights of different rows add.
struct TrendSight {
  Eigen::MatrixXd actual = {};     ///< HᵀH, with the rows of H brought to one scale.
  Eigen::MatrixXd generic = {};    ///< The same for the polynomials alone, with the rows moved to random points.
  Eigen::VectorXd magnitude = {};  ///< What the diagonals would be if nothing cancelled.

  TrendSight& operator+=(const TrendSight& other) {
    if (magnitude.size() == 0) return *this = other;
    if (other.magnitude.size() == 0) return *this;
    actual += other.actual;
    generic += other.generic;
    magnitude += other.magnitude;
    return *this;
  }
};

namespace detail {

/// The entries of full_trend_matrix as they would be if the operator's terms did not cancel.
template <class Scalar>
Eigen::MatrixXd trend_magnitudes(const TrendBasis& basis, const Functionals<Scalar>& rows) {
  Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(rows.size(), basis.all);
  for (const Term& term : expand_laplacians(rows.terms(), rows.dimension())) {
    sum += full_trend_matrix(basis, rows.with_terms({term})).cwiseAbs();
  }
  return sum;
}

template <class Scalar>
TrendSight sight_of_block(const TrendBasis& basis, const Functionals<Scalar>& rows) {
  const Index polynomials = std::ssize(basis.monomials);
  TrendBasis tail = basis;
  tail.terms = {};
  tail.all = polynomials;
  // Points about the origin, so that they are distinct in any precision.
  tail.centre.setZero();
  const Index count = std::max(rows.size(), 2 * polynomials);
  const Eigen::MatrixXd anywhere =
      (2 * random_uniform(count, rows.dimension(), 0).array() - 1).matrix() * basis.scale.asDiagonal();
  Indices repeated(count);
  for (Index i = 0; i < count; ++i) repeated[i] = i % rows.size();
  const Functionals<Scalar> moved = rows.select(repeated).at(SharedMatrix<Scalar>(anywhere.cast<Scalar>().eval()));

  const auto normal = [](const TrendBasis& terms, const Functionals<Scalar>& at, Eigen::VectorXd& magnitude) {
    if (terms.all == 0) return Eigen::MatrixXd();
    const Eigen::MatrixXd sizes = trend_magnitudes(terms, at);
    const Eigen::VectorXd largest = sizes.rowwise().maxCoeff();
    const Eigen::VectorXd weights = (largest.array() > 0).select(largest.cwiseInverse(), 0);
    const Eigen::MatrixXd H = weights.asDiagonal() * full_trend_matrix(terms, at);
    magnitude.head(terms.all) += (weights.asDiagonal() * sizes).colwise().squaredNorm().transpose();
    return linalg::product<double>(H.transpose(), H);
  };
  TrendSight sight{.magnitude = Eigen::VectorXd::Zero(basis.all)};
  sight.actual = normal(basis, rows, sight.magnitude);
  sight.generic = normal(tail, moved, sight.magnitude);
  return sight;
}

/// A pivoted factor of a normal matrix scaled by its magnitudes, which stops where the rest is rounding.
template <class Scalar>
linalg::PivotedFactor<double> independent_terms(const Eigen::MatrixXd& normal, const Eigen::VectorXd& unit) {
  const double floor = std::max(1e-14, std::pow(16 * machine_epsilon<Scalar>, 2));
  const auto head = unit.head(normal.rows()).asDiagonal();
  const Eigen::MatrixXd A = head * normal * head;
  const double largest = A.size() > 0 ? std::max(A.diagonal().maxCoeff(), floor) : 1;
  return linalg::pivoted_cholesky_of(A, {.tolerance = floor / largest});
}

/// What scales each term to a magnitude of 1.
[[nodiscard]] inline Eigen::VectorXd term_units(const TrendSight& sight) {
  return (sight.magnitude.array() > 0).select(sight.magnitude.array().rsqrt(), 1);
}

/// True if these points hide no polynomial that the operators could see elsewhere.
template <class Scalar>
bool sees_polynomials(const TrendSight& sight) {
  const Index count = sight.generic.rows();
  return independent_terms<Scalar>(sight.actual.topLeftCorner(count, count), term_units(sight)).rank() >=
         independent_terms<Scalar>(sight.generic, term_units(sight)).rank();
}

}  // namespace detail

/// What these rows see of the terms, in memory that does not grow with their number.
template <class Scalar>
[[nodiscard]] TrendSight trend_sight(const TrendBasis& basis, const Rows<Scalar>& rows) {
  constexpr Index chunk = 4096;
  TrendSight sight;
  for (Index start = 0; start < rows.size() && basis.all > 0; start += chunk) {
    for (const auto& block : rows.segment(start, chunk)) sight += detail::sight_of_block(basis, block.functionals);
  }
  return sight;
}
MERCER_PRECOMPILE(trend_sight);

/// The basis less the terms that the observed operators annihilate. Throws InvalidInput if it is the points that hide a
/// polynomial, as points on a line hide a slope across it.
template <class Scalar>
[[nodiscard]] TrendBasis keep_seen_terms(std::string_view call, TrendBasis basis, const TrendSight& sight) {
  if (basis.all == 0) return basis;
  if (!detail::sees_polynomials<Scalar>(sight)) {
    throw InvalidInput(call, ": the points do not determine the polynomial trend of degree ",
                       basis.monomials.back().size(),
                       ": there are too few, or they lie on one line, plane or conic. Add points off it, drop a "
                       "constant coordinate, or lower the degree.");
  }
  const Eigen::VectorXd unit = detail::term_units(sight);
  const linalg::PivotedFactor<double> factor = detail::independent_terms<Scalar>(sight.actual, unit);
  basis.kept = factor.pivots;
  std::sort(basis.kept.begin(), basis.kept.end());

  // Row j of L L_kept⁻¹ writes term j in the kept terms, so the difference is a function that no row sees.
  Eigen::MatrixXd in_kept = factor.L;
  linalg::solve_rows<double>(factor.triangle(), linalg::Triangle::lower, in_kept);
  basis.unseen = Eigen::MatrixXd::Zero(basis.all, basis.all - basis.size());
  for (Index j = 0, column = 0; j < basis.all; ++j) {
    if (std::binary_search(basis.kept.begin(), basis.kept.end(), j)) continue;
    for (Index k = 0; k < factor.rank(); ++k) {
      const Index term = factor.pivots[k];
      if (std::abs(in_kept(j, k)) > 1e-7) basis.unseen(term, column) = -in_kept(j, k) * unit(term);
    }
    basis.unseen(j, column++) = unit(j);
  }
  return basis;
}
MERCER_PRECOMPILE(keep_seen_terms);

/// keep_seen_terms for rows in memory. A sample of each block usually settles it.
template <class Scalar>
[[nodiscard]] TrendBasis seen_trend(std::string_view call, const TrendBasis& basis, const Rows<Scalar>& rows) {
  if (basis.all == 0) return basis;
  Rows<Scalar> sample;
  for (const auto& [start, block] : rows) {
    sample.append(block.select(spaced_indices(block.size(), 256 + 4 * basis.all)));
  }
  TrendSight sight = trend_sight(basis, sample);
  const bool settled =
      detail::sees_polynomials<Scalar>(sight) &&
      (!basis.terms || detail::independent_terms<Scalar>(sight.actual, detail::term_units(sight)).rank() == basis.all);
  if (!settled && sample.size() < rows.size()) sight = trend_sight(basis, rows);
  return keep_seen_terms<Scalar>(call, basis, sight);
}
MERCER_PRECOMPILE(seen_trend);

/// True if some row depends on a term that was dropped.
template <class Scalar>
[[nodiscard]] bool needs_dropped_terms(const TrendBasis& basis, const Rows<Scalar>& rows) {
  constexpr Index chunk = 4096;
  const Eigen::MatrixXd unseen_sizes = basis.unseen.cwiseAbs();
  for (Index start = 0; start < rows.size() && basis.unseen.cols() > 0; start += chunk) {
    for (const auto& [first, block] : rows.segment(start, chunk)) {
      const Eigen::ArrayXXd seen = linalg::product<double>(full_trend_matrix(basis, block), basis.unseen);
      const Eigen::ArrayXXd sizes = linalg::product<double>(detail::trend_magnitudes(basis, block), unseen_sizes);
      if ((seen.abs() > 1e-5 * sizes.maxCoeff()).any()) return true;
    }
  }
  return false;
}
MERCER_PRECOMPILE(needs_dropped_terms);

}  // namespace mercer
