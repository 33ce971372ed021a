// The restricted likelihood of a spectral kernel and its gradient, from sums that are taken once.
//
// For weights u in units of their prior deviations, and expectations over the posterior, minus the log likelihood
// changes by ½ (1 − E u_i²) with log λ_i, and by ½ (n − E |y − ŷ|² / σ²) with log σ².
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/solvers/weight_space/fit.hpp>
#include <mercer/solvers/weight_space/uncertainty.hpp>
#include <mercer/spectral/spectral_node.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// ∂log λ_i/∂log θ, with a row for each i, if the kernel has features that its parameters θ leave alone.
template <class Scalar>
[[nodiscard]] std::optional<Eigen::MatrixXd> eigenvalue_slopes(const KernelNode<Scalar>& kernel, Index dimension) {
  if (const auto* spectral = dynamic_cast<const detail::DecayOnBasis<Scalar>*>(&kernel)) {
    return spectral->log_eigenvalue_gradient();
  }
  const auto features = kernel.features(dimension);
  if (features && kernel.describe().parameter_count() == 0) return Eigen::MatrixXd(features->size(), 0);
  return std::nullopt;
}

namespace detail {

/// The value of a fit in weight space, with a gradient of zeros.
template <class Scalar>
[[nodiscard]] Evaluation weight_space_evaluation(const Trial<Scalar>& trial,
                                                 const weight_space::Fitted<Scalar>& fitted) {
  const Solution<Scalar>& solution = fitted.state.solution;
  const Estimate log_determinant = weight_space::restricted_log_determinant(*fitted.factor);
  Evaluation result = gaussian_evaluation(trial, solution.quadratic, log_determinant.value, solution.freedom);
  result.value += fitted.state.sums->totals.remainder / 2;
  result.standard_error = log_determinant.standard_error / 2;
  return result;
}

template <class Scalar>
class SpectralObjective final : public Objective<Scalar> {
 public:
  explicit SpectralObjective(const Problem<Scalar>& problem)
      : data_(problem.data), model_{.trend = problem.trend, .settings = problem.settings} {}

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    using namespace weight_space;
    model_.features = trial.kernel->features(data_.dimension());
    const Filling filling{trial.noise, streaming_tolerance(model_.settings)};
    if (!sums_ || sums_->modes() != model_.modes()) {  // modes are lost only when their eigenvalues underflow
      Sums sums = empty_sums(model_, weight_space::level_of(model_.trend, data_).value);
      add_observations(model_, filling, data_, sums);
      sums_ = std::move(sums);
    }
    const Fitted<Scalar> fitted = fit_sums(model_, filling, *sums_, trial.noise);
    const Factor<double>& factor = *fitted.factor;
    const Totals& totals = sums_->totals;
    // Likelihoods of different numbers of rows cannot be compared.
    if (freedom_ < 0) freedom_ = fitted.state.solution.freedom;
    if (fitted.state.solution.freedom != freedom_) {
      throw NumericalError("tune: the exact rows are singular in this precision. Allow for noise, or take more modes.");
    }
    Evaluation result = weight_space_evaluation(trial, fitted);

    // For columns Z with Z Zᵀ = I, exactly or on average, the covariance C is (C Z) Zᵀ.
    const bool is_exact = factor.is_exact() && factor.size() <= most_exact;
    const Eigen::MatrixXd Z = is_exact ? Eigen::MatrixXd(Eigen::MatrixXd::Identity(factor.size(), factor.size()))
                                       : random_signs(factor.size(), probes, model_.settings.seed) / std::sqrt(probes);
    const Eigen::MatrixXd CZ = solve_again(factor, Z, 1e-4, "tune").X;
    const Index modes = model_.modes();
    const Eigen::ArrayXd variance = factor.backward(CZ).cwiseProduct(factor.backward(Z)).rowwise().sum().head(modes);
    const Eigen::ArrayXd squares =
        fitted.state.coefficients.col(0).head(modes).array().square() / model_.features->eigenvalues().array();
    const Eigen::VectorXd shares = (1 - variance - squares / result.scale) / 2;
    result.kernel = linalg::product<double>(eigenvalue_slopes(*trial.kernel, data_.dimension())->transpose(), shares);
    if (totals.pooled_rows > 0 && trial.noise > 0) {
      const double misfit =
          pooled_squares(fitted) / (trial.noise * result.scale) + factor.multiply(CZ, 1, 0).cwiseProduct(Z).sum();
      result.noise = (static_cast<double>(totals.pooled_rows) - misfit) / 2;
    }
    if (!is_exact) result.standard_error += probing_loss(result, probes);
    return result;
  }

 private:
  static constexpr Index probes = 32;
  static constexpr Index most_exact = 768;

  /// |y − ŷ|² over the pooled rows, summed or kept.
  static double pooled_squares(const weight_space::Fitted<Scalar>& fitted) {
    const weight_space::System<double>& system = fitted.factor->system();
    const Eigen::VectorXd u = fitted.state.coefficients.col(0).cwiseQuotient(system.scale) - system.origin();
    const Indices kept = system.sums->kept.where(weight_space::Noise::pooled);
    Eigen::MatrixXd misses = gather_rows<double>(system.kept_values(), kept);
    linalg::add_product<double>(misses, -1, system.kept_columns(kept).transpose(), u);
    return system.pooled.squared_residual(u) + misses.squaredNorm();
  }

  Observations<Scalar> data_;
  weight_space::FeatureModel<Scalar> model_;
  std::optional<weight_space::Sums> sums_;
  Index freedom_ = -1;
};

}  // namespace detail

/// For a kernel that has eigenvalue_slopes.
template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> spectral_objective(const Problem<Scalar>& problem) {
  return std::make_unique<detail::SpectralObjective<Scalar>>(problem);
}
MERCER_PRECOMPILE(spectral_objective);

}  // namespace mercer
