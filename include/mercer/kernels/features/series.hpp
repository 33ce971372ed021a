// A fitted function Σ c_i ψ_i, evaluated in the cheapest way for the number of queries.
#pragma once

#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/kernels/features/feature_products.hpp>
#include <utility>

namespace mercer {

template <class Scalar>
class Series {
 public:
  /// `tolerance` is that of a fast transform.
  Series(std::shared_ptr<const FeatureSource<Scalar>> features, Eigen::MatrixXd coefficients, double tolerance)
      : features_(std::move(features)), coefficients_(std::move(coefficients)), tolerance_(tolerance) {}

  [[nodiscard]] Vector<Scalar> operator()(const Functionals<Scalar>& queries) const {
    if (queries.size() == 1 && queries.is_value()) {
      const PointSeries<Scalar>& at = at_point_.get([&] { return features_->point_series(coefficients_); });
      if (at) return Vector<Scalar>::Constant(1, static_cast<Scalar>(at(queries)));
    }
    return evaluate_features(*features_, queries, coefficients_, tolerance_);
  }

 private:
  std::shared_ptr<const FeatureSource<Scalar>> features_;
  Eigen::MatrixXd coefficients_;
  double tolerance_;
  Lazy<PointSeries<Scalar>> at_point_;
};

}  // namespace mercer
