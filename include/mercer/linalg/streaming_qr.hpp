// The triangle of a QR factorisation, for rows that arrive in blocks and are not kept.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/triangular.hpp>

namespace mercer::linalg {

namespace detail {

/// Householder reflections that fold each column j of B into R(j, j). Reflection j acts on row j of R and on all of B,
/// along the vector (1, b), and leaves b in column j.
template <class Scalar>
void reflect_columns(MatrixRef<Scalar> R, MatrixRef<Scalar> B) {
  for (Index j = 0; j < B.cols(); ++j) {
    auto b = B.col(j);
    const Scalar length = std::copysign(std::hypot(R(j, j), b.norm()), R(j, j));
    b *= std::isnormal(length) ? 1 / (R(j, j) + length) : 0;
    R(j, j) = -length;
    const Scalar strength = 2 / (1 + b.squaredNorm());
    for (Index k = j + 1; k < B.cols(); ++k) {
      const Scalar share = strength * (R(j, k) + b.dot(B.col(k)));
      R(j, k) -= share;
      B.col(k) -= share * b;
    }
  }
}

/// The same in panels. Wide ones make the fastest products, and are themselves done in narrow ones.
template <class Scalar>
void reflect_panels(MatrixRef<Scalar> R, MatrixRef<Scalar> B) {
  constexpr Index narrow = 24;
  if (R.cols() <= narrow) return reflect_columns<Scalar>(R, B);
  const Index panel = R.cols() > 32 * narrow ? 8 * narrow : narrow;
  for (Index start = 0; start < R.cols(); start += panel) {
    const Index width = std::min(panel, R.cols() - start);
    const Index rest = R.cols() - start - width;
    auto V = B.middleCols(start, width);
    reflect_panels<Scalar>(R.block(start, start, width, width), V);
    if (rest == 0) return;
    // With U = [I; V], the reflections together are I − U L⁻¹ Uᵀ, where L + Lᵀ = UᵀU and L is lower triangular.
    Matrix<Scalar> L = product<Scalar>(V.transpose(), V);
    for (Index j = 0; j < width; ++j) L(j, j) = (1 + L(j, j)) / 2;
    auto beside = R.block(start, start + width, width, rest);
    Matrix<Scalar> shares = beside;
    add_product<Scalar>(shares, 1, V.transpose(), B.rightCols(rest));
    solve_columns<Scalar>(L, Triangle::lower, shares);
    beside -= shares;
    add_product<Scalar>(B.rightCols(rest), -1, V, shares);
  }
}

}  // namespace detail

/// Replaces the square upper triangle R by one whose RᵀR has gained BᵀB, and spoils B. For an m × n block it costs
/// 2mn² operations, nearly all in matrix products.
template <class Scalar>
void add_rows_to_triangle(Matrix<Scalar>& R, Matrix<Scalar>& B) {
  detail::reflect_panels<Scalar>(R, B);
}
MERCER_PRECOMPILE_DOUBLE(add_rows_to_triangle);

}  // namespace mercer::linalg
