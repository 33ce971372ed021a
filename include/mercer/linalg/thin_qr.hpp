// The thin QR factorisation of a tall matrix of full rank, whose rows may differ greatly in size, at the speed of
// matrix products. To find a rank, see pivoted_qr.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/triangular.hpp>
#include <optional>
#include <span>
#include <utility>

namespace mercer::linalg {

/// A(:, order) = Q Lᵀ. The columns of Q are nearly orthonormal, and those of Q C⁻ᵀ are: most uses need only small
/// solves with C, so the large one is left undone.
template <class Scalar>
struct ThinQr {
  Matrix<Scalar> Q;
  Matrix<Scalar> L;
  Matrix<Scalar> C;  ///< QᵀQ = C Cᵀ. Empty if it is the identity.
  Indices order;
  std::optional<Index> dependent;  ///< A column of A that the others give to rounding. Then the rest is of no use.

  /// B ← X B, where Q X = A (AᵀA)⁻¹ for the columns of A in `order`.
  void solve(MatrixRef<Scalar> B) const {
    solve_columns<Scalar>(L, Triangle::lower, B);
    if (C.size() > 0) solve_cholesky<Scalar>(C, B);
  }

  /// Xᵀ.
  [[nodiscard]] Matrix<Scalar> transposed_solution() const {
    Matrix<Scalar> result = Matrix<Scalar>::Zero(L.rows(), L.rows());
    for_inverse_rows<Scalar>(L, [&](Index start, const Matrix<Scalar>& rows) {
      result.block(start, start, rows.rows(), rows.cols()) = rows;
    });
    if (C.size() == 0) return result;
    solve_rows<Scalar>(C, Triangle::transposed, result);
    solve_rows<Scalar>(C, Triangle::lower, result);
    return result;
  }
};

namespace detail {

/// Cholesky QR in passes, each of which settles the columns whose pivots lie within 12 digits of the last pass's.
template <class Scalar>
class QrFactoriser {
 public:
  explicit QrFactoriser(Matrix<Scalar> A) : n_(A.cols()), qr_{std::move(A), {}, {}, index_range(n_), {}}, G_(n_, n_) {}

  ThinQr<Scalar> run() && {
    update_gram(0);
    double floor = G_.diagonal().maxCoeff();
    // One pass errs by about eps · max G_jj · trace G⁻¹.
    qr_.L = G_;
    if (factor_cholesky<Scalar>(qr_.L) && floor * inverse_diagonal<Scalar>(qr_.L).sum() <= 1e5) {
      solve_rows<Scalar>(qr_.L, Triangle::transposed, qr_.Q);
      return std::move(qr_);
    }

    const Vector<Scalar> row_squares = mean_row_squares();
    qr_.L.setZero();
    for (Index settled = 0; settled < n_;) {
      // A pass cuts what is left of the settled columns in the rest by eps, and that must stay below the next pivots.
      // So the floor never skips a step, even across a gap in the spectrum.
      floor *= 1e-12;
      if (!std::isnormal(floor)) return failed_at(settled);
      const Index first = std::exchange(settled, settled + settle(settled, floor));
      update_gram(first);
      qr_.C = G_.topLeftCorner(settled, settled);
      if (!factor_cholesky<Scalar>(qr_.C)) return failed_at(settled - 1);
      for (Index j = first; j < settled; ++j) {
        // What rounding the rows of A could do to this pivot, which must keep six digits.
        const double noise = machine_epsilon<Scalar> * std::sqrt(qr_.Q.col(j).cwiseAbs2().dot(row_squares));
        if (!(noise <= 1e-6 * qr_.L(j, j))) return failed_at(j);
      }
    }
    return std::move(qr_);
  }

 private:
  [[nodiscard]] Vector<Scalar> mean_row_squares() const {
    Vector<Scalar> sums = Vector<Scalar>::Zero(qr_.Q.rows());
    for (Index j = 0; j < n_; ++j) sums += qr_.Q.col(j).cwiseAbs2();
    return sums / static_cast<Scalar>(n_);
  }

