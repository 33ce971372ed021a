// A Cholesky factor whose matrix gains and loses one row and column at a time, each in O(k²).
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/types.hpp>
#include <mercer/linalg/triangular.hpp>

namespace mercer::linalg {

template <class Scalar>
class UpdatedCholesky {
 public:
  /// L⁻¹ v, or L⁻ᵀ v.
  [[nodiscard]] Vector<Scalar> solve(Triangle form, Vector<Scalar> v) const {
    solve_columns<Scalar>(L_.topLeftCorner(size_, size_), form, v);
    return v;
  }

  /// Adds a last row, given as L⁻¹ times its entries off the diagonal, and the pivot that this leaves.
  void append(const Vector<Scalar>& row, Scalar pivot) {
    if (size_ == L_.rows()) L_.conservativeResize(size_ * 3 / 2 + 32, size_ * 3 / 2 + 32);
    L_.row(size_).head(size_) = row.transpose();
    L_(size_, size_) = std::sqrt(pivot);
    ++size_;
  }

  /// Without row `gone`, the later rows have one entry too many, which plane rotations of the columns remove.
  void remove(Index gone) {
    for (Index j = 0; j < size_; ++j) {
      Scalar* column = L_.col(j).data();
      const Index first = std::max(gone + 1, j);
      std::copy(column + first, column + size_, column + first - 1);
    }
    --size_;
    for (Index j = gone; j < size_; ++j) {
      Scalar* left = L_.col(j).data();
      Scalar* right = L_.col(j + 1).data();
      const Scalar length = std::hypot(left[j], right[j]);
      const Scalar cosine = left[j] / length;
      const Scalar sine = right[j] / length;
      for (Index i = j; i < size_; ++i) {
        const Scalar rotated = cosine * left[i] + sine * right[i];
        right[i] = cosine * right[i] - sine * left[i];
        left[i] = rotated;
      }
    }
  }

  /// The ratio of the extreme pivots.
  [[nodiscard]] double condition() const {
    const auto diagonal = L_.diagonal().head(size_);
    return size_ > 0 ? std::pow(diagonal.maxCoeff() / diagonal.minCoeff(), 2) : 1;
  }

 private:
  Matrix<Scalar> L_;
  Index size_ = 0;
};

}  // namespace mercer::linalg
