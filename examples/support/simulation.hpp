// Designs, and the mean error of real fits over draws of the noise, to set beside the risk module's values.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/mercer.hpp>
#include <optional>

namespace mercer::examples {

/// The centres of side^dimension equal cells of the unit cube, a row each.
[[nodiscard]] inline Eigen::MatrixXd cell_centres(Index side, Index dimension) {
  Eigen::MatrixXd X(std::lround(std::pow(side, dimension)), dimension);
  for (Index i = 0; i < X.rows(); ++i) {
    for (Index axis = 0, rest = i; axis < dimension; ++axis, rest /= side) {
      X(i, axis) = (static_cast<double>(rest % side) + 0.5) / static_cast<double>(side);
    }
  }
  return X;
}

/// n well-separated points: cell centres, each moved by up to a quarter of a cell. n must be a dimension-th power.
[[nodiscard]] inline Eigen::MatrixXd jittered_points(Index n, Index dimension, std::uint64_t seed) {
  const Index side = std::lround(std::pow(n, 1.0 / static_cast<double>(dimension)));
  return cell_centres(side, dimension).array() + (random_uniform(n, dimension, seed).array() - 0.5) / (2 * side);
}

[[nodiscard]] inline double median(Eigen::VectorXd values) {
  std::sort(values.begin(), values.end());
  return (values(values.size() / 2) + values((values.size() - 1) / 2)) / 2;
}

/// Noisy observations of a known function, and the nodes over which the squared error is averaged.
struct Simulation {
  Operator observed = identity();
  Eigen::MatrixXd X = {};
  Eigen::VectorXd data = {};  ///< Without noise.
  double noise_variance = 1;
  Operator judged = identity();  ///< The error is that of this operator on the fit.
  Eigen::MatrixXd nodes = {};
  Eigen::VectorXd truth = {};

  [[nodiscard]] Eigen::VectorXd noisy_data(std::uint64_t seed) const {
    return data + std::sqrt(noise_variance) * random_normal(data.size(), 1, seed);
  }

  /// The mean squared error of real fits to `draws` samples of the noise, at least two.
  template <class Estimator>
  [[nodiscard]] Estimate mean_error(const Estimator& estimator, Index draws, std::uint64_t seed) const {
    Random seeds(seed);
    Eigen::ArrayXd errors(draws);
    std::optional<Model<double>> model;
    for (double& error : errors) {
      const Eigen::VectorXd y = noisy_data(seeds.bits());
      const bool factored = model && model->report().solver == Solver::dense;
      model = factored ? model->refit(y) : estimator.fit(observe(observed, X, y));
      error = (model->predict(judged, nodes) - truth).array().square().mean();
    }
    const double variance = (errors - errors.mean()).square().sum() / static_cast<double>(draws - 1);
    return {.value = errors.mean(), .standard_error = std::sqrt(variance / static_cast<double>(draws))};
  }
};

}  // namespace mercer::examples
