// Pivoted Cholesky picks points one by one, and its pivots fall as the sum of the eigenvalues that are left.
#include <iostream>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/mercer.hpp>
#include <numbers>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::pivots {

using Eigen::ArrayXd;
using Eigen::VectorXd;
using std::numbers::pi;

constexpr double length = 0.1;

linalg::PivotedFactor<double> factor(const AnyKernel<double>& kernel, const VectorXd& x, Index rank) {
  const auto columns = [&](std::span<const Index> chosen, MatrixRef<double> out) {
    out = kernel(x, gather_rows<double>(x, chosen));
  };
  return linalg::pivoted_cholesky<double>(VectorXd::Ones(x.size()), columns, {.rank = rank, .tolerance = 1e-13});
}

/// On an interval of length 1, eigenvalue i approaches the spectral density at the frequency π i.
Panel decay(const std::string& title, const AnyKernel<double>& kernel, const VectorXd& x, const char* rate) {
  const VectorXd pivots = factor(kernel, x, 100).pivot_values;
  const VectorXd count = VectorXd::LinSpaced(pivots.size(), 1, static_cast<double>(pivots.size()));
  const VectorXd eigenvalues = linalg::symmetric_eigen<double>(kernel(x, x), false).values.reverse() / x.size();
  const VectorXd density = kernel.node().spectral_density(pi * count).value_or(VectorXd());
  std::cout << title << ": pivot " << pivots.size() << " is " << pivots(pivots.size() - 1) << '\n';
  return Panel({.title = title,
                .x_label = "i",
                .log_x = true,
                .log_y = true,
                .y_range = Range{1e-14, 2},
                .legend = Legend::bottom_left})
      .points(count, pivots, {.label = "pivot"})
      .points(count, eigenvalues.head(count.size()), {.label = "eigenvalue"})
      .line(count, density, {.label = rate, .colour = Colour::black, .size = 0.6, .dashed = true});
}

void run() {
  const VectorXd x = VectorXd::LinSpaced(600, 0, 1);
  const Matern matern({.nu = 1.5, .length_scale = length});
  std::vector<Panel> panels;
  for (const Index rank : {3, 6, 12}) {
    const auto partial_factor = factor(matern, x, rank);
    panels.emplace_back(PanelOptions{
        .title = join_text("Variance left after ", rank, " pivots"), .x_label = "x", .y_range = Range{-0.04, 1.04}});
    panels.back().line(x, partial_factor.remaining).points(x(partial_factor.pivots), VectorXd::Zero(rank));
  }
  panels.push_back(decay("Matérn 1/2", Matern({.nu = 0.5, .length_scale = length}), x, "spectral density, as i⁻²"));
  panels.push_back(decay("Matérn 3/2", matern, x, "spectral density, as i⁻⁴"));
  panels.push_back(
      decay("Squared exponential", SquaredExponential({.length_scale = length}), x, "spectral density, as exp(−c i²)"));
  save_figure(picture_path("pivots"), panels);
}

}  // namespace mercer::examples::pivots

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Pivots chosen one by one, beside the decay of the eigenvalues.", pivots::run);
}
