// An immutable triangular factor that can gain rows without being copied.
#pragma once

#include <atomic>
#include <memory>
#include <mercer/core/parallel.hpp>
#include <mercer/core/types.hpp>
#include <utility>

namespace mercer::linalg {

/// The top left corner of a matrix that a chain of ever larger factors share. Each reads only its own corner, so the
/// rows below are free for the first that claims them. Safe to share between threads.
template <class Scalar>
class GrowingFactor {
 public:
  GrowingFactor() = default;

  /// Only the lower triangle has a meaning.
  explicit GrowingFactor(Matrix<Scalar> L) : size_(L.rows()), store_(std::make_shared<Store>(std::move(L), size_)) {}

  [[nodiscard]] Index size() const { return size_; }

  [[nodiscard]] Eigen::Map<const Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>> matrix() const {
    return {store_ ? store_->all.data() : nullptr, size_, size_, Eigen::OuterStride<>(store_ ? store_->all.rows() : 0)};
  }

  /// A factor of `size` rows that begins with this one. fill(L) writes the new rows of L, and no others.
  /// If the factor must move, it leaves room for `spare` more rows.
  template <class Fill>
  [[nodiscard]] GrowingFactor grown(Index size, Index spare, const Fill& fill) const {
    GrowingFactor result = *this;
    result.size_ = size;
    if (Index used = size_; !store_ || size > store_->all.rows() || !store_->used.compare_exchange_strong(used, size)) {
      // Nothing is written above the diagonal, so those pages never take up memory.
      result.store_ = std::make_shared<Store>(Matrix<Scalar>(size + spare, size + spare), size);
      parallel_blocks(size_, 64, 4 * static_cast<double>(size_ * size_), [&](Index start, Index width) {
        for (Index j = start; j < start + width; ++j) {
          result.store_->all.col(j).segment(j, size_ - j) = matrix().col(j).tail(size_ - j);
        }
      });
    }
    fill(MatrixRef<Scalar>(result.store_->all.topLeftCorner(size, size)));
    return result;
  }

 private:
  struct Store {
    Store(Matrix<Scalar> matrix, Index rows) : all(std::move(matrix)), used(rows) {}

    Matrix<Scalar> all;
    std::atomic<Index> used;
  };

  Index size_ = 0;
  std::shared_ptr<Store> store_;
};

}  // namespace mercer::linalg
