// A model that is linear in its weights: f = Σ w_i ψ_i + Σ b_j h_j, with w_i ~ N(0, λ_i) and no prior on b.
#pragma once

#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_products.hpp>
#include <mercer/kernels/features/inducing_features.hpp>
#include <mercer/operators/trend_values.hpp>
#include <mercer/solvers/problem.hpp>

namespace mercer::weight_space {

/// What becomes of k − q, the part of the kernel that inducing points miss. Unless ignored, it is added to variances.
enum class Remainder {
  ignored,    ///< Subset of regressors.
  noise,      ///< FITC: its diagonal joins the noise.
  penalised,  ///< Titsias's bound: its trace lowers the likelihood.
};

template <class Scalar>
struct FeatureModel {
  std::shared_ptr<const FeatureSource<Scalar>> features = {};
  TrendBasis trend = {};
  Settings settings = {};
  Solver reported = Solver::features;
  InducingPointer<Scalar> inducing = {};  ///< The same as `features`, if they come from inducing points.
  Remainder remainder = Remainder::ignored;

  [[nodiscard]] Index modes() const { return features->size(); }
  [[nodiscard]] Index unknowns() const { return modes() + trend.size(); }
};

/// Writes [Ψ H].
template <class Scalar>
void fill_design(const FeatureModel<Scalar>& model, const Functionals<Scalar>& rows, MatrixRef<double> out) {
  model.features->fill(rows, out.leftCols(model.modes()));
  out.middleCols(model.modes(), model.trend.size()) = trend_columns(model.trend, rows);
}

/// [Ψ H] C.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> evaluate(const FeatureModel<Scalar>& model, const Functionals<Scalar>& rows,
                                      const Eigen::MatrixXd& C, double tolerance) {
  Matrix<Scalar> result = evaluate_features(*model.features, rows, C.topRows(model.modes()), tolerance);
  add_trends<Scalar>(model.trend, C.bottomRows(model.trend.size()), rows, result);
  return result;
}
MERCER_PRECOMPILE(evaluate);

}  // namespace mercer::weight_space
