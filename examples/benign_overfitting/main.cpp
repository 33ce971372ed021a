// Interpolating noise is harmless for a PDE and harmful for regression: exact risks beside real fits.
#include "support/main.hpp"

#include <atomic>
#include <cstdio>
#include <vector>

#include "benign_overfitting/square.hpp"
#include "benign_overfitting/torus.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using Eigen::VectorXd;

const char* name_of(bool pde) { return pde ? "PDE" : "regression"; }
Colour colour_of(bool pde) { return pde ? Colour::blue : Colour::red; }

Panel interpolate_noise(const torus::Study& study) {
  const VectorXd n = torus::sizes_of(study);
  Panel panel({.title = std::string(study.name),
               .x_label = "n",
               .y_label = "variance",
               .log_x = true,
               .log_y = true,
               .x_range = Range{n(0) / 1.2, n(3) * 1.2},
               .y_range = Range{1e-3, study.a > 2 && !study.jittered ? 1e3 : 10},
               .legend = Legend::bottom_left});
  for (const bool pde : {false, true}) {
    const VectorXd exact = torus::medians(study, pde, [](const auto& fit, Index design) { return fit.exact(design); });
    panel.line(n, exact, {.label = name_of(pde), .colour = colour_of(pde)});
    std::printf("  %-20s %-10s %4.0f %10.3g %+6.2f", study.name.data(), name_of(pde), n(3), exact(3),
                risk::log_slope(n, exact));
    if (study.cosh_gram) {
      std::printf("   (no fit: infinitely many modes)\n");
      continue;
    }
    // The estimator refuses points too close for it to pass through the noise. Those designs are among the worst.
    std::atomic<int> refused = 0;
    const VectorXd fitted = torus::medians(study, pde, [&](const auto& fit, Index design) {
      try {
        return fit.fitted(design, study.designs > 100 ? 2 : 16);
      } catch (const NumericalError&) {
        ++refused;
        return infinite;
      }
    });
    panel.points(n, fitted, {.colour = colour_of(pde)});
    std::printf(" %10.3g", fitted(3));
    if (refused > 0)
      std::printf("   (%d of %td designs too ill-conditioned to fit)", refused.load(), 4 * study.designs);
    std::printf("\n");
  }
  return panel;
}

void schroedinger() {
  std::printf(
      "1. Interpolating noise of variance 1 on the torus: f itself (regression), or -Laplace f + f (PDE).\n"
      "   The median variance at the largest n, and its slope against n on log axes.\n\n"
      "  %-20s %-10s %4s %10s %6s %10s\n",
      "points", "observed", "n", "exact", "slope", "real fits");
  std::vector<Panel> panels;
  panels.reserve(torus::studies.size());
  for (const torus::Study& study : torus::studies) panels.push_back(interpolate_noise(study));
  save_figure(picture_path("benign_overfitting"), panels,
              {.title = "The variance of the interpolant: exact (lines) and real fits (dots)"});

  std::printf(
      "\n   Ridge on the same PDE in 1-D, at n = 512, and the slope of the risk from n = 64.\n\n"
      "  %-8s %10s %10s %6s %10s\n",
      "error in", "variance", "risk", "slope", "real fits");
  const Eigen::Vector4d n(64, 128, 256, 512);
  for (const bool in_h2 : {false, true}) {
    Eigen::Vector4d total;
    risk::ExactRisk last;
    for (Index i = 0; i < 4; ++i) {
      last = torus::RidgeFit(std::lround(n(i)), in_h2).exact();
      total(i) = last.total();
    }
    std::printf("  %-8s %10.3g %10.3g %+6.2f %10.3g\n", in_h2 ? "H2" : "L2", last.variance, last.total(),
                risk::log_slope(n, total), torus::RidgeFit(512, in_h2).fitted(16));
  }
}

void noise_profile() {
  std::printf("\n2. Interpolating 500 noisy samples of Laplace f (PDE) or of f on a square: the median risk.\n\n");
  const Eigen::Vector3d n(125, 250, 500);
  const VectorXd noise{{0.1, 0.3, 0.5, 1, 3, 5}};
  Panel profile({.title = "Risk at n = 500: exact (lines), real fits (dots)",
                 .x_label = "noise variance",
                 .y_label = "risk",
                 .log_x = true,
                 .log_y = true,
                 .x_range = Range{0.08, 6},
                 .y_range = Range{1e-5, 1e3},
                 .legend = Legend::top_left});
  Panel growth({.title = "Exact variance for noise of variance 1",
                .x_label = "n",
                .y_label = "variance",
                .log_x = true,
                .log_y = true,
                .x_range = Range{100, 600},
                .y_range = Range{1e-4, 100}});
  for (const bool pde : {false, true}) {
    const square::Interpolation fit(pde);
    const risk::ExactRisk unit = fit.exact(500);
    const Eigen::Vector3d variance(fit.exact(125).variance, fit.exact(250).variance, unit.variance);
    std::printf("  %s: bias %.2g, variance %.3g of the noise's, with slope %+.2f from n = 125\n  %14s %10s %10s\n",
                name_of(pde), unit.bias, unit.variance, risk::log_slope(n, variance), "noise variance", "exact",
                "real fits");
    const VectorXd exact = unit.bias + unit.variance * noise.array();
    VectorXd fitted(noise.size());
    for (Index i = 0; i < noise.size(); ++i) {
      fitted(i) = fit.fitted(500, noise(i), 3, i);
      std::printf("  %14g %10.3g %10.3g\n", noise(i), exact(i), fitted(i));
    }
    const Style style{.label = name_of(pde), .colour = colour_of(pde)};
    profile.line(noise, exact, style).points(noise, fitted, {.colour = style.colour});
    growth.marked_line(n, variance, style);
  }
  save_figure(picture_path("benign_overfitting_noise"), {profile, growth});
}

void landscape() {
  const square::Interpolation pde(true);
  VectorXd f_errors(square::designs);
  VectorXd laplacian_errors(square::designs);
  square::Landscape fit;
  for (Index design = 0; design < square::designs; ++design) {
    fit = pde.landscape(design);
    f_errors(design) = fit.f_error;
    laplacian_errors(design) = fit.laplacian_error;
  }
  std::printf(
      "\n3. At noise variance 5 the fit's Laplacian passes through the noise, yet the fit is smooth.\n"
      "   Median squared error over squared norm: %.2g for f, and %.2g for Laplace f.\n",
      median(f_errors), median(laplacian_errors));

  const Eigen::MatrixXd nodes = square::Interpolation::nodes();
  const auto map = [&](const char* title, const VectorXd& values, double limit) {
    return Panel({.title = title, .equal_axes = true})
        .image(nodes, values, {.range = Range{-limit, limit}, .diverging = true});
  };
  const VectorXd f = square::solution(nodes);
  save_figure(
      picture_path("benign_overfitting_landscape"),
      {map("f", f, 1.2), map("The interpolant", fit.f, 1.2), map("Δf", square::Interpolation::eigenvalue * f, 30),
       map("Its Laplacian, which meets the noisy data", fit.laplacian, 30)});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Shows that interpolating noise is harmless for a PDE and harmful for regression.",
                     [] {
                       schroedinger();
                       noise_profile();
                       landscape();
                     });
}
