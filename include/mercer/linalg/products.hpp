// Threaded dense products. Eigen's kernels do the arithmetic, and are compiled here once for every caller.
#pragma once

#include <algorithm>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <type_traits>

namespace mercer::linalg {

/// A factor of a product: a matrix, a vector, a block of either, or the transpose of any of these. It borrows.
template <class Scalar>
class Factor {
 public:
  template <DenseExpression T>
  Factor(const T& values) : Factor(values.data(), values.rows(), values.cols(), values.outerStride(), T::IsRowMajor) {
    static_assert(T::InnerStrideAtCompileTime == 1, "mercer: copy a strided view into a Matrix before multiplying.");
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] Factor transpose() const { return {data_, cols_, rows_, stride_, !row_major_}; }
  [[nodiscard]] Factor middle_rows(Index start, Index count) const {
    return {data_ + start * (row_major_ ? stride_ : 1), count, cols_, stride_, row_major_};
  }
  [[nodiscard]] Factor middle_cols(Index start, Index count) const {
    return transpose().middle_rows(start, count).transpose();
  }

  /// Calls use(map) with an Eigen map of the right storage order.
  template <class Use>
  void visit(const Use& use) const {
    using Stored = Eigen::Map<const Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>>;
    if (row_major_) return use(Stored(data_, cols_, rows_, Eigen::OuterStride<>(stride_)).transpose());
    use(Stored(data_, rows_, cols_, Eigen::OuterStride<>(stride_)));
  }

 private:
  Factor(const Scalar* data, Index rows, Index cols, Index stride, bool row_major)
      : data_(data), rows_(rows), cols_(cols), stride_(stride), row_major_(row_major) {}

  const Scalar* data_;
  Index rows_;
  Index cols_;
  Index stride_;
  bool row_major_;
};

template <class Scalar>
using Operand = std::type_identity_t<Factor<Scalar>>;

/// The operations in a product of an m × k and a k × n matrix.
[[nodiscard]] constexpr double product_work(Index m, Index k, Index n) {
  return 2 * static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
}

/// C += alpha A B.
template <class Scalar>
void add_product(MatrixRef<Scalar> C, double alpha, Operand<Scalar> A, Operand<Scalar> B) {
  const auto multiply = [alpha](MatrixRef<Scalar> part, Factor<Scalar> left, Factor<Scalar> right) {
    left.visit([&](const auto& a) { right.visit([&](const auto& b) { part.noalias() += Scalar(alpha) * a * b; }); });
  };
  if (C.size() == 0 || A.cols() == 0) return;
  // A thin product is bound by memory, and costs as much as one with eight columns.
  const Index parts = thread_count(product_work(std::max<Index>(C.rows(), 8), A.cols(), std::max<Index>(C.cols(), 8)));
  parallel_parts(std::max(C.rows(), C.cols()), parts, [&](Index, Index start, Index size) {
    if (size == 0) return;
    if (C.rows() > C.cols()) return multiply(C.middleRows(start, size), A.middle_rows(start, size), B);
    multiply(C.middleCols(start, size), A, B.middle_cols(start, size));
  });
}
MERCER_PRECOMPILE(add_product);

/// A B.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> product(Operand<Scalar> A, Operand<Scalar> B) {
  Matrix<Scalar> C = Matrix<Scalar>::Zero(A.rows(), B.cols());
  add_product<Scalar>(C, 1, A, B);
  return C;
}

/// The lower triangle of C += alpha A B, for a product known to be symmetric, such as A Aᵀ. C may be taller than it is
/// wide. Nothing above the diagonal is read or written.
template <class Scalar>
void add_lower_product(MatrixRef<Scalar> C, double alpha, Operand<Scalar> A, Operand<Scalar> B) {
  constexpr Index leaf = 48;
  if (C.size() == 0 || A.cols() == 0) return;
  const Index n = C.cols();
  const double work = product_work(C.rows(), A.cols(), n) / 2;
  if (n <= leaf) {
    C.topRows(n).template triangularView<Eigen::Lower>() += Scalar(alpha) * product<Scalar>(A.middle_rows(0, n), B);
    return add_product<Scalar>(C.bottomRows(C.rows() - n), alpha, A.middle_rows(n, C.rows() - n), B);
  }
  // Two triangles, one to a thread, then the rectangles under them as large products.
  const Index half = block_count(n / 2, 24) * 24;
  const auto triangle = [&](Index which) {
    const Index start = which * half;
    const Index size = which == 0 ? half : n - half;
    add_lower_product<Scalar>(C.block(start, start, size, size), alpha, A.middle_rows(start, size),
                              B.middle_cols(start, size));
  };
  parallel_for(2, thread_count(work) == 2 ? work : 0, triangle);
  add_product<Scalar>(C.block(half, 0, n - half, half), alpha, A.middle_rows(half, n - half), B.middle_cols(0, half));
  add_product<Scalar>(C.bottomRows(C.rows() - n), alpha, A.middle_rows(n, C.rows() - n), B);
}
MERCER_PRECOMPILE(add_lower_product);

/// The diagonal of A Bᵀ. Eigen's rowwise sums cross the columns for each few rows, which is many times slower.
template <class Scalar>
[[nodiscard]] Vector<Scalar> row_dots(const ConstMatrixRef<Scalar>& A, const ConstMatrixRef<Scalar>& B) {
  if (A.rows() == 1) return Vector<Scalar>::Constant(1, A.row(0).dot(B.row(0)));
  Vector<Scalar> dots(A.rows());
  parallel_parts(A.rows(), thread_count(8 * static_cast<double>(A.size())), [&](Index, Index start, Index size) {
    Vector<Scalar> sums = Vector<Scalar>::Zero(size);
    for (Index j = 0; j < A.cols(); ++j)
      sums += A.col(j).segment(start, size).cwiseProduct(B.col(j).segment(start, size));
    dots.segment(start, size) = sums;
  });
  return dots;
}
MERCER_PRECOMPILE(row_dots);

/// Copies the lower triangle of a square matrix over the upper.
template <class Scalar>
void mirror_lower(MatrixRef<Scalar> A) {
  constexpr Index tile = 32;
  parallel_blocks(A.cols(), tile, 8 * static_cast<double>(A.size()), [&](Index start, Index size) {
    for (Index i = 0; i < start + size; ++i) {
      for (Index j = std::max(start, i + 1); j < start + size; ++j) A(i, j) = A(j, i);
    }
  });
}
MERCER_PRECOMPILE(mirror_lower);

}  // namespace mercer::linalg
