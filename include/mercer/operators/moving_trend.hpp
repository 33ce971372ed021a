// A trend for rows that arrive in chunks: its terms follow the box of all the points so far, and a few rows are kept to
// show which terms the data determine.
#pragma once

#include <algorithm>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/pivoted_qr.hpp>
#include <mercer/operators/trend_basis.hpp>

namespace mercer {

/// T with H_after = H_before T, for all the terms of one trend about two boxes.
template <class Real>
[[nodiscard]] Matrix<Real> change_of_terms(const TrendBasis& before, const TrendBasis& after) {
  const auto& monomials = before.monomials;
  const auto place_of = [&](const std::vector<int>& axes) {
    const auto by_degree = [](const auto& a, const auto& b) {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    };
    return std::lower_bound(monomials.begin(), monomials.end(), axes, by_degree) - monomials.begin();
  };
  Matrix<Real> T = Matrix<Real>::Identity(before.all, before.all);
  for (Index j = 1; j < std::ssize(monomials); ++j) {
    // A monomial is an earlier one times a new coordinate, which is slope · old + shift.
    const int axis = monomials[j].back();
    const Index earlier = place_of({monomials[j].begin(), monomials[j].end() - 1});
    const double slope = before.scale(axis) / after.scale(axis);
    T.col(j) = (before.centre(axis) - after.centre(axis)) / after.scale(axis) * T.col(earlier);
    for (Index i = 0; i <= earlier; ++i) {
      std::vector<int> raised = monomials[i];
      raised.insert(std::upper_bound(raised.begin(), raised.end(), axis), axis);
      T(place_of(raised), j) += slope * T(i, earlier);
    }
  }
  return T;
}
MERCER_PRECOMPILE_DOUBLE(change_of_terms);

/// At most one row for each term, which together see all of the trend that `witnesses` and `rows` do.
template <class Scalar>
[[nodiscard]] Rows<Scalar> trend_witnesses(const TrendBasis& basis, Rows<Scalar> witnesses, const Rows<Scalar>& rows) {
  const auto include = [&](const Rows<Scalar>& more) {
    witnesses.append(more);
    Eigen::MatrixXd H(basis.all, witnesses.size());
    for (const auto& [start, block] : witnesses) {
      H.middleCols(start, block.size()) = full_trend_matrix(basis, block).transpose();
    }
    Indices chosen = linalg::pivoted_qr<double>(std::move(H), 1e-12).pivots;
    std::sort(chosen.begin(), chosen.end());
    witnesses = witnesses.select(chosen);
  };
  if (basis.all == 0) return witnesses;
  include(rows.select(spaced_indices(rows.size(), 64 + 4 * basis.all)));
  for (Index start = 0; start < rows.size() && witnesses.size() < basis.all; start += 4096) {
    include(rows.segment(start, 4096));
  }
  return witnesses.size() > 0 ? witnesses : rows.select(Indices{0});  // one that sees nothing is a witness of that
}
MERCER_PRECOMPILE(trend_witnesses);

}  // namespace mercer
