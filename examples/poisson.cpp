// Solves -Δu = f on a square from ten million noisy samples of f.
#include <cstdio>
#include <mercer/mercer.hpp>
#include <numbers>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double pi = std::numbers::pi;
constexpr Index samples = 10'000'000;
constexpr double noise_variance = 0.1;

/// u = sin πx sin πy, so that f = 2π² u.
VectorXd true_solution(const MatrixXd& X) { return (pi * X.col(0).array()).sin() * (pi * X.col(1).array()).sin(); }

void solve() {
  std::printf("-Δu = f on [0, 2]², with u = 0 on the boundary, from %td samples of f with noise of variance %g\n",
              samples, noise_variance);
  MatrixXd X = random_uniform(samples, 2, /*seed=*/1);
  X *= 2;
  const VectorXd y = 2 * pi * pi * true_solution(X) + std::sqrt(noise_variance) * random_normal(samples, 1, /*seed=*/2);
  const MatrixXd Q = grid_points({0, 2}, {0, 2}, 317, 317);

  const Stopwatch stopwatch;
  const SpectralKernel kernel(DirichletBox({0, 0}, {2, 2}), SobolevDecay{.order = 4, .length_scale = 0.5},
                              {.modes = 64});
  const Model<double> model = SobolevRidge(kernel).fit(observe(-laplacian(), X, y));
  const VectorXd u = model.predict(Q);
  const double seconds = stopwatch.seconds();

  const VectorXd error = u - true_solution(Q);
  std::printf("fit, with gamma = %.2g by cross-validation, and %td predictions: %.3f s\n", model.report().gamma,
              Q.rows(), seconds);
  std::printf("error of u: %.2e root mean square, %.2e at most\n", std::sqrt(error.array().square().mean()),
              error.cwiseAbs().maxCoeff());

  constexpr Index shown = 5000;
  const auto panel = [](const char* title) {
    return Panel({.title = title, .x_label = "x", .y_label = "y", .equal_axes = true});
  };
  save_figure(picture_path("poisson"), {panel("data: 5,000 of the noisy samples of f")
                                            .coloured_points(X.topRows(shown), y.head(shown), {.diverging = true}),
                                        panel("solution u").image(Q, u, {.diverging = true}),
                                        panel("error of u").image(Q, error, {.diverging = true})});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Solves -Δu = f on a square from ten million noisy samples of f.", solve);
}
