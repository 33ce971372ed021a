// The threaded, blocked Cholesky factorisation.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/triangular.hpp>

namespace mercer::linalg {

namespace detail {

template <class Scalar>
bool factor_by_columns(MatrixRef<Scalar> A, double least_pivot) {
  const Index n = A.rows();
  for (Index j = 0; j < n; ++j) {
    Scalar* column = &A(0, j);
    const Scalar pivot = column[j];
    if (!(pivot > least_pivot && pivot < infinite)) return false;
    const Scalar scale = 1 / std::sqrt(pivot);
    for (Index i = j; i < n; ++i) column[i] *= scale;
    for (Index k = j + 1; k < n; ++k) {
      Scalar* later = &A(0, k);
      const Scalar weight = column[k];
      for (Index i = k; i < n; ++i) later[i] -= weight * column[i];
    }
  }
  return true;
}

}  // namespace detail

/// Overwrites the lower triangle of A with L, where A = L Lᵀ, and touches nothing above it. Returns false, with A
/// spoilt, at the first pivot (before its root) that is not finite or not above `least_pivot`. Costs n³/3 operations.
template <class Scalar>
[[nodiscard]] bool factor_cholesky(MatrixRef<Scalar> A, double least_pivot = 0, const ProgressCallback& progress = {}) {
  const Index n = A.rows();
  if (n <= detail::triangle_leaf) return detail::factor_by_columns<Scalar>(A, least_pivot);
  const Index panel = std::min<Index>(detail::halve(n), 288);
  for (Index start = 0; start < n; start += panel) {
    report_progress(progress, "factoring", 1 - std::pow(static_cast<double>(n - start) / static_cast<double>(n), 3));
    const Index width = std::min(panel, n - start);
    const Index rest = n - start - width;
    auto corner = A.block(start, start, width, width);
    auto below = A.block(start + width, start, rest, width);
    if (!factor_cholesky<Scalar>(corner, least_pivot)) return false;
    if (rest == 0) break;
    solve_rows<Scalar>(corner, Triangle::transposed, below);
    add_lower_product<Scalar>(A.bottomRightCorner(rest, rest), -1, below, below.transpose());
  }
  return true;
}
MERCER_PRECOMPILE(factor_cholesky);

/// B ← (L Lᵀ)⁻¹ B.
template <class Scalar>
void solve_cholesky(const ConstMatrixRef<Scalar>& L, MatrixRef<Scalar> B) {
  solve_columns<Scalar>(L, Triangle::lower, B);
  solve_columns<Scalar>(L, Triangle::transposed, B);
}

/// log |L Lᵀ|, as a sum of logarithms, which cannot underflow.
template <class Scalar>
[[nodiscard]] double log_determinant(const ConstMatrixRef<Scalar>& L) {
  double sum = 0;
  for (Index i = 0; i < L.cols(); ++i) sum += 2 * std::log(static_cast<double>(L(i, i)));
  return sum;
}

}  // namespace mercer::linalg