  ThinQr<Scalar> failed_at(Index column) {
    qr_.dependent = qr_.order[column];
    return std::move(qr_);
  }

  /// Recomputes the rows of G = QᵀQ from `first` on, below the diagonal.
  void update_gram(Index first) {
    const Index rest = n_ - first;
    const auto changed = qr_.Q.rightCols(rest);
    G_.bottomRows(rest).setZero();
    add_product<Scalar>(G_.bottomLeftCorner(rest, first), 1, changed.transpose(), qr_.Q.leftCols(first));
    add_lower_product<Scalar>(G_.bottomRightCorner(rest, rest), 1, changed.transpose(), changed);
  }

  /// Projects the first `settled` columns out of the rest, and orthonormalises those of the rest whose pivots exceed
  /// `floor`. Returns their number.
  Index settle(Index settled, double floor) {
    const Index rest = n_ - settled;
    auto open = qr_.Q.rightCols(rest);
    Matrix<Scalar> shares = G_.bottomLeftCorner(rest, settled);
    Matrix<Scalar> schur = G_.bottomRightCorner(rest, rest);
    solve_rows<Scalar>(qr_.C, Triangle::transposed, shares);
    add_lower_product<Scalar>(schur, -1, shares, shares.transpose());
    mirror_lower<Scalar>(schur);
    solve_rows<Scalar>(qr_.C, Triangle::lower, shares);
    add_product<Scalar>(open, -1, qr_.Q.leftCols(settled), shares.transpose());
    qr_.L.bottomLeftCorner(rest, settled) += shares;

    const double largest = schur.diagonal().maxCoeff();
    if (!(largest > floor)) return 0;
    const PivotedFactor<Scalar> factor = pivoted_cholesky_of(schur, {.tolerance = floor / largest});
    const Index rank = factor.rank();
    auto L = qr_.L.block(settled, settled, rest, rank);
    L = factor.L;
    bring_forward(settled, factor.pivots);
    solve_rows<Scalar>(L.topRows(rank), Triangle::transposed, open.leftCols(rank));
    add_product<Scalar>(open.rightCols(rest - rank), -1, open.leftCols(rank), L.bottomRows(rest - rank).transpose());
    return rank;
  }

  /// Swaps the columns `settled + pivots[k]` into the places `settled + k`.
  void bring_forward(Index settled, Indices pivots) {
    const Index rank = std::ssize(pivots);
    for (Index k = 0; k < rank; ++k) {
      std::replace(pivots.begin() + k + 1, pivots.end(), k, pivots[k]);
      std::swap(qr_.order[settled + k], qr_.order[settled + pivots[k]]);
    }
    const auto swap_all = [&](auto columns) {
      for (Index k = 0; k < rank; ++k) columns.col(settled + k).swap(columns.col(settled + pivots[k]));
    };
    swap_all(qr_.L.transpose());
    parallel_parts(qr_.Q.rows(), thread_count(4 * static_cast<double>(qr_.Q.size())),
                   [&](Index, Index start, Index size) { swap_all(qr_.Q.middleRows(start, size)); });
  }

  Index n_;
  ThinQr<Scalar> qr_;
  Matrix<Scalar> G_;
};

}  // namespace detail

/// Factors an m × n matrix, n ≥ 1, in 2mn² operations if it is well conditioned and about 3mn² if not. With column
/// pivoting each row is perturbed only in proportion to its own size, so rows may differ by many more digits than a
/// double has.
template <class Scalar>
[[nodiscard]] ThinQr<Scalar> thin_qr(Matrix<Scalar> A) {
  return detail::QrFactoriser<Scalar>(std::move(A)).run();
}
MERCER_PRECOMPILE_DOUBLE(thin_qr);

}  // namespace mercer::linalg
