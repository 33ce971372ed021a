// The matrix S = ΦᵀWΦ of some summed rows, however it is stored, for the scaled unknowns: Φ = [Ψ H] diag(scale).
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/solvers/weight_space/sums.hpp>
#include <span>
#include <vector>

namespace mercer::weight_space {

/// It borrows the sums. With no rows it is zero.
template <class Real>
class NormalMatrix {
 public:
  template <class Scalar>
  NormalMatrix(const FeatureSource<Scalar>& features, const NormalSums& sums, const Vector<Real>& scale)
      : sums_(&sums), scale_(scale), modes_(features.size()), diagonal_(Vector<Real>::Zero(scale.size())) {
    for (const Moments& moments : sums.moments) {
      structured_.push_back(features.structured_normal(moments.terms, moments.values));
      diagonal_.head(modes_) += structured_.back()->diagonal();
    }
    if (is_dense()) diagonal_.head(modes_) += sums.dense.diagonal();
    if (!empty()) diagonal_.tail(terms()) = sums.border.block(modes_, 0, terms(), terms()).diagonal();
    diagonal_ = diagonal_.cwiseMax(Real(0)).cwiseProduct(scale.cwiseAbs2());
  }

  [[nodiscard]] bool empty() const { return sums_->empty(); }
  [[nodiscard]] bool is_dense() const { return sums_->dense.size() > 0; }
  [[nodiscard]] const Vector<Real>& diagonal() const { return diagonal_; }

  /// ΦᵀWr.
  [[nodiscard]] Vector<Real> projection() const {
    if (empty()) return Vector<Real>::Zero(size());
    return scale_.cwiseProduct(sums_->border.col(terms()).head(size()));
  }

  /// rᵀWr.
  [[nodiscard]] double squared_norm() const { return empty() ? 0 : sums_->border(size(), terms()); }

  /// S U.
  [[nodiscard]] Matrix<Real> multiply(const Matrix<Real>& U) const {
    Matrix<Real> result = Matrix<Real>::Zero(size(), U.cols());
    if (empty()) return result;
    const Matrix<Real> W = scale_.head(modes_).asDiagonal() * U.topRows(modes_);
    const Matrix<Real> B = scale_.tail(terms()).asDiagonal() * U.bottomRows(terms());
    for (const auto& structured : structured_) result.topRows(modes_) += structured->multiply(W);
    if (is_dense()) linalg::add_product<Real>(result.topRows(modes_), 1, sums_->dense, W);
    linalg::add_product<Real>(result, 1, sums_->border.topLeftCorner(size(), terms()), B);
    linalg::add_product<Real>(result.bottomRows(terms()), 1, sums_->border.topLeftCorner(modes_, terms()).transpose(),
                              W);
    result.array().colwise() *= scale_.array();
    return result;
  }

  /// The weighted sum of squares of r − Φ u. Rounding may leave it below zero.
  [[nodiscard]] double squared_residual(const Vector<Real>& u) const {
    return squared_norm() - u.dot(2 * projection() - multiply(u).col(0));
  }

  /// Adds `weight` times the lower triangle of the rows and columns `chosen`, before scaling. They are some modes in
  /// increasing order, then all the terms of the trend.
  void add_unscaled_block(std::span<const Index> chosen, double weight, Matrix<Real>& out) const {
    if (empty()) return;
    const Index count = std::ssize(chosen) - terms();
    for (const auto& structured : structured_) {
      structured->add_lower_block(chosen.first(count), weight, out.topLeftCorner(count, count));
    }
    for (Index j = 0; j < out.cols(); ++j) {
      for (Index i = j; i < count && is_dense(); ++i) out(i, j) += weight * sums_->dense(chosen[i], chosen[j]);
      for (Index i = std::max(j, count); i < out.rows(); ++i) out(i, j) += weight * sums_->border(chosen[j], i - count);
    }
  }

  /// About how long `multiply` takes a column, in operations of a large matrix product.
  [[nodiscard]] double product_work() const {
    double work = 40 * static_cast<double>(sums_->dense.size() + 2 * sums_->border.size());
    for (const auto& structured : structured_) work += 1.5 * structured->product_work();
    return work;
  }

 private:
  [[nodiscard]] Index size() const { return scale_.size(); }
  [[nodiscard]] Index terms() const { return size() - modes_; }

  const NormalSums* sums_;
  Vector<Real> scale_;
  Index modes_;
  Vector<Real> diagonal_;
  std::vector<std::shared_ptr<const StructuredNormal>> structured_;
};

}  // namespace mercer::weight_space
