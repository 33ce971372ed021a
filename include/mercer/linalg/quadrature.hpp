// Quadrature rules on a line, and Gauss and Legendre's.
#pragma once

#include <cmath>
#include <mercer/core/types.hpp>
#include <numbers>

namespace mercer::linalg {

struct QuadratureRule {
  Eigen::VectorXd nodes = {};
  Eigen::VectorXd weights = {};

  template <class Function>
  [[nodiscard]] double integrate(const Function& f) const {
    double sum = 0;
    for (Index k = 0; k < nodes.size(); ++k) sum += weights(k) * f(nodes(k));
    return sum;
  }
};

/// The rule on (−1, 1) that is exact for polynomials of degree below 2 · count. Its nodes increase. Costs O(count²).
[[nodiscard]] inline QuadratureRule gauss_legendre(Index count) {
  QuadratureRule rule{Eigen::VectorXd(count), Eigen::VectorXd(count)};
  const auto n = static_cast<double>(count);
  for (Index i = 0; 2 * i < count; ++i) {
    double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (n + 0.5));
    double slope = 1;
    for (int step = 0; step < 5; ++step) {  // Newton's method on P_n, from a guess that has two digits
      double value = 1;
      double previous = 0;
      for (Index degree = 1; degree <= count; ++degree) {
        const auto k = static_cast<double>(degree);
        const double next = ((2 * k - 1) * x * value - (k - 1) * previous) / k;
        previous = value;
        value = next;
      }
      slope = n * (previous - x * value) / (1 - x * x);
      x -= value / slope;
    }
    rule.nodes(i) = -x;
    rule.nodes(count - 1 - i) = x;
    rule.weights(i) = rule.weights(count - 1 - i) = 2 / ((1 - x * x) * slope * slope);
  }
  return rule;
}

}  // namespace mercer::linalg
