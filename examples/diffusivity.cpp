// Learns the unknown diffusivity of a heat equation by maximising the likelihood.
//
// Temperatures u and sources f = u_t − κ u_xx are both measured, with noise. One Gaussian process explains both only
// if κ is right, so the tuned likelihood, as a function of κ, gives an estimate and its standard error.
#include <cmath>
#include <iostream>
#include <mercer/tune.hpp>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace {

constexpr double true_diffusivity = 0.05;

/// A point is (t, x).
Eigen::VectorXd temperature(const Eigen::MatrixXd& X) {
  return (-X.col(0).array()).exp() * (6 * X.col(1).array()).sin() + X.col(0).array() * X.col(1).array().square();
}

Eigen::VectorXd source(const Eigen::MatrixXd& X) {
  const Eigen::ArrayXd wave = (-X.col(0).array()).exp() * (6 * X.col(1).array()).sin();
  return X.col(1).array().square() - wave - true_diffusivity * (2 * X.col(0).array() - 36 * wave);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace mercer;
  using namespace mercer::examples;
  return run_example(argc, argv, "Learns the diffusivity of a heat equation from noisy temperatures and sources.", [] {
    constexpr Index n = 60;
    const Eigen::MatrixXd U = random_uniform(n, 2, 1);
    const Eigen::MatrixXd F = random_uniform(n, 2, 2);
    const Eigen::VectorXd u = temperature(U) + 0.02 * random_normal(n, 1, 1);
    const Eigen::VectorXd f = source(F) + 0.02 * random_normal(n, 1, 2);
    const auto data = [&](double kappa) { return observe(U, u) + observe(partial(0) - kappa * partial(1, 1), F, f); };

    // Each search starts from the last one's result.
    const Eigen::VectorXd kappas = Eigen::VectorXd::LinSpaced(41, 0.04, 0.06);
    Eigen::VectorXd likelihood(kappas.size());
    GaussianProcess process(SquaredExponential({.length_scale = {1, 1}}));
    for (Index k = 0; k < kappas.size(); ++k) {
      const auto tuned = tune(process, data(kappas(k)), {.warm_start = k > 0});
      process = tuned.estimator;
      likelihood(k) = tuned.report.log_likelihood;
    }

    // The parabola through the best three.
    Index best = 0;
    likelihood.segment(1, kappas.size() - 2).maxCoeff(&best);
    const Eigen::Vector3d top = likelihood.segment<3>(best);
    const double step = kappas(1) - kappas(0);
    const double curvature = (2 * top(1) - top(0) - top(2)) / (step * step);
    const double kappa = kappas(best + 1) + (top(2) - top(0)) / (2 * step * curvature);
    const auto tuned = tune(process, data(kappa));
    std::cout << "diffusivity " << kappa << " ± " << 1 / std::sqrt(curvature) << " (true: " << true_diffusivity << ")\n"
              << tuned.report;

    const Eigen::MatrixXd grid = grid_points({0, 1}, {0, 1}, 100, 100);
    const Eigen::Vector2d height(likelihood.minCoeff(), likelihood.maxCoeff());
    save_figure(picture_path("diffusivity"),
                {Panel({.title = "Tuned log likelihood", .x_label = "diffusivity", .legend = Legend::top_right})
                     .marked_line(kappas, likelihood)
                     .line(Eigen::Vector2d::Constant(true_diffusivity), height, {.label = "true", .dashed = true}),
                 Panel({.title = "Temperature, and where it was measured", .x_label = "t", .y_label = "x"})
                     .image(grid, tuned.estimator.fit(data(kappa)).predict(grid), {.label = "u", .diverging = true})
                     .points(U.col(0), U.col(1), {.colour = Colour::black})});
  });
}
