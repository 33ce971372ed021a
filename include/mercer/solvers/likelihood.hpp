// A likelihood as variational inference sees it: its expectation under a normal distribution, with two derivatives.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <mercer/core/types.hpp>
#include <numbers>

namespace mercer {

/// E g(f) for a normal f, and its derivatives by the mean and by the variance.
struct Expectation {
  double value = 0;
  double by_mean = 0;
  double by_variance = 0;
};

/// By the trapezoidal rule, which converges geometrically for a g that is smooth on a scale of 1. The derivatives come
/// from Stein's identities, so g needs none.
template <std::invocable<double> Function>
[[nodiscard]] Expectation normal_expectation(const Function& g, double mean, double variance) {
  constexpr double reach = 9;  // in deviations
  const double deviation = std::max(std::sqrt(variance), 1e-5 * (1 + std::abs(mean)));
  const int half = static_cast<int>(std::clamp(1.5 * reach * deviation, 2 * reach, 2000.0));
  const double step = reach / half;
  const double centre = g(mean);
  Expectation sum{.value = centre};
  for (int k = 1; k <= half; ++k) {
    const double z = k * step;
    const double weight = step * std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    const double above = g(mean + deviation * z) - centre;
    const double below = g(mean - deviation * z) - centre;
    sum.value += weight * (above + below);
    sum.by_mean += weight * (above - below) * z / deviation;
    sum.by_variance += weight * (above + below) * (z * z - 1) / (2 * deviation * deviation);
  }
  return sum;
}

/// E log p(y | f) for Gaussian noise of the variance `noise`.
[[nodiscard]] inline Expectation gaussian_expectation(double y, double mean, double variance, double noise) {
  const double value = -(((y - mean) * (y - mean) + variance) / noise + std::log(2 * std::numbers::pi * noise)) / 2;
  return {value, (y - mean) / noise, -0.5 / noise};
}

/// E log p(y | f), from y and the mean and variance of f.
using ExpectedLogDensity = std::function<Expectation(double, double, double)>;

/// A user's likelihood needs only log_density(y, f). It may add expected(y, mean, variance), if that has a closed form.
template <class L>
concept Likelihood = requires(const L& likelihood) {
  { likelihood.log_density(0.0, 0.0) } -> std::convertible_to<double>;
};

template <Likelihood L>
[[nodiscard]] ExpectedLogDensity expected_log_density(const L& likelihood) {
  return [likelihood](double y, double mean, double variance) -> Expectation {
    if constexpr (requires { likelihood.expected(y, mean, variance); }) {
      return likelihood.expected(y, mean, variance);
    } else {
      return normal_expectation([&](double f) { return likelihood.log_density(y, f); }, mean, variance);
    }
  };
}

}  // namespace mercer
