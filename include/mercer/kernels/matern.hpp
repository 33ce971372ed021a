// The Matérn kernel of any smoothness ν, and its powers.
#pragma once

#include <cmath>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/by_dimension.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <mercer/kernels/matern_profile.hpp>
#include <vector>

namespace mercer {

struct MaternOptions {
  double nu = 2.5;  ///< Derivatives of order below ν can be observed.
  PerAxis length_scale = 1;
  double variance = 1;
};

namespace detail {

[[nodiscard]] inline Description matern_description(const MaternOptions& options) {
  return radial_description("Matern", {{"nu", options.nu, Role::smoothness}}, options);
}

[[nodiscard]] inline MaternOptions matern_options(const Description& description) {
  return {description["nu"][0], description["length_scale"], description["variance"][0]};
}

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> matern_node(const Description& description) {
  return radial_node<Scalar>(description,
                             [](const Description& d) { return std::make_shared<MaternProfile<Scalar>>(d["nu"][0]); });
}
MERCER_PRECOMPILE(matern_node);

/// The Matérn kernel with ν' = β(ν + d/2) − d/2, ℓ' = ℓ √(ν'/ν) and variance^β, where the points supply d.
template <class Scalar>
class MaternPowerNode final : public KernelNode<Scalar> {
 public:
  explicit MaternPowerNode(const Description& description)
      : description_(description), beta_(description["beta"][0]), base_(matern_options(description.parts.at(0))) {
    require_positive("power", "beta", beta_);
    check_fields(description.parts[0]);
  }

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    in(a.dimension()).tile(a, b, out);
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    in(a.dimension()).paired(a, b, out);
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    in(rows.dimension()).check(call, rows, first_row);
  }

  [[nodiscard]] Description describe() const override { return description_; }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const MaternPowerNode>(description);
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool smoothness, std::span<double> gradient) const override {
    std::vector<double> inner(gradient.size());  // by ν', each ℓ' and the variance
    in(a.dimension()).add_gradient(a, b, W, smoothness, inner);
    const double rate = beta_ * base_.nu / nu_in(a.dimension());  // ∂log ν'/∂log ν
    for (Index p = 1; p <= base_.length_scale.size(); ++p) {
      gradient[p] += inner[p];
      if (smoothness) gradient[0] += (rate - 1) / 2 * inner[p];
    }
    gradient[0] += rate * inner[0];
    gradient[base_.length_scale.size() + 1] += beta_ * inner[base_.length_scale.size() + 1];
  }

  void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    in(a.dimension()).add_point_gradient(a, b, W, gradient);
  }

  [[nodiscard]] KernelPointer<Scalar> power(double beta) const override {
    Description description = description_;
    description.fields.at(0).value = beta_ * beta;
    return rebuilt(description);
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return in(dimension).length_scales(dimension);
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    return in(dimension).reach(dimension, tolerance);
  }

  [[nodiscard]] std::optional<Eigen::VectorXd> spectral_density(const Eigen::MatrixXd& frequencies) const override {
    return in(frequencies.cols()).spectral_density(frequencies);
  }

 private:
  [[nodiscard]] double nu_in(Index dimension) const {
    const double half = static_cast<double>(dimension) / 2;
    const double nu = beta_ * (base_.nu + half) - half;
    if (!(nu > 0)) {
      throw InvalidInput("power: beta is ", beta_,
                         ", but functions of that space are not smooth enough to have values ", "in dimension ",
                         dimension, ". For nu = ", base_.nu, ", take beta above ", half / (base_.nu + half), ".");
    }
    return nu;
  }

  [[nodiscard]] const KernelNode<Scalar>& in(Index dimension) const {
    return *kernels_.get(dimension, [&] {
      const double nu = nu_in(dimension);
      std::vector<double> lengths = base_.length_scale.values();
      for (double& length : lengths) length *= std::sqrt(nu / base_.nu);
      return matern_node<Scalar>(matern_description({nu, lengths, std::pow(base_.variance, beta_)}));
    });
  }

  Description description_;
  double beta_;
  MaternOptions base_;
  ByDimension<KernelPointer<Scalar>> kernels_;
};

template <class Scalar>
KernelPointer<Scalar> matern_power_node(const Description& description) {
  return std::make_shared<const MaternPowerNode<Scalar>>(description);
}
MERCER_PRECOMPILE(matern_power_node);

}  // namespace detail

/// variance · 2^(1−ν)/Γ(ν) z^ν K_ν(z), with z = √(2ν) r. Its space is the Sobolev space of order ν + d/2.
template <class Scalar = double>
class Matern : public AnyKernel<Scalar> {
 public:
  explicit Matern(const MaternOptions& options = {})
      : AnyKernel<Scalar>(detail::matern_node<Scalar>(detail::matern_description(options))) {}

  [[nodiscard]] MaternOptions options() const { return detail::matern_options(this->describe()); }
};

}  // namespace mercer
