// −∇·(ϱ∇f) = y on the unit disk, with ϱ = |x|: an operator that shares no eigenbasis with the network that solves it.
#pragma once

#include <cmath>
#include <cstdint>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>

#include "support/simulation.hpp"

namespace mercer::examples::disk {

inline constexpr double pi = std::numbers::pi;

/// −ϱ Δ − ∂/∂ϱ.
inline Operator diffusion() {
  const auto outward = [](int axis) {
    return coefficient([axis](const auto& x) { return x(axis) / x.norm(); }) * partial(axis);
  };
  return -coefficient([](const auto& x) { return x.norm(); }) * laplacian() - outward(0) - outward(1);
}

/// A solution, and the operator applied to it.
struct Target {
  Eigen::VectorXd values;
  Eigen::VectorXd source;
};

/// sin 2π(1 − ϱ). Divided by 1 − ϱ it has a cone at the origin, which a smooth network fits poorly.
inline Target ripple(const Eigen::MatrixXd& X) {
  const Eigen::ArrayXd radius = X.rowwise().norm();
  const Eigen::ArrayXd phase = 2 * pi * (1 - radius);
  return {phase.sin(), 4 * pi * phase.cos() + 4 * pi * pi * radius * phase.sin()};
}

/// (1 − ϱ) N for the smooth N = cos πx₀. The operator gives −ϱ(1 − ϱ) ΔN + (3ϱ − 1) ∂N/∂ϱ + 2N.
inline Target control(const Eigen::MatrixXd& X) {
  const Eigen::ArrayXd radius = X.rowwise().norm();
  const Eigen::ArrayXd phase = pi * X.col(0);
  return {(1 - radius) * phase.cos(),
          (pi * pi * radius * (1 - radius) + 2) * phase.cos() - (3 * radius - 1) * phase / radius * phase.sin()};
}

/// Points of the disk from the share of its area within them, and their angle in turns.
inline Eigen::MatrixXd from_polar(const Eigen::ArrayXd& area, const Eigen::ArrayXd& turns) {
  Eigen::MatrixXd X(area.size(), 2);
  X << area.sqrt() * (2 * pi * turns).cos(), area.sqrt() * (2 * pi * turns).sin();
  return X;
}

inline Eigen::MatrixXd random_points(Index n, std::uint64_t seed) {
  const Eigen::MatrixXd uniform = random_uniform(n, 2, 1000 + seed);
  return from_polar(uniform.col(0), uniform.col(1));
}

/// Nodes of equal area, on the spiral of a sunflower.
inline Eigen::MatrixXd sunflower(Index count) {
  const Eigen::ArrayXd steps = Eigen::ArrayXd::LinSpaced(count, 0.5, static_cast<double>(count) - 0.5);
  return from_polar(steps / count, steps * std::numbers::phi);
}

/// 1 − ϱ times a network of random ReLU³ units.
inline AnyKernel<> network(Index width, std::uint64_t seed) {
  const RandomReluFeatures units({.degree = 3, .count = width, .variance = 0.5, .bias_range = 1.5, .seed = seed});
  return weighted(units, [](const auto& x) { return 1 - x.norm(); });
}

/// One network and one set of points, with the exact risk of interpolating the first n of them at a noise variance
/// of 1.
class Draw {
 public:
  Draw(Index width, Index points, std::uint64_t seed)
      : kernel_(network(width, seed)),
        X_(random_points(points, seed)),
        node_features_(feature_matrix(kernel_, nodes_)) {}

  [[nodiscard]] risk::ExactRisk pde(Index n, Target (*target)(const Eigen::MatrixXd&)) const {
    return interpolating(diffusion(), target(X_.topRows(n)).source, target(nodes_).values);
  }

  [[nodiscard]] risk::ExactRisk regression(Index n) const {
    return interpolating(identity(), ripple(X_.topRows(n)).values, ripple(nodes_).values);
  }

 private:
  [[nodiscard]] risk::ExactRisk interpolating(const Operator& op, const Eigen::VectorXd& data,
                                              const Eigen::VectorXd& truth) const {
    return risk::exact(
        risk::FeatureProblem<double>{.observed_features = feature_matrix(kernel_, op, X_.topRows(data.size())),
                                     .node_features = node_features_,
                                     .data = data,
                                     .truth = truth});
  }

  AnyKernel<> kernel_;
  Eigen::MatrixXd X_;
  Eigen::MatrixXd nodes_ = sunflower(1000);
  Eigen::MatrixXd node_features_;
};

}  // namespace mercer::examples::disk
