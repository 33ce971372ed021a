// Δf = y on [0,2]² with f = 0 on the boundary, by a network whose hidden layer is random and whose outer weights are
// fitted.
#pragma once

#include <cstdint>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>

#include "support/simulation.hpp"

namespace mercer::examples::activations {

inline constexpr double noise_variance = 0.1;

inline Eigen::VectorXd solution(const Eigen::MatrixXd& X) {
  return (std::numbers::pi * X.array()).sin().rowwise().prod();
}

inline Eigen::VectorXd source(const Eigen::MatrixXd& X) { return -2 * std::pow(std::numbers::pi, 2) * solution(X); }

inline AnyKernel<> vanishing_on_boundary(const AnyKernel<>& kernel) {
  return weighted(kernel, [](const auto& x) { return x(0) * (x(0) - 2) * x(1) * (x(1) - 2); });
}

/// A network of ReLU^degree units, differentiated as automatic differentiation would.
inline AnyKernel<> network(int degree, Index width, std::uint64_t seed) {
  const RandomReluFeatures units({.degree = degree,
                                  .count = width,
                                  .variance = 0.5,
                                  .centre = 1,
                                  .bias_range = 1.5,
                                  .pointwise = true,
                                  .seed = seed});
  return vanishing_on_boundary(units);
}

/// One network and one set of points, with the exact risk of the fit to the first n of them.
class Draw {
 public:
  Draw(int degree, Index width, Index points, std::uint64_t seed) {
    const AnyKernel<> kernel = network(degree, width, seed);
    const Eigen::MatrixXd X = 2 * random_uniform(points, 2, 1000 + seed);
    const Eigen::MatrixXd nodes = 2 * cell_centres(32, 2);
    all_ = {.gram = gram(kernel, laplacian(), X, laplacian(), X),
            .cross_gram = gram(kernel, identity(), nodes, laplacian(), X),
            .data = source(X),
            .truth = solution(nodes)};
  }

  [[nodiscard]] risk::ExactRisk risk_at(Index n, double gamma) const {
    return risk::exact(risk::KernelProblem<double>{.gram = all_.gram.topLeftCorner(n, n),
                                                   .cross_gram = all_.cross_gram.leftCols(n),
                                                   .data = all_.data.head(n),
                                                   .truth = all_.truth,
                                                   .gamma = gamma,
                                                   .noise_variance = noise_variance});
  }

  /// Bias plus variance, at the best gamma of 1e-6, 1e-5, ..., 10.
  [[nodiscard]] double least_risk(Index n) const {
    double least = infinite;
    for (int exponent = -6; exponent <= 1; ++exponent)
      least = std::min(least, risk_at(n, std::pow(10, exponent)).total());
    return least;
  }

 private:
  risk::KernelProblem<double> all_;
};

}  // namespace mercer::examples::activations
