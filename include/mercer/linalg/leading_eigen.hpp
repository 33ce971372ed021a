// The largest eigenpairs of a positive semidefinite matrix, by subspace iteration at the speed of matrix products.
#pragma once

#include <algorithm>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/linalg/thin_qr.hpp>
#include <mercer/linalg/triangular.hpp>
#include <optional>
#include <utility>

namespace mercer::linalg {

struct SubspaceOptions {
  Index count = 1;          ///< Of the pairs that must converge.
  double tolerance = 1e-6;  ///< On each residual over its eigenvalue, whose own error goes as the square of that.
  double rounding = machine_epsilon<double>;  ///< Of the products.
  int steps_between_checks = 8;
  int max_steps = 32;
  ProgressCallback progress = {};
};

template <class Scalar>
struct RitzPairs : Eigenpairs<Scalar> {
  Matrix<Scalar> products;  ///< The matrix times the vectors.
};

/// How many columns to iterate for `count` pairs.
[[nodiscard]] constexpr Index subspace_width(Index count) { return 2 * count + 16; }

/// The pairs, the largest last, from the span of Y; unset if they do not converge, or the rank is less than Y's. With θ
/// the least Ritz value, Chebyshev's recurrence Y₊ = (A − θ/2) Y − (θ/4)² Y₋ damps the spectrum below θ.
template <class Scalar>
[[nodiscard]] std::optional<RitzPairs<Scalar>> iterate_subspace(const LinearMap<Scalar>& multiply, Matrix<Scalar> Y,
                                                                const SubspaceOptions& options) {
  Matrix<Scalar> before;
  double least = 0;
  double unit = 0;  // of A, so that no square overflows
  Y /= Y.cwiseAbs().maxCoeff();
  for (int step = 1; step <= options.max_steps; ++step) {
    report_progress(options.progress, "diagonalising", static_cast<double>(step - 1) / options.max_steps);
    ThinQr<Scalar> qr = thin_qr<Scalar>(std::move(Y));
    if (qr.dependent) break;
    if (qr.C.size() > 0) solve_rows<Scalar>(qr.C, Triangle::transposed, qr.Q);
    Y = multiply(qr.Q);
    if (step == 1) unit = Y.cwiseAbs().maxCoeff();
    Y /= unit;
    if (step % options.steps_between_checks == 0) {
      const Eigenpairs<Scalar> small = symmetric_eigen<Scalar>(product<Scalar>(qr.Q.transpose(), Y));
      const auto leading = small.vectors.rightCols(options.count);
      RitzPairs<Scalar> pairs{{small.values.tail(options.count), product<Scalar>(qr.Q, leading)},
                              product<Scalar>(Y, leading)};
      const Vector<Scalar> residuals = (pairs.products - pairs.vectors * pairs.values.asDiagonal()).colwise().norm();
      const double floor = 100 * options.rounding * pairs.values.maxCoeff();
      if ((residuals.array() <= options.tolerance * pairs.values.array() + floor).all()) {
        pairs.values *= unit;
        pairs.products *= unit;
        return pairs;
      }
      least = std::max<double>(least, small.values(0));
    }
    if (least == 0) continue;
    Y -= least / 2 * qr.Q;
    if (before.size() > 0) {  // it takes the change of basis that made Q
      before = gather_columns(before, qr.order);
      solve_rows<Scalar>(qr.L, Triangle::transposed, before);
      if (qr.C.size() > 0) solve_rows<Scalar>(qr.C, Triangle::transposed, before);
      Y -= least * least / 16 * before;
    }
    before = std::move(qr.Q);
  }
  return std::nullopt;
}
MERCER_PRECOMPILE_DOUBLE(iterate_subspace);

/// At least `count` pairs, the largest last, of A, which is stored in full and whose diagonal falls, as after pivoting.
/// Where iterating would not pay or does not converge, all pairs are found.
template <class Scalar>
[[nodiscard]] Eigenpairs<Scalar> leading_eigen(const Matrix<Scalar>& A, Index count, const ProgressCallback& progress) {
  if (3 * subspace_width(count) <= 2 * A.cols()) {
    const auto multiply = [&](const Matrix<Scalar>& Q) { return product<Scalar>(A, Q); };
    auto pairs =
        iterate_subspace<Scalar>(multiply, A.leftCols(subspace_width(count)), {.count = count, .progress = progress});
    if (pairs) return {std::move(pairs->values), std::move(pairs->vectors)};
  }
  return symmetric_eigen<Scalar>(A);
}
MERCER_PRECOMPILE_DOUBLE(leading_eigen);

}  // namespace mercer::linalg
