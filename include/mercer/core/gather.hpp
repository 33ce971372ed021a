// Rows and columns by index. Eigen's indexed views would copy the list, and compile slowly.
#pragma once

#include <algorithm>
#include <mercer/core/types.hpp>
#include <span>

namespace mercer {

/// The listed rows of A.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> gather_rows(const ConstMatrixRef<Scalar>& A, std::span<const Index> rows) {
  Matrix<Scalar> result(std::ssize(rows), A.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < result.rows(); ++i) result(i, j) = A(rows[i], j);
  }
  return result;
}

/// The listed columns of A.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> gather_columns(const Matrix<Scalar>& A, std::span<const Index> columns) {
  Matrix<Scalar> result(A.rows(), std::ssize(columns));
  for (Index j = 0; j < result.cols(); ++j) std::copy_n(A.col(columns[j]).data(), A.rows(), result.col(j).data());
  return result;
}

/// Writes the rows of A to the listed rows of `out`.
template <class Scalar>
void scatter_rows(const ConstMatrixRef<Scalar>& A, std::span<const Index> rows, MatrixRef<Scalar> out) {
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i) out(rows[i], j) = A(i, j);
  }
}

}  // namespace mercer
