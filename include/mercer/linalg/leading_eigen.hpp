// The largest eigenpairs of a positive semidefinite matrix whose diagonal falls, as after pivoting.
#pragma once

#include <algorithm>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/linalg/thin_qr.hpp>
#include <mercer/linalg/triangular.hpp>
#include <utility>

namespace mercer::linalg {

/// At least `count` pairs, the largest last, of A, which is stored in full. Subspace iteration from the first
/// coordinates runs at the speed of matrix products; where it would not pay or does not converge, all pairs are found.
template <class Scalar>
[[nodiscard]] Eigenpairs<Scalar> leading_eigen(const Matrix<Scalar>& A, Index count, const ProgressCallback& progress) {
  constexpr int rounds = 4;
  constexpr int steps = 8;
  const Index width = 2 * count + 16;
  Matrix<Scalar> AQ = A.leftCols(std::min(width, A.cols()));
  for (int step = 1; 3 * width <= 2 * A.cols() && step <= rounds * steps; ++step) {
    report_progress(progress, "diagonalising", static_cast<double>(step - 1) / (rounds * steps));
    ThinQr<Scalar> qr = thin_qr<Scalar>(std::move(AQ));
    if (qr.dependent) break;
    if (qr.C.size() > 0) solve_rows<Scalar>(qr.C, Triangle::transposed, qr.Q);
    AQ = product<Scalar>(A, qr.Q);
    if (step % steps != 0) continue;
    const Eigenpairs<Scalar> small = symmetric_eigen<Scalar>(product<Scalar>(qr.Q.transpose(), AQ));
    const Vector<Scalar> values = small.values.tail(count);
    Matrix<Scalar> vectors = product<Scalar>(qr.Q, small.vectors.rightCols(count));
    const Matrix<Scalar> residual = product<Scalar>(AQ, small.vectors.rightCols(count)) - vectors * values.asDiagonal();
    // An eigenvalue's error goes as the square of its residual.
    const Vector<Scalar> allowed = 1e-6 * values.array() + 100 * machine_epsilon<Scalar> * values.maxCoeff();
    if ((residual.colwise().norm().transpose().array() <= allowed.array()).all()) return {values, std::move(vectors)};
  }
  return symmetric_eigen<Scalar>(A);
}
MERCER_PRECOMPILE_DOUBLE(leading_eigen);

}  // namespace mercer::linalg
