// The features of any kernel that is a finite sum, as a matrix.
#pragma once

#include <mercer/core/memory.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <string_view>

namespace mercer {

namespace detail {

/// Ψ, with its columns multiplied by √λ_i if `weighted`.
template <class Scalar, DenseExpression Points>
[[nodiscard]] Matrix<Scalar> features_at(std::string_view call, const KernelNode<Scalar>& kernel, const Operator& op,
                                         const Points& X, bool weighted) {
  const Functionals<Scalar> rows = place(call, "X", op, SharedMatrix<Scalar>::of(X));
  kernel.check(call, rows, 0);
  const auto source = kernel.features(rows.dimension());
  if (!source) {
    throw InvalidInput(call, ": ", kernel.describe(), " is not a finite sum of features. Use gram, or learn features ",
                       "with empirical_spectrum.");
  }
  require_memory(call, "the matrix", matrix_bytes<double>(rows.size(), source->size()), 0,
                 "Ask for it in blocks of points.");
  Eigen::MatrixXd Psi(rows.size(), source->size());
  source->fill(rows, Psi);
  for (Index i = 0; weighted && i < Psi.cols(); ++i) Psi.col(i) *= std::sqrt(source->eigenvalues()(i));
  if constexpr (std::same_as<Scalar, double>) {
    return Psi;
  } else {
    return Psi.template cast<Scalar>();
  }
}

}  // namespace detail

/// F, with a row for each point and a column for each feature, such that F Fᵀ is the Gram matrix under `op`.
template <class Scalar, DenseExpression Points>
[[nodiscard]] Matrix<Scalar> feature_matrix(const AnyKernel<Scalar>& kernel, const Operator& op, const Points& X) {
  return detail::features_at("feature_matrix", kernel.node(), op, X, true);
}

template <class Scalar, DenseExpression Points>
[[nodiscard]] Matrix<Scalar> feature_matrix(const AnyKernel<Scalar>& kernel, const Points& X) {
  return feature_matrix(kernel, identity(), X);
}

}  // namespace mercer
