// The squared exponential kernel, variance · exp(−r²/2).
#pragma once

#include <cmath>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <numbers>

namespace mercer {
namespace detail {

template <class Scalar>
class SquaredExponentialProfile final : public RadialProfile<Scalar> {
 public:
  SquaredExponentialProfile() : RadialProfile<Scalar>({}) {}

  [[gnu::flatten]] void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    for (Chunk<Scalar>& chunk : s) chunk = variance * exponential<Scalar>(Scalar(-0.5) * chunk);
  }

  [[gnu::flatten]] void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    const Chunk<double> value = exponential<double>(-0.5 * s);
    for (int j = first; j <= last; ++j) g[j] = (j % 2 == 0 ? 1.0 : -1.0) * value;
  }

  [[nodiscard]] std::optional<Eigen::ArrayXd> log_density(const Eigen::ArrayXd& squares,
                                                          Index dimension) const override {
    return Eigen::ArrayXd((static_cast<double>(dimension) * std::log(2 * std::numbers::pi) - squares) / 2);
  }
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> squared_exponential_node(const Description& description) {
  return radial_node<Scalar>(description,
                             [](const Description&) { return std::make_shared<SquaredExponentialProfile<Scalar>>(); });
}
MERCER_PRECOMPILE(squared_exponential_node);

}  // namespace detail

struct SquaredExponentialOptions {
  PerAxis length_scale = 1;
  double variance = 1;
};

/// Infinitely smooth, so it takes every operator; its Gram matrices lose rank quickly.
template <class Scalar = double>
class SquaredExponential : public AnyKernel<Scalar> {
 public:
  explicit SquaredExponential(const SquaredExponentialOptions& options = {})
      : AnyKernel<Scalar>(
            detail::squared_exponential_node<Scalar>(detail::radial_description("SquaredExponential", {}, options))) {}

  [[nodiscard]] SquaredExponentialOptions options() const {
    const Description d = this->describe();
    return {d["length_scale"], d["variance"][0]};
  }
};

}  // namespace mercer
