// How smooth an activation must be: ReLU solves the wrong equation, and nothing is gained beyond ReLU cubed.
#include "support/main.hpp"

#include <cstdio>

#include "square.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using namespace mercer::examples::activations;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index width = 10000;
constexpr Index draws = 7;

/// The error of one real fit to 1000 noisy samples.
Panel error_map(const char* title, const AnyKernel<>& kernel) {
  const MatrixXd X = 2 * random_uniform(1000, 2, 1);
  const VectorXd y = source(X) + std::sqrt(noise_variance) * random_normal(1000, 1, 2);
  const MatrixXd Q = grid_points({0, 2}, {0, 2}, 80, 80);
  const VectorXd error = SobolevRidge(kernel).fit(observe(laplacian(), X, y)).predict(Q) - solution(Q);
  std::printf("%-40s %9.2g\n", title, error.array().square().mean());
  return Panel({.title = title, .equal_axes = true}).image(Q, error, {.label = "error", .diverging = true});
}

void compare() {
  const VectorXd sizes{{50, 100, 500, 1000}};
  Panel curves({.title = "Risk at the best gamma",
                .x_label = "n",
                .y_label = "bias + variance",
                .log_x = true,
                .log_y = true,
                .x_range = Range{40, 1300},
                .y_range = Range{3e-6, 0.1},
                .legend = Legend::bottom_left});
  std::printf("Poisson's equation by %td random ReLU^k units: the median risk of %td draws.\n\n%3s %9s %9s %9s %9s\n",
              width, draws, "k", "n = 50", "100", "500", "1000");
  MatrixXd interpolation_bias(draws, 2);
  for (int degree = 1; degree <= 4; ++degree) {
    MatrixXd risks(draws, sizes.size());
    for (Index seed = 0; seed < draws; ++seed) {
      const Draw draw(degree, width, 1000, seed);
      risks.row(seed) = sizes.unaryExpr([&](double n) { return draw.least_risk(std::lround(n)); });
      if (degree == 1) interpolation_bias.row(seed) << draw.risk_at(500, 0).bias, draw.risk_at(1000, 0).bias;
    }
    const VectorXd medians = VectorXd::NullaryExpr(sizes.size(), [&](Index j) { return median(risks.col(j)); });
    std::printf("%3d %9.1e %9.1e %9.1e %9.2e\n", degree, medians(0), medians(1), medians(2), medians(3));
    curves.marked_line(sizes, medians, {.label = join_text("k = ", degree)});
  }
  std::printf(
      "\nWith k = 1 the pointwise Laplacian misses the kinks. Interpolating, the bias stays at %.3f (n = 500)\n"
      "and %.3f (n = 1000).\n\nMean squared error of one fit at n = 1000, with gamma by cross-validation:\n",
      median(interpolation_bias.col(0)), median(interpolation_bias.col(1)));
  save_figure(picture_path("activations"),
              {curves, error_map("ReLU", network(1, width, 0)), error_map("ReLU cubed", network(3, width, 0)),
               error_map("ReLU cubed, infinitely wide", vanishing_on_boundary(ArcCosine({.degree = 3})))});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Solves Poisson's equation with random ReLU^k features for k = 1 to 4.", compare);
}
