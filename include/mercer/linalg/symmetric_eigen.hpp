// Eigen's symmetric eigensolver, compiled once for every caller.
#pragma once

#include <Eigen/Eigenvalues>
#include <mercer/core/errors.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>

namespace mercer::linalg {

template <class Scalar>
struct Eigenpairs {
  Vector<Scalar> values;   ///< Increasing.
  Matrix<Scalar> vectors;  ///< A column each, if asked for.
};

/// Reads the lower triangle of A.
template <class Scalar>
[[nodiscard]] Eigenpairs<Scalar> symmetric_eigen(const Matrix<Scalar>& A, bool with_vectors = true) {
  if (A.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix<Scalar>> solver(
      A, with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) throw NumericalError("A symmetric eigenproblem did not converge.");
  return {solver.eigenvalues(), with_vectors ? solver.eigenvectors() : Matrix<Scalar>()};
}
MERCER_PRECOMPILE_DOUBLE(symmetric_eigen);

}  // namespace mercer::linalg
