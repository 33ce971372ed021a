// How smooth a penalty must be: above a threshold the best rate does not depend on beta, and below it the rate is
// worse.
#include <cstdio>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>

#include "support/main.hpp"
#include "support/plot.hpp"
#include "support/simulation.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using Eigen::VectorXd;

constexpr double period = 2 * std::numbers::pi;
constexpr risk::Pde pde{
    .dimension = 1, .order = 2, .kernel_smoothness = 4, .target_smoothness = 6, .error_smoothness = 2};

Operator schroedinger() { return identity() - laplacian(); }

SpectralKernel<double> kernel_with(Index modes) {
  return {Torus(0, period), SobolevDecay{.order = pde.kernel_smoothness}, {.modes = modes}};
}

risk::Problem<double> problem_of(const SpectralKernel<double>& kernel, double beta) {
  const VectorXd omega = kernel.symbol(schroedinger());
  return {.eigenvalues = kernel.eigenvalues(),
          .symbol = omega,
          .target = omega.array().pow(-(pde.target_smoothness + 0.5) / 2),
          .beta = beta,
          .error_beta = risk::power_law(pde).error_beta};
}

risk::Rates rates_at(double beta) {
  risk::PowerLaw law = risk::power_law(pde);
  law.beta = beta;
  return risk::rates(law);
}

/// The estimated risk at the best gamma for each n.
VectorXd best_risks(double beta, const VectorXd& n) {
  const risk::Problem<double> problem = problem_of(kernel_with(20000), beta);
  return n.unaryExpr([&](double size) { return risk::best_gamma(problem, std::llround(size)).total(); });
}

/// The mean error of real fits at that gamma, each to points and noise of its own.
double fitted_risk(double beta, double size) {
  constexpr Index designs = 50;
  const Index n = std::lround(size);
  const SpectralKernel<double> kernel = kernel_with(128);
  const risk::Problem<double> problem = problem_of(kernel, beta);
  const SobolevRidge ridge(kernel, {.beta = beta, .gamma = risk::best_gamma(problem, n).gamma});
  const auto data_at = [&](const Eigen::MatrixXd& X) -> VectorXd {
    return linalg::product<double>(kernel.features(schroedinger(), X), problem.target);
  };
  // The error in H² is the L² error of −Δf + f.
  Simulation run{.observed = schroedinger(), .judged = schroedinger(), .nodes = period * cell_centres(257, 1)};
  run.truth = data_at(run.nodes);
  double mean = 0;
  for (Index design = 0; design < designs; ++design) {
    run.X = period * random_uniform(n, 1, design);
    run.data = data_at(run.X);
    mean += run.mean_error(ridge, 2, design).value / designs;
  }
  return mean;
}

void sweep() {
  const risk::Rates best = rates_at(pde.beta);
  std::printf(
      "-f'' + f = y on a circle, with a kernel of H^4, a solution just short of H^6 and the error in H^2.\n"
      "The penalty is the norm of H^(4 beta), and the threshold is beta = %g.\n\n"
      "%6s %10s   %-20s   %s\n%6s %10s   %9s %10s   %9s %10s\n",
      best.beta_threshold, "", "", "exponent of n", "risk at n = 10,000", "beta", "saturated", "theory", "estimated",
      "estimated", "real fits");

  const VectorXd betas{{0.65, 0.7, 0.75, 0.8, 0.9, 1, 1.25, 1.5, 2}};
  const VectorXd large = Eigen::pow(10.0, Eigen::ArrayXd::LinSpaced(13, 7, 13));
  const VectorXd all = Eigen::pow(10.0, Eigen::ArrayXd::LinSpaced(21, 2, 12));
  const VectorXd small{{100, 1000, 10000}};
  const auto relative = [&](const VectorXd& n, const VectorXd& risks) -> VectorXd {
    return risks.array() / n.array().pow(best.ridge_risk);
  };
  Panel curves({.title = "Estimated (lines) and real fits (dots)",
                .x_label = "n",
                .y_label = "least risk / best rate",
                .log_x = true,
                .log_y = true,
                .x_range = Range{50, 1e12},
                .legend = Legend::top_left});
  VectorXd measured(betas.size());
  for (Index i = 0, drawn = 0; i < betas.size(); ++i) {
    const double beta = betas(i);
    const risk::Rates rates = rates_at(beta);
    measured(i) = risk::log_slope(large, best_risks(beta, large));
    const VectorXd fitted = small.unaryExpr([&](double n) { return fitted_risk(beta, n); });
    std::printf("%6g %10s   %9.3f %10.3f   %9.3g %10.3g\n", beta, rates.saturated ? "yes" : "no", rates.ridge_risk,
                measured(i), best_risks(beta, small)(2), fitted(2));
    if (i % 2 == 0) continue;
    const auto colour = static_cast<Colour>(drawn++);
    curves.line(all, relative(all, best_risks(beta, all)), {.label = join_text("beta = ", beta), .colour = colour})
        .points(small, relative(small, fitted), {.colour = colour});
  }

  const VectorXd fine = VectorXd::LinSpaced(137, 0.64, 2);
  Panel exponents(
      {.title = "The rate stops improving at the threshold", .x_label = "beta", .y_label = "exponent of n"});
  exponents.line(fine, fine.unaryExpr([](double beta) { return rates_at(beta).ridge_risk; }), {.label = "theory"})
      .points(betas, measured, {.label = "slope of the estimate, n = 1e7 to 1e13"});
  save_figure(picture_path("inductive_bias"), {curves, exponents});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Sweeps the smoothness of the penalty across its threshold.", sweep);
}
