// Compares an objective's gradient with differences of a score that does not use it.
#pragma once

#include <cmath>
#include <functional>
#include <mercer/mercer.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/tune/parameter_list.hpp>

#include "support/test.hpp"

namespace mercer::test {

/// What should be minimised, for a kernel and a pooled noise variance.
using Score = std::function<double(const AnyKernel<double>&, double)>;

/// The derivative at 0, to fourth order.
inline double difference(const std::function<double(double)>& f, double h = 2.5e-4) {
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

/// By the logarithm of each parameter, and then of the noise.
inline Eigen::VectorXd score_gradient(const Score& score, const AnyKernel<double>& kernel, double noise) {
  const detail::ParameterList list(kernel.describe(), 0, "noise", noise);
  Eigen::VectorXd gradient(list.size());
  for (Index p = 0; p < list.size(); ++p) {
    gradient(p) = difference([&](double step) {
      Eigen::VectorXd values = list.values();
      values(p) *= std::exp(step);
      return score(rebuilt(kernel, list.with_values(values)), values(list.noise()));
    });
  }
  return gradient;
}

inline Eigen::VectorXd gradient_of(const Evaluation& evaluation) {
  Eigen::VectorXd gradient(evaluation.kernel.size() + 1);
  gradient << evaluation.kernel, evaluation.noise;
  return gradient;
}

/// Differences are good to about 1e-7: rounding limits them for most parameters, and truncation for a period.
inline void check_objective(Objective<double>& objective, const Score& score, const AnyKernel<double>& kernel,
                            double noise) {
  CAPTURE(kernel);
  const Trial<double> trial{.kernel = kernel.pointer(), .noise = noise, .smoothness = true};
  (void)objective.refresh(trial);
  const Evaluation evaluation = objective.evaluate(trial);
  CHECK(relative_error(evaluation.value, score(kernel, noise)) < 1e-8);
  const Eigen::VectorXd expected = score_gradient(score, kernel, noise);
  CAPTURE(expected.transpose(), gradient_of(evaluation).transpose());
  CHECK(relative_error(gradient_of(evaluation), expected) < 1e-6);
}

/// With a free scale, an objective must give what it gives for a kernel and a noise that have been scaled, and no
/// further scaling must help.
inline void check_free_scale(Objective<double>& objective, const AnyKernel<double>& kernel, double noise) {
  const Evaluation free = objective.evaluate({.kernel = kernel.pointer(), .noise = noise, .free_scale = true});
  const detail::ParameterList list(kernel.describe(), 0, "noise", noise);
  std::vector<bool> fixed(list.size());
  Indices scaled = list.amplitudes(fixed);
  scaled.push_back(list.noise());
  Eigen::VectorXd values = list.values();
  for (const Index p : scaled) values(p) *= free.scale;
  const Evaluation held =
      objective.evaluate({rebuilt(kernel, list.with_values(values)).pointer(), values(list.noise())});
  CHECK(relative_error(free.value, held.value) < 1e-9);
  CHECK(relative_error(gradient_of(free), gradient_of(held)) < 1e-7);
  CHECK(std::abs(gather_rows<double>(gradient_of(held), scaled).sum()) < 1e-7 * gradient_of(held).norm());
}

inline Problem<double> problem_of(const AnyKernel<double>& kernel, const Observations<double>& data,
                                  const Trend& trend = {}) {
  return pose(GaussianProcess(kernel, {.noise_variance = 1, .trend = trend}).plan(), data);
}

/// Noisy values of a smooth function at random points of the unit cube.
inline Observations<double> noisy_values(Index n, Index dimension, std::uint64_t seed = 1,
                                         const Operator& op = identity()) {
  Eigen::MatrixXd X = random_uniform(n, dimension, seed);
  Eigen::VectorXd y = (4 * X.array()).sin().rowwise().sum().matrix() + 0.1 * random_normal(n, 1, seed);
  return observe(op, std::move(X), std::move(y));
}

}  // namespace mercer::test
