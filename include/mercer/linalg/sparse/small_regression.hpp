// The regression of one Gaussian variable on a few dozen others, whose covariance may be singular.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/types.hpp>

namespace mercer::linalg {

/// A left-looking Cholesky factorisation with diagonal pivoting, made to be run millions of times: columns are padded
/// to whole vector registers, rows are never swapped, and nothing is allocated. It works in double, whatever the
/// covariance is in.
template <class Scalar>
class SmallRegression {
 public:
  /// For up to `capacity` variables, the target included.
  explicit SmallRegression(Index capacity)
      : K_(block_count(capacity, chunk) * chunk, capacity),
        L_(K_.rows(), capacity),
        left_(L_.rows()),
        unit_(L_.rows()),
        pivots_(capacity) {}

  /// Starts a regression among `size` variables, whose covariance K the caller writes here.
  [[nodiscard]] auto covariance(Index size) {
    size_ = size;
    height_ = block_count(size, chunk) * chunk;
    for (Index j = 0; j < size; ++j) K_.col(j).template segment<chunk>(height_ - chunk).setZero();
    return K_.topLeftCorner(size, size);
  }

  /// Regresses variable `target` on the others. Variables that the chosen ones give to within
  /// `tolerance` of their own variance are left out. Returns the variance of the residual, which rounding can make
  /// slightly negative; only that depends on K(target, target).
  double regress(Index target, double tolerance) {
    auto left = left_.head(height_).array();
    auto unit = unit_.head(height_).array();
    left.setZero();
    left.head(size_) = K_.diagonal().head(size_).template cast<double>();
    for (Index i = 0; i < height_; ++i) unit(i) = left(i) > 0 && i != target ? 1 / left(i) : 0;
    for (rank_ = 0; rank_ + 1 < size_; ++rank_) {
      const double best = (left * unit).maxCoeff();
      if (!(best > tolerance)) break;
      Index pivot = 0;
      while (pivot + 1 < size_ && left(pivot) * unit(pivot) < best) ++pivot;
      pivots_[rank_] = pivot;
      eliminate(pivot);
    }
    target_ = target;
    return left(target);
  }

  /// Writes the weights w of the residual wᵀx: 1 at the target, and 0 at the variables that were left out.
  void residual_weights(Eigen::VectorXd& w) const {
    w.setZero(L_.rows());
    w(target_) = 1;
    for (Index k = rank_ - 1; k >= 0; --k) w(pivots_[k]) = -column(k).dot(w.head(height_)) / L_(pivots_[k], k);
  }

  /// v ← K⁻¹ v among the chosen variables, and 0 elsewhere. It has the size of the weights.
  void solve(Eigen::VectorXd& v) {
    for (Index k = 0; k < rank_; ++k) {
      left_(k) = v(pivots_[k]) / L_(pivots_[k], k);
      v.head(height_) -= left_(k) * column(k);
    }
    v.setZero();
    for (Index k = rank_ - 1; k >= 0; --k) {
      v(pivots_[k]) = (left_(k) - column(k).dot(v.head(height_))) / L_(pivots_[k], k);
    }
  }

 private:
  static constexpr Index chunk = 32;
  using Chunk = Eigen::Array<double, chunk, 1>;

  [[nodiscard]] auto column(Index k) const { return L_.col(k).head(height_); }

  void eliminate(Index pivot) {
    const double scale = 1 / std::sqrt(left_(pivot));
    const double root = left_(pivot) * scale;
    for (Index row = 0; row < height_; row += chunk) {
      Chunk sum = K_.col(pivot).template segment<chunk>(row).template cast<double>();
      for (Index k = 0; k < rank_; ++k) sum -= L_(pivot, k) * Eigen::Map<const Chunk>(&L_(row, k));
      sum *= scale;
      Eigen::Map<Chunk>{&L_(row, rank_)} = sum;
      Eigen::Map<Chunk>{&left_(row)} -= sum.square();
    }
    L_(pivot, rank_) = root;
    unit_(pivot) = 0;
  }

  Matrix<Scalar> K_;
  Eigen::MatrixXd L_;
  Eigen::VectorXd left_;  // the variance of each variable given the pivots so far
  Eigen::VectorXd unit_;  // one over its own variance, or 0 if it cannot be a pivot
  Indices pivots_;
  Index size_ = 0;
  Index height_ = 0;
  Index rank_ = 0;
  Index target_ = 0;
};

}  // namespace mercer::linalg
