// How a spectral kernel's eigenvalues λ follow from the eigenvalues μ of −Δ.
#pragma once

#include <cmath>
#include <functional>
#include <mercer/core/checks.hpp>
#include <mercer/core/types.hpp>
#include <mercer/kernels/description.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace mercer {

/// λ = variance · (1 + length_scale² μ)^−order. The kernel's space has `order` square-integrable derivatives.
struct SobolevDecay {
  double order = 2;
  double length_scale = 1;
  double variance = 1;

  [[nodiscard]] double operator()(double mu) const {
    return variance * std::pow(1 + length_scale * (length_scale * mu), -order);
  }
};

/// A SobolevDecay, any function of μ, or a list of eigenvalues, with its type erased.
class Decay {
 public:
  Decay(const SobolevDecay& sobolev) : sobolev_(sobolev) {
    require_finite("SobolevDecay", "order", sobolev.order);
    require_positive("SobolevDecay", "length_scale", sobolev.length_scale);
    require_positive("SobolevDecay", "variance", sobolev.variance);
  }

  template <class Function>
  requires(std::is_invocable_r_v<double, const Function&, double> && !DenseExpression<Function>)
      Decay(Function function)
      : function_([function = std::move(function)](Index, double mu) -> double { return function(mu); }) {}

  /// One eigenvalue for each mode of a basis, in its order.
  [[nodiscard]] static Decay listed(Eigen::VectorXd eigenvalues) {
    Decay decay;
    decay.function_ = [values = std::move(eigenvalues)](Index mode, double) { return values(mode); };
    return decay;
  }

  [[nodiscard]] double operator()(Index mode, double mu) const {
    if (sobolev_) return (*sobolev_)(mu);
    const double lambda = function_(mode, mu);
    return lambda > 0 && exponent_ != 1 ? std::pow(lambda, exponent_) : lambda;
  }

  [[nodiscard]] const std::optional<SobolevDecay>& sobolev() const { return sobolev_; }

  /// λ^beta. A mode with λ = 0 stays out.
  [[nodiscard]] Decay power(double beta) const {
    if (sobolev_)
      return SobolevDecay{sobolev_->order * beta, sobolev_->length_scale, std::pow(sobolev_->variance, beta)};
    Decay result = *this;
    result.exponent_ *= beta;
    return result;
  }

  [[nodiscard]] Description describe() const {
    if (!sobolev_) return {.name = "Decay", .fields = {{"power", exponent_}}, .holds_function = true};
    return {.name = "SobolevDecay",
            .fields = {{"order", sobolev_->order, sobolev_->order > 0 ? Role::shape : Role::structure},
                       {"length_scale", sobolev_->length_scale, Role::length},
                       {"variance", sobolev_->variance, Role::variance}}};
  }

  [[nodiscard]] Decay rebuilt(const Description& description) const {
    if (sobolev_)
      return SobolevDecay{description["order"][0], description["length_scale"][0], description["variance"][0]};
    Decay result = *this;
    result.exponent_ = description["power"][0];
    return result;
  }

  /// ∂log λ/∂log θ: a row for each μ, a column for each tunable parameter θ of the description.
  [[nodiscard]] Eigen::MatrixXd log_gradient(const Eigen::VectorXd& mu) const {
    if (!sobolev_) return Eigen::MatrixXd::Zero(mu.size(), 0);
    const auto [order, length_scale, variance] = *sobolev_;
    Eigen::MatrixXd gradient(mu.size(), order > 0 ? 3 : 2);
    for (Index i = 0; i < mu.size(); ++i) {
      const double scaled = length_scale * (length_scale * mu(i));
      Index column = 0;
      if (order > 0) gradient(i, column++) = -order * std::log1p(scaled);
      gradient(i, column++) = -2 * order * scaled / (1 + scaled);
      gradient(i, column) = 1;
    }
    return gradient;
  }

 private:
  Decay() = default;

  std::optional<SobolevDecay> sobolev_;
  std::function<double(Index, double)> function_;
  double exponent_ = 1;
};

}  // namespace mercer
