// Threaded solves with a lower triangular matrix L, and its inverse. Nothing above the diagonal of L is read.
#pragma once

#include <algorithm>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/products.hpp>

namespace mercer::linalg {

namespace detail {

/// Where to cut n rows in two: near the middle, at a multiple of the product kernel's height.
[[nodiscard]] constexpr Index halve(Index n) {
  return n > 96 ? block_count(n / 2, 48) * 48 : block_count(n / 2, 8) * 8;
}

/// Triangles up to this size are solved by substitution; all the rest of the work is products.
inline constexpr Index triangle_leaf = 24;

template <class Scalar>
void solve_left(const ConstMatrixRef<Scalar>& L, MatrixRef<Scalar> B, bool transposed) {
  const Index n = L.rows();
  if (n <= triangle_leaf) {
    for (Index j = 0; j < B.cols(); ++j) {
      Scalar* b = &B(0, j);
      for (Index step = 0; step < n; ++step) {
        const Index k = transposed ? n - 1 - step : step;
        const Scalar* column = L.col(k).data();
        Scalar value = b[k];
        for (Index i = k + 1; i < n && transposed; ++i) value -= column[i] * b[i];
        b[k] = value *= 1 / column[k];  // the division need not wait for the value
        for (Index i = k + 1; i < n && !transposed; ++i) b[i] -= column[i] * value;
      }
    }
    return;
  }
  const Index top = halve(n);
  const Index rest = n - top;
  if (transposed) {
    solve_left<Scalar>(L.bottomRightCorner(rest, rest), B.bottomRows(rest), true);
    add_product<Scalar>(B.topRows(top), -1, L.bottomLeftCorner(rest, top).transpose(), B.bottomRows(rest));
    solve_left<Scalar>(L.topLeftCorner(top, top), B.topRows(top), true);
  } else {
    solve_left<Scalar>(L.topLeftCorner(top, top), B.topRows(top), false);
    add_product<Scalar>(B.bottomRows(rest), -1, L.bottomLeftCorner(rest, top), B.topRows(top));
    solve_left<Scalar>(L.bottomRightCorner(rest, rest), B.bottomRows(rest), false);
  }
}

/// Threads take whole right-hand sides when each gets enough for a fast product; otherwise they share the products.
[[nodiscard]] inline Index solve_parts(Index size, Index right_hand_sides) {
  const Index threads = thread_count(product_work(size, size, right_hand_sides) / 2);
  return right_hand_sides >= 32 * threads ? threads : 1;
}

template <class Scalar>
void solve_right(const ConstMatrixRef<Scalar>& L, MatrixRef<Scalar> B, bool transposed) {
  const Index n = L.rows();
  // While L is the larger, threads share the products, so that each packs only its own part of L.
  if (const Index parts = n <= 2 * B.rows() ? solve_parts(n, B.rows()) : 1; parts > 1) {
    return parallel_parts(B.rows(), parts, [&](Index, Index start, Index size) {
      solve_right<Scalar>(L, B.middleRows(start, size), transposed);
    });
  }
  if (n <= triangle_leaf) {
    // Substitution on strips of rows that stay in registers.
    constexpr Index strip = 256 / sizeof(Scalar);
    const auto substitute = [&](auto rows, auto column) {
      for (Index step = 0; step < n; ++step) {
        const Index j = transposed ? step : n - 1 - step;
        column = rows.col(j);
        for (Index k = 0; k < j && transposed; ++k) column -= L(j, k) * rows.col(k);
        for (Index k = j + 1; k < n && !transposed; ++k) column -= L(k, j) * rows.col(k);
        rows.col(j) = column * (1 / L(j, j));
      }
    };
    Index start = 0;
    for (; start + strip <= B.rows(); start += strip) {
      substitute(B.template middleRows<strip>(start), Eigen::Matrix<Scalar, strip, 1>::Zero().eval());
    }
    if (start == B.rows()) return;
    return substitute(B.bottomRows(B.rows() - start), Eigen::Matrix<Scalar, Eigen::Dynamic, 1, 0, strip>());
  }
  const Index left = halve(n);
  const Index rest = n - left;
  if (transposed) {
    solve_right<Scalar>(L.topLeftCorner(left, left), B.leftCols(left), true);
    add_product<Scalar>(B.rightCols(rest), -1, B.leftCols(left), L.bottomLeftCorner(rest, left).transpose());
    solve_right<Scalar>(L.bottomRightCorner(rest, rest), B.rightCols(rest), true);
  } else {
    solve_right<Scalar>(L.bottomRightCorner(rest, rest), B.rightCols(rest), false);
    add_product<Scalar>(B.leftCols(left), -1, B.rightCols(rest), L.bottomLeftCorner(rest, left));
    solve_right<Scalar>(L.topLeftCorner(left, left), B.leftCols(left), false);
  }
}

}  // namespace detail

enum class Triangle { lower, transposed };

/// B ← L⁻¹ B, or L⁻ᵀ B: a right-hand side is a column.
template <class Scalar>
void solve_columns(const ConstMatrixRef<Scalar>& L, Triangle form, MatrixRef<Scalar> B) {
  if (B.size() == 0) return;
  parallel_parts(B.cols(), detail::solve_parts(L.rows(), B.cols()), [&](Index, Index start, Index size) {
    detail::solve_left<Scalar>(L, B.middleCols(start, size), form == Triangle::transposed);
  });
}
MERCER_PRECOMPILE(solve_columns);

/// B ← B L⁻¹, or B L⁻ᵀ: a right-hand side is a row. The faster form when there are many.
template <class Scalar>
void solve_rows(const ConstMatrixRef<Scalar>& L, Triangle form, MatrixRef<Scalar> B) {
  if (B.size() == 0) return;
  detail::solve_right<Scalar>(L, B, form == Triangle::transposed);
}
MERCER_PRECOMPILE(solve_rows);

/// Calls use(start, rows) with each block of rows of L⁻ᵀ, less the `start` columns of zeros at its left. The calls
/// come from several threads. Costs n³/3 operations and a block of memory a thread.
template <class Scalar, class Use>
void for_inverse_rows(const ConstMatrixRef<Scalar>& L, const Use& use) {
  const Index n = L.rows();
  parallel_blocks(n, 192, product_work(n, n, n) / 6, [&](Index start, Index size) {
    Matrix<Scalar> rows = Matrix<Scalar>::Identity(size, n - start);
    solve_rows<Scalar>(L.bottomRightCorner(n - start, n - start), Triangle::transposed, rows);
    use(start, rows);
  });
}

/// The diagonal of (L Lᵀ)⁻¹.
template <class Scalar>
[[nodiscard]] Vector<Scalar> inverse_diagonal(const ConstMatrixRef<Scalar>& L) {
  Vector<Scalar> diagonal(L.rows());
  for_inverse_rows<Scalar>(L, [&](Index start, const Matrix<Scalar>& rows) {
    diagonal.segment(start, rows.rows()) = row_dots<Scalar>(rows, rows);
  });
  return diagonal;
}
MERCER_PRECOMPILE(inverse_diagonal);

/// (L Lᵀ)⁻¹, both triangles, in 2n³/3 operations.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> inverse_of_product(const ConstMatrixRef<Scalar>& L) {
  const Index n = L.rows();
  Matrix<Scalar> inverse(n, n);
  for_inverse_rows<Scalar>(L, [&](Index start, Matrix<Scalar>& rows) {
    solve_rows<Scalar>(L.bottomRightCorner(n - start, n - start), Triangle::lower, rows);
    inverse.block(start, start, n - start, rows.rows()) = rows.transpose();
  });
  mirror_lower<Scalar>(inverse);
  return inverse;
}
MERCER_PRECOMPILE(inverse_of_product);

}  // namespace mercer::linalg
