// Functionals with the trend taken out, and their Gram matrices.
//
// p rows, the anchors, determine the trend. Each other functional is replaced by its contrast: itself, less the trend
// through the anchors. Contrasts do not see the trend, so their Gram matrix is positive definite even for a kernel that
// is only conditionally so, and more rows can be added without changing those before.
#pragma once

#include <mercer/core/gather.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/kernels/symmetric_product.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/operators/rows.hpp>
#include <span>

namespace mercer {

/// Functionals less Λ times the anchors. Two sets have the Gram matrix G_ab − Λ_a B_bᵀ − B_a Λ_bᵀ.
template <class Scalar>
struct Contrasts {
  Rows<Scalar> rows = {};
  Matrix<Scalar> Lambda = {};  ///< The weights with which the anchors reproduce the trend in each row.
  Matrix<Scalar> B = {};       ///< The covariance with the anchors, less half of Λ times the anchors' own.

  [[nodiscard]] Index size() const { return rows.size(); }

  [[nodiscard]] Contrasts segment(Index start, Index count) const {
    return {rows.segment(start, count), Lambda.middleRows(start, count), B.middleRows(start, count)};
  }

  [[nodiscard]] Contrasts joined(const Contrasts& more) const {
    Contrasts both{rows, Matrix<Scalar>(size() + more.size(), B.cols()),
                   Matrix<Scalar>(size() + more.size(), B.cols())};
    both.rows.append(more.rows);
    both.Lambda << Lambda, more.Lambda;
    both.B << B, more.B;
    return both;
  }

  [[nodiscard]] Contrasts select(std::span<const Index> chosen) const {
    return {rows.select(chosen), gather_rows<Scalar>(Lambda, chosen), gather_rows<Scalar>(B, chosen)};
  }
};

/// The Gram matrix of two sets of contrasts, without the rows' own noise.
template <class Scalar>
void fill_contrast_gram(const KernelNode<Scalar>& kernel, const Contrasts<Scalar>& a, const Contrasts<Scalar>& b,
                        MatrixRef<Scalar> out) {
  fill_gram(kernel, a.rows, b.rows, out);
  linalg::add_product<Scalar>(out, -1, a.Lambda, b.B.transpose());
  linalg::add_product<Scalar>(out, -1, a.B, b.Lambda.transpose());
}

/// What the trend takes from the entries (i, i) of that matrix.
template <class Scalar>
[[nodiscard]] Vector<Scalar> paired_correction(const Contrasts<Scalar>& a, const Contrasts<Scalar>& b) {
  return (a.Lambda.cwiseProduct(b.B) + a.B.cwiseProduct(b.Lambda)).rowwise().sum();
}

/// Subtracts from `out` what the trend takes from the product of that matrix with V.
template <class Scalar>
void subtract_trend_product(const Contrasts<Scalar>& a, const Contrasts<Scalar>& b, const ConstMatrixRef<Scalar>& V,
                            MatrixRef<Scalar> out) {
  linalg::add_product<Scalar>(out, -1, a.Lambda, linalg::product<Scalar>(b.B.transpose(), V));
  linalg::add_product<Scalar>(out, -1, a.B, linalg::product<Scalar>(b.Lambda.transpose(), V));
}

/// The product of V with the Gram matrix of one set.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> contrast_product(const KernelNode<Scalar>& kernel, const Contrasts<Scalar>& contrasts,
                                              const ConstMatrixRef<Scalar>& V) {
  Matrix<Scalar> result = symmetric_gram_product<Scalar>(kernel, contrasts.rows, V);
  subtract_trend_product(contrasts, contrasts, V, result);
  return result;
}

/// Columns `chosen` of the Gram matrix of one set, scaled on both sides by `unit`.
template <class Scalar>
void fill_scaled_columns(const KernelNode<Scalar>& kernel, const Contrasts<Scalar>& contrasts,
                         const Vector<Scalar>& unit, std::span<const Index> chosen, MatrixRef<Scalar> out) {
  fill_contrast_gram(kernel, contrasts, contrasts.select(chosen), out);
  for (Index k = 0; k < out.cols(); ++k) out.col(k).array() *= unit.array() * unit(chosen[k]);
}

/// The diagonal of the same matrix.
template <class Scalar>
[[nodiscard]] Vector<Scalar> scaled_diagonal(const KernelNode<Scalar>& kernel, const Contrasts<Scalar>& contrasts,
                                             const Vector<Scalar>& unit) {
  return (gram_diagonal(kernel, contrasts.rows) - paired_correction(contrasts, contrasts))
      .cwiseProduct(unit.cwiseAbs2());
}

}  // namespace mercer
