// One data set told four ways gives one curve: features, a kernel basis, least energy, and a Gaussian process.
#include <Eigen/Cholesky>
#include <iostream>
#include <mercer/mercer.hpp>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::four_ways {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// The Matérn 3/2 kernel has the spectral density 4κ³ / (κ² + ω²)², and so the norm ∫ (κ² f − f'')² / 4κ³.
constexpr double kappa = 3;
constexpr double noise = 0.02;
constexpr double half_width = 6;  // far enough from the data for the ends not to matter

/// Ridge regression on sines, each weighted by the spectral density.
VectorXd by_features(const VectorXd& x, const VectorXd& y, const VectorXd& grid) {
  const SobolevDecay density{.order = 2, .length_scale = 1 / kappa, .variance = 2 / (kappa * half_width)};
  const SpectralKernel sines(DirichletBox(-half_width, half_width), density, {.modes = 1000});
  return SobolevRidge(sines, {.gamma = noise / static_cast<double>(x.size())}).fit(observe(x, y)).predict(grid);
}

/// A bump at each data point.
VectorXd by_kernel_basis(const Matern<>& kernel, const VectorXd& x, const VectorXd& y, const VectorXd& grid) {
  const MatrixXd shifted = kernel(x, x) + noise * MatrixXd::Identity(x.size(), x.size());
  return kernel(grid, x) * shifted.llt().solve(y);
}

/// The grid values that minimise misfit plus energy, by finite differences. It knows no kernel.
VectorXd by_least_energy(const Indices& nodes, const VectorXd& y, const VectorXd& grid) {
  const double h = grid(1) - grid(0);
  const Eigen::Vector3d stencil(-1 / (h * h), kappa * kappa + 2 / (h * h), -1 / (h * h));
  MatrixXd form = MatrixXd::Zero(grid.size(), grid.size());
  VectorXd load = VectorXd::Zero(grid.size());
  for (Index i = 0; i + 2 < grid.size(); ++i) {
    form.block<3, 3>(i, i) += h / (4 * std::pow(kappa, 3)) * stencil * stencil.transpose();
  }
  form(0, 0) += 1;  // the energy beyond the ends, which keeps the curve from growing there
  form(grid.size() - 1, grid.size() - 1) += 1;
  for (Index i = 0; i < y.size(); ++i) {
    form(nodes[i], nodes[i]) += 1 / noise;
    load(nodes[i]) += y(i) / noise;
  }
  return form.llt().solve(load);
}

void run() {
  const VectorXd grid = VectorXd::LinSpaced(1201, -half_width, half_width);
  const Indices nodes = {420, 445, 490, 510, 560, 575, 660, 690, 745, 780};
  const VectorXd x = grid(nodes);
  const VectorXd y = (2.5 * x).array().sin().matrix() + std::sqrt(noise) * random_normal(x.size(), 1, 1);

  const Matern kernel({.nu = 1.5, .length_scale = std::sqrt(3) / kappa});
  const auto process = GaussianProcess(kernel, {.noise_variance = noise}).fit(observe(x, y));
  const VectorXd mean = process.predict(grid);
  const VectorXd spread = 1.96 * process.variance(grid).cwiseSqrt();

  std::vector<Panel> panels;
  const auto show = [&](const std::string& way, const VectorXd& curve) {
    std::cout << way << ": differs from the process's mean by at most " << (curve - mean).cwiseAbs().maxCoeff() << '\n';
    panels.emplace_back(PanelOptions{.title = way, .x_range = Range{-3, 3}, .y_range = Range{-2.2, 2.2}});
    panels.back().line(grid, curve).points(x, y, {.colour = Colour::black});
  };
  show("Features", by_features(x, y, grid));
  show("Kernel basis", by_kernel_basis(kernel, x, y, grid));
  show("Least energy", by_least_energy(nodes, y, grid));
  panels.emplace_back(
      PanelOptions{.title = "Gaussian process, with 95% band", .x_range = Range{-3, 3}, .y_range = Range{-2.2, 2.2}});
  panels.back().band(grid, mean - spread, mean + spread).line(grid, mean).points(x, y, {.colour = Colour::black});
  save_figure(picture_path("four_ways"), panels);
}

}  // namespace mercer::examples::four_ways

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "One data set told four ways gives one curve.", four_ways::run);
}
