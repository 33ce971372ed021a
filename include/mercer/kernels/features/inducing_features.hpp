// The features L⁻¹k(U, x) of inducing points U, where K_UU = L Lᵀ. Their kernel is q(x, x') = k(x, U) K_UU⁻¹ k(U, x').
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_products.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/triangular.hpp>
#include <optional>
#include <span>
#include <utility>

namespace mercer {

template <class Scalar>
class InducingFeatures final : public FeatureSource<Scalar> {
 public:
  InducingFeatures(KernelPointer<Scalar> kernel, Matrix<Scalar> points, Eigen::MatrixXd L, Indices listed)
      : kernel_(std::move(kernel)),
        values_(SharedMatrix<Scalar>(std::move(points))),
        L_(std::move(L)),
        listed_(std::move(listed)),
        ones_(Eigen::VectorXd::Ones(L_.rows())) {}

  [[nodiscard]] const KernelNode<Scalar>& kernel() const { return *kernel_; }
  [[nodiscard]] const Functionals<Scalar>& values() const { return values_; }  ///< The inducing variables f(U).
  [[nodiscard]] const Eigen::MatrixXd& factor() const { return L_; }
  [[nodiscard]] const Indices& listed() const { return listed_; }  ///< The order in which users see the points.
  [[nodiscard]] const Eigen::VectorXd& eigenvalues() const override { return ones_; }

  void fill(const Functionals<Scalar>& rows, MatrixRef<double> Psi) const override {
    fill_gram_in_double<Scalar>(*kernel_, rows, values_, Psi);
    linalg::solve_rows<double>(L_, linalg::Triangle::transposed, Psi);
  }

  /// The weights on k(·, U) of the functions Ψ C.
  [[nodiscard]] Matrix<Scalar> point_weights(Eigen::MatrixXd C) const {
    linalg::solve_columns<double>(L_, linalg::Triangle::transposed, C);
    return C.template cast<Scalar>();
  }

  [[nodiscard]] std::optional<Matrix<Scalar>> evaluate_directly(const Functionals<Scalar>& rows,
                                                                const Eigen::MatrixXd& C) const override {
    return gram_product<Scalar>(*kernel_, rows, values_, point_weights(C));
  }

  [[nodiscard]] PointSeries<Scalar> point_series(const Eigen::VectorXd& c) const override {
    return [this, rows = Rows<Scalar>(values_), weights = Vector<Scalar>(point_weights(c))](const auto& point) {
      return gram_dot(*kernel_, point, rows, weights);
    };
  }

  /// The diagonal of K − Q for rows with the features Ψ, and 0 where that is only rounding.
  [[nodiscard]] Eigen::VectorXd remainder(const Functionals<Scalar>& rows, const ConstMatrixRef<double>& Psi) const {
    const Eigen::ArrayXd prior = paired_gram(*kernel_, rows, rows).template cast<double>();
    Eigen::ArrayXd left = prior;
    for (Index j = 0; j < Psi.cols(); ++j) left -= Psi.col(j).array().square();
    return (left > (4 + std::sqrt(Psi.cols())) * machine_epsilon<Scalar> * prior).select(left, 0);
  }

 private:
  KernelPointer<Scalar> kernel_;
  Functionals<Scalar> values_;
  Eigen::MatrixXd L_;
  Indices listed_;
  Eigen::VectorXd ones_;
};

template <class Scalar>
using InducingPointer = std::shared_ptr<const InducingFeatures<Scalar>>;

/// The features of the candidates that pivoted Cholesky takes, in its order; dependent ones are dropped. Without a
/// limit on the rank, users see them in the order of the candidates.
template <class Scalar>
[[nodiscard]] InducingPointer<Scalar> inducing_features(const KernelPointer<Scalar>& kernel,
                                                        const Matrix<Scalar>& candidates,
                                                        const linalg::PivotingOptions& options = {}) {
  const Functionals<Scalar> all{SharedMatrix<Scalar>(view_of(candidates))};
  const auto columns = [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
    fill_gram<Scalar>(*kernel, all, all.select(chosen), out);
  };
  const auto factor = linalg::pivoted_cholesky<Scalar>(paired_gram(*kernel, all, all), columns, options);
  Indices listed = index_range(factor.rank());
  if (options.rank == linalg::PivotingOptions().rank) {
    std::sort(listed.begin(), listed.end(), [&](Index i, Index j) { return factor.pivots[i] < factor.pivots[j]; });
  }
  return std::make_shared<const InducingFeatures<Scalar>>(kernel, gather_rows<Scalar>(candidates, factor.pivots),
                                                          factor.triangle().template cast<double>(), std::move(listed));
}
MERCER_PRECOMPILE(inducing_features);

/// The diagonal of K − Q.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd remainders(const InducingFeatures<Scalar>& features, const Functionals<Scalar>& rows) {
  Eigen::VectorXd left(rows.size());
  const double work = linalg::product_work(rows.size(), features.size(), features.size() + 100);
  parallel_blocks(rows.size(), feature_block_rows(features.size()), work, [&](Index start, Index size) {
    Eigen::MatrixXd Psi(size, features.size());
    features.fill(rows.segment(start, size), Psi);
    left.segment(start, size) = features.remainder(rows.segment(start, size), Psi);
  });
  return left;
}
MERCER_PRECOMPILE(remainders);

}  // namespace mercer
