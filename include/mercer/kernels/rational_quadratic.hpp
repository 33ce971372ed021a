// The rational quadratic kernel, variance · (1 + r²/2α)^−α.
#pragma once

#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <mercer/kernels/chunks/logarithm.hpp>

namespace mercer {
namespace detail {

/// g_j = (−1)^j α(α + 1)⋯(α + j − 1) / α^j · (1 + t)^−(α + j), with t = r²/2α.
template <class Scalar>
class RationalQuadraticProfile final : public RadialProfile<Scalar> {
 public:
  explicit RationalQuadraticProfile(double alpha) : RadialProfile<Scalar>({.work = 80}), alpha_(alpha) {}

  [[gnu::flatten]] void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    const auto alpha = static_cast<Scalar>(alpha_);
    for (Chunk<Scalar>& x : s) x = -alpha * log_of_one_plus<Scalar>(x * (1 / (2 * alpha)));
    for (Chunk<Scalar>& x : s) x = variance * exponential(x);
  }

  [[gnu::flatten]] void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    const Chunk<double> t = s * (0.5 / alpha_);
    const Chunk<double> inverse = (1 + t).inverse();
    Chunk<double> value = exponential<double>(-alpha_ * log_of_one_plus<double>(t));
    for (int j = 0; j <= last; ++j) {
      if (j >= first) g[j] = value;
      value *= -(1 + j / alpha_) * inverse;
    }
  }

  void shape_derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    derivatives(s, first, last, g);
    const Chunk<double> t = s * (0.5 / alpha_);
    const Chunk<double> share = t / (1 + t);
    Chunk<double> slope = alpha_ * (share - log_of_one_plus<double>(t));  // of log g_j
    for (int j = 0; j <= last; ++j) {
      if (j >= first) g[j] *= slope;
      slope += share - j / (alpha_ + j);
    }
  }

 private:
  /// The logarithm of the rounded sum, corrected for that rounding: a large α magnifies it.
  template <class T>
  static Chunk<T> log_of_one_plus(const Chunk<T>& t) {
    const Chunk<T> small = t.min(T(1));
    const Chunk<T> sum = 1 + small;
    return logarithm<T>(1 + t) + (small - (sum - 1)) * (2 - sum);
  }

  double alpha_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> rational_quadratic_node(const Description& description) {
  return radial_node<Scalar>(description, [](const Description& d) {
    return std::make_shared<RationalQuadraticProfile<Scalar>>(d["alpha"][0]);
  });
}
MERCER_PRECOMPILE(rational_quadratic_node);

}  // namespace detail

struct RationalQuadraticOptions {
  double alpha = 1;  ///< The smaller, the wider the range of length scales.
  PerAxis length_scale = 1;
  double variance = 1;
};

/// A mixture of squared exponentials of all lengths.
template <class Scalar = double>
class RationalQuadratic : public AnyKernel<Scalar> {
 public:
  explicit RationalQuadratic(const RationalQuadraticOptions& options = {})
      : AnyKernel<Scalar>(detail::rational_quadratic_node<Scalar>(
            detail::radial_description("RationalQuadratic", {{"alpha", options.alpha, Role::shape}}, options))) {}

  [[nodiscard]] RationalQuadraticOptions options() const {
    const Description d = this->describe();
    return {d["alpha"][0], d["length_scale"], d["variance"][0]};
  }
};

}  // namespace mercer
