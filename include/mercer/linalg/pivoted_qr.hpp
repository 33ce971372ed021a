// The QR factorisation that finds the rank: a basis for some columns, less those that depend on the others. For columns
// that are all needed, thin_qr.hpp is faster, and keeps the digits of small rows.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <span>
#include <utility>

namespace mercer::linalg {

/// W ≈ Q Lᵀ, with orthonormal columns in Q.
template <class Scalar>
struct PivotedQr {
  Matrix<Scalar> Q = {};
  Matrix<Scalar> L = {};  ///< A row for each column of W. Rows `pivots` form a lower triangle.
  Indices pivots = {};

  [[nodiscard]] Index rank() const { return Q.cols(); }
  [[nodiscard]] Matrix<Scalar> triangle() const { return gather_rows<Scalar>(L, pivots); }
};

/// V ← (I − QQᵀ) V. Returns QᵀV.
template <class Scalar>
Matrix<Scalar> project_out(const Matrix<Scalar>& Q, MatrixRef<Scalar> V) {
  Matrix<Scalar> along = product<Scalar>(Q.transpose(), V);
  add_product<Scalar>(V, -1, Q, along);
  return along;
}

namespace detail {

template <class Scalar>
[[nodiscard]] Matrix<Scalar> lower_gram(const Matrix<Scalar>& W) {
  Matrix<Scalar> G = Matrix<Scalar>::Zero(W.cols(), W.cols());
  add_lower_product<Scalar>(G, 1, W.transpose(), W);
  return G;
}

/// A pivoted Cholesky factor of WᵀW, which is stored only if it is no larger than W.
template <class Scalar>
[[nodiscard]] PivotedFactor<Scalar> factor_gram(const Matrix<Scalar>& W, const PivotingOptions& options) {
  Matrix<Scalar> G = W.cols() <= W.rows() ? lower_gram(W) : Matrix<Scalar>();
  mirror_lower<Scalar>(G);
  const auto columns = [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
    const Matrix<Scalar> picked = gather_columns(G.size() > 0 ? G : W, chosen);
    out = G.size() > 0 ? picked : product<Scalar>(W.transpose(), picked);
  };
  return pivoted_cholesky<Scalar>(W.colwise().squaredNorm().transpose(), columns, options);
}

}  // namespace detail

/// QR with column pivoting, down to where no column has more than `tolerance` of its own norm left. Each round takes
/// the columns that the Gram matrix of what is left can tell apart, a range of 10⁴·⁵, and orthonormalises them by
/// Cholesky QR done twice; so all the work is in threaded products, and it stops at the rank.
template <class Scalar>
[[nodiscard]] PivotedQr<Scalar> pivoted_qr(Matrix<Scalar> W, double tolerance, const ProgressCallback& progress = {}) {
  const Index height = W.rows();
  const Vector<Scalar> norms = W.colwise().norm().transpose();
  W *= (norms.array() > 0).select(norms.cwiseInverse(), Scalar(0)).asDiagonal();
  PivotedQr<Scalar> factor{Matrix<Scalar>(height, 0), Matrix<Scalar>(W.cols(), 0)};
  Indices live = index_range(W.cols());  // the columns that are neither taken nor used up
  const auto keep_live = [&](const auto& stays) {
    Index count = 0;
    for (Index j = 0; j < W.cols(); ++j) {
      if (!stays(j)) continue;
      W.col(count) = W.col(j);
      live[count++] = live[j];
    }
    live.resize(count);
    W.conservativeResize(Eigen::NoChange, count);
  };
  while (factor.rank() < height) {
    keep_live([&](Index j) { return W.col(j).norm() > tolerance; });
    if (live.empty()) break;
    report_progress(progress, "orthogonalising", 1 - static_cast<double>(W.cols()) / static_cast<double>(norms.size()));
    const double floor = std::max(1e-9, 0.99 * tolerance * tolerance / W.colwise().squaredNorm().maxCoeff());
    const PivotedFactor<Scalar> round = detail::factor_gram(W, {.rank = height - factor.rank(), .tolerance = floor});
    const Matrix<Scalar> first = round.triangle();
    Matrix<Scalar> Q = gather_columns(W, round.pivots);
    solve_rows<Scalar>(first, Triangle::transposed, Q);
    project_out<Scalar>(factor.Q, Q);
    Matrix<Scalar> second = detail::lower_gram(Q);
    if (!factor_cholesky<Scalar>(second))
      throw NumericalError("The rows' condition is too poor to orthogonalise them.");
    solve_rows<Scalar>(second, Triangle::transposed, Q);

    const Index known = factor.rank();
    std::vector<bool> taken(live.size());
    for (const Index pivot : round.pivots) {
      factor.pivots.push_back(live[pivot]);
      taken[pivot] = true;
    }
    keep_live([&](Index j) { return !taken[j]; });
    factor.L.conservativeResize(Eigen::NoChange, known + Q.cols());
    auto added = factor.L.rightCols(Q.cols());
    added.setZero();
    scatter_rows<Scalar>(product<Scalar>(first, second), std::span(factor.pivots).subspan(known), added);
    scatter_rows<Scalar>(project_out<Scalar>(Q, W).transpose(), live, added);
    factor.Q.conservativeResize(Eigen::NoChange, known + Q.cols());
    factor.Q.rightCols(Q.cols()) = Q;
  }
  factor.L.array().colwise() *= norms.array();
  return factor;
}
MERCER_PRECOMPILE_DOUBLE(pivoted_qr);

}  // namespace mercer::linalg
