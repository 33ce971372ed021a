// Interpolating noise with a network on a disk: harmless for a PDE with a variable coefficient, harmful for regression.
#include "support/main.hpp"

#include <cstdio>

#include "disk.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using namespace mercer::examples::disk;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index width = 10000;
constexpr Index draws = 15;

VectorXd medians(const MatrixXd& values) {
  return VectorXd::NullaryExpr(values.cols(), [&](Index j) { return median(values.col(j)); });
}

/// A real fit, which passes through 500 noisy samples of the equation.
Panel fitted_solution() {
  const MatrixXd X = random_points(500, 0);
  const VectorXd y = ripple(X).source + random_normal(500, 1, 1);
  const Model<double> model = MinNormInterpolator(network(width, 0)).fit(observe(diffusion(), X, y));
  const MatrixXd Q = sunflower(12000);
  return Panel({.title = "The solution from 500 noisy samples", .equal_axes = true})
      .coloured_points(Q, model.predict(Q), {.label = "f", .diverging = true, .size = 2});
}

void compare() {
  const VectorXd sizes{{50, 100, 500, 1000}};
  MatrixXd variance(draws, 4);
  MatrixXd bias(draws, 4);
  MatrixXd regression(draws, 3);
  VectorXd control_bias(draws);
  for (Index seed = 0; seed < draws; ++seed) {
    const Draw draw(width, 1000, seed);
    for (Index j = 0; j < sizes.size(); ++j) {
      const Index n = std::lround(sizes(j));
      const risk::ExactRisk pde = draw.pde(n, ripple);
      variance(seed, j) = pde.variance;
      bias(seed, j) = pde.bias;
      if (j < regression.cols()) regression(seed, j) = draw.regression(n).variance;
    }
    control_bias(seed) = draw.pde(500, control).bias;
  }

  std::printf(
      "Interpolation by %td random ReLU^3 units, with a noise variance of 1: medians of %td draws.\n\n"
      "%6s %14s %14s %22s\n",
      width, draws, "n", "PDE variance", "PDE bias", "regression variance");
  for (Index j = 0; j < sizes.size(); ++j) {
    std::printf("%6g %14.2e %14.2e", sizes(j), median(variance.col(j)), median(bias.col(j)));
    if (j < regression.cols()) std::printf(" %22.3g", median(regression.col(j)));
    std::printf("\n");
  }
  std::printf(
      "\nThe PDE's variance falls as n^%.2f. Its bias stalls, because the solution asks the network for a cone;\n"
      "for a smooth one it is %.1e at n = 500.\n",
      risk::log_slope(sizes, medians(variance)), median(control_bias));

  Panel curves({.title = "Interpolating noise",
                .x_label = "n",
                .y_label = "mean squared error",
                .log_x = true,
                .log_y = true,
                .x_range = Range{40, 1300},
                .y_range = Range{1e-4, 1e3},
                .legend = Legend::bottom_left});
  curves.marked_line(sizes.head(3), medians(regression), {.label = "regression, variance"})
      .marked_line(sizes, medians(variance), {.label = "PDE, variance"})
      .marked_line(sizes, medians(bias), {.label = "PDE, bias", .dashed = true});
  save_figure(picture_path("disk"), {curves, fitted_solution()});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Interpolates a noisy PDE on a disk with random ReLU^3 features.", compare);
}
