// A report on the error to expect for a PDE that the command line describes, and plots of it against n and gamma.
#include <array>
#include <cstdio>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>
#include <optional>
#include <string>

#include "support/flags.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using Eigen::VectorXd;

constexpr double period = 2 * std::numbers::pi;

struct Request {
  risk::Pde pde = {.dimension = 2, .order = 2, .kernel_smoothness = 4, .target_smoothness = 4, .error_smoothness = 0};
  double noise_variance = 0.1;
  Index n = 256;
  std::optional<double> gamma = {};
  std::optional<double> wanted_risk = {};
  std::uint64_t seed = 0;
  std::string plot = picture_path("risk");
};

/// The equation (1 − Δ)^(order / 2) f = y on a torus, with at least `modes` modes.
class Equation {
 public:
  Equation(const Request& request, Index modes)
      : dimension_(request.pde.dimension), seed_(request.seed), kernel_(make_kernel(request.pde, modes)) {
    const risk::Pde& pde = request.pde;
    const Eigen::ArrayXd omega = kernel_.symbol(identity() - laplacian());
    const VectorXd target = omega.pow(-(pde.target_smoothness + static_cast<double>(dimension_) / 2) / 2);
    problem_ = {.eigenvalues = kernel_.eigenvalues(),
                .symbol = omega.pow(pde.order / 2),
                .target = target.normalized(),
                .beta = pde.beta,
                .error_beta = risk::power_law(pde).error_beta,
                .noise_variance = request.noise_variance};
  }

  [[nodiscard]] risk::Problem<double> problem(double gamma = 0) const {
    risk::Problem<double> result = problem_;
    result.gamma = gamma;
    return result;
  }

  /// At n independent points.
  [[nodiscard]] Eigen::MatrixXd features(Index n) const {
    return kernel_.features(period * random_uniform(n, dimension_, seed_));
  }

 private:
  static SpectralKernel<double> make_kernel(const risk::Pde& pde, Index modes) {
    const double side = std::pow(modes, 1 / static_cast<double>(pde.dimension));
    const VectorXd corner = VectorXd::Constant(pde.dimension, period);
    return {Torus(VectorXd(0 * corner), corner),
            SobolevDecay{.order = pde.kernel_smoothness},
            {.modes = std::ceil((side - 1) / 2)}};
  }

  Index dimension_;
  std::uint64_t seed_;
  SpectralKernel<double> kernel_;
  risk::Problem<double> problem_;
};

void print_rates(const Request& request, const risk::Rates& rates) {
  const risk::Pde& pde = request.pde;
  std::printf("(1 - Laplace)^%g f = y on a torus of dimension %td and side 2 pi, with noise of variance %g.\n",
              pde.order / 2, pde.dimension, request.noise_variance);
  std::printf(
      "The penalty is the norm of H^%g. f has mean square 1 and lies just short of H^%g. The error is in H^%g.\n\n",
      pde.kernel_smoothness * pde.beta, pde.target_smoothness, pde.error_smoothness);
  std::printf("Rates, up to constants and logarithms (a = %.3g, b = %.3g, c = %.3g)\n", rates.a, rates.b, rates.c);
  std::printf("  ridge          risk ~ n^%.3g at gamma ~ n^%.3g\n", rates.ridge_risk, -rates.t_opt);
  std::printf("  smoothness     %s: the threshold is beta = %.3g\n",
              rates.saturated ? "saturated, so the bias falls more slowly than it could" : "enough",
              rates.beta_threshold);
  std::printf("  interpolation  %s on well-separated points: variance ~ n^%.3g, bias ~ n^%.3g\n",
              to_string(rates.overfitting).data(), rates.interp_variance, rates.interp_bias);
  std::printf("                 on random points the variance is at worst n^%.3g\n\n",
              rates.interp_variance_iid_proved);
}

void print_risk(const risk::Problem<double>& problem, const Eigen::MatrixXd& Psi, bool best) {
  const Index n = Psi.rows();
  const auto row = [](const char* kind, const auto& risk, const std::string& remark) {
    std::printf("  %-9s %10.3g %10.3g %10.3g   %s\n", kind, risk.bias, risk.variance, risk.total(), remark.c_str());
  };
  const risk::ExactRisk exact = risk::exact(problem, Psi);
  const risk::EstimatedRisk estimate = risk::estimate(problem, n);
  const risk::RiskBounds bounds = risk::bounds(problem, Psi);
  std::printf("At %td random points, with %td modes and gamma = %.3g%s\n  %-9s %10s %10s %10s\n", n, Psi.cols(),
              problem.gamma, best ? " (the best, by the estimate)" : "", "", "bias", "variance", "risk");
  row("exact", exact, "for these points");
  row("bound", bounds, "guaranteed for these points");
  const char* doubt =
      problem.gamma > 0 ? "rough: the effective dimension exceeds n / 8" : "not valid for interpolation";
  row("estimate", estimate, estimate.reliable() ? "of the mean over random points" : doubt);
  row("order", risk::order(problem, n), "up to an unknown constant");
  const risk::Split split = risk::split(problem, Psi, bounds.variance_k);
  std::printf(
      "  The effective dimension is %.1f. Past the first %td modes the effective ranks are r = %.3g and R = %.3g,\n"
      "  and the concentration is rho = %.3g.\n\n",
      estimate.effective_dimension, split.k, split.r, split.R, split.rho);
}

void print_plan(const Request& request, double wanted) {
  // Many more modes than are learnt, so that the truncation does not flatter the answer.
  constexpr Index modes = 200000;
  const risk::EstimatedRisk plan = risk::samples_needed(Equation(request, modes).problem(), wanted);
  std::printf("A risk of %.3g is estimated to need %s%td points, with gamma = %.3g.\n", wanted,
              plan.effective_dimension > modes / 8.0 ? "more than " : "", plan.n, plan.gamma);
}

/// The bound, exact value and estimate of the risk, at the problem and features that `at` gives for each x.
template <class At>
Panel risk_panel(const std::string& title, const std::string& x_label, const VectorXd& x, const At& at) {
  Eigen::MatrixX3d risks(x.size(), 3);
  for (Index i = 0; i < x.size(); ++i) {
    const auto [problem, Psi] = at(x(i));
    risks.row(i) << risk::bounds(problem, Psi).total(), risk::exact(problem, Psi).total(),
        risk::estimate(problem, Psi.rows()).total();
  }
  const auto decades = [](double least, double greatest) {
    return Range{std::pow(10, std::floor(std::log10(least))), std::pow(10, std::ceil(std::log10(greatest)))};
  };
  const double highest = risks.array().isFinite().select(risks, 0).maxCoeff();
  return Panel({.title = title,
                .x_label = x_label,
                .y_label = "risk",
                .log_x = true,
                .log_y = true,
                .x_range = decades(x.minCoeff(), x.maxCoeff()),
                .y_range = decades(risks.minCoeff(), highest)})
      .line(x, risks.col(0), {.label = "guaranteed bound", .colour = Colour::red})
      .marked_line(x, risks.col(1), {.label = "exact", .colour = Colour::blue})
      .line(x, risks.col(2), {.label = "estimate", .colour = Colour::green, .dashed = true});
}

void report(const Request& request) {
  (void)picture_terminal(request.plot);
  if (request.gamma) require_non_negative("risk", "--gamma", *request.gamma);
  if (request.wanted_risk) require_positive("risk", "--wanted-risk", *request.wanted_risk);
  const risk::Rates rates = risk::rates(risk::power_law(request.pde));
  const Equation equation(request, 8 * request.n);
  const Eigen::MatrixXd Psi = equation.features(request.n);
  const risk::EstimatedRisk best = risk::best_gamma(equation.problem(), request.n);
  print_rates(request, rates);
  print_risk(equation.problem(request.gamma.value_or(best.gamma)), Psi, !request.gamma);
  print_plan(request, request.wanted_risk.value_or(best.total() / 10));

  const VectorXd sizes = (request.n * Eigen::pow(2.0, Eigen::ArrayXd::LinSpaced(9, -4, 0))).round();
  const Panel against_n = risk_panel("At the best gamma for each n", "n", sizes, [&](double size) {
    const Index n = std::lround(size);
    return std::pair(equation.problem(risk::best_gamma(equation.problem(), n).gamma), Eigen::MatrixXd(Psi.topRows(n)));
  });
  const VectorXd gammas = best.kappa * Eigen::pow(10.0, Eigen::ArrayXd::LinSpaced(13, -3.5, 2.5));
  const Panel against_gamma = risk_panel(join_text("At n = ", request.n), "gamma", gammas,
                                         [&](double gamma) { return std::pair(equation.problem(gamma), Psi); });
  save_figure(request.plot, {against_n, against_gamma});
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  const auto declare = [&](CLI::App& app) {
    risk::Pde& pde = request.pde;
    app.option_defaults()->always_capture_default();
    app.add_option("--dimension", pde.dimension, "Of the domain")->check(CLI::Range(1, 8));
    app.add_option("--order", pde.order, "Of the operator; 0 is regression");
    app.add_option("--kernel-smoothness", pde.kernel_smoothness, "m, for a kernel whose space is H^m");
    app.add_option("--target-smoothness", pde.target_smoothness, "u, for a solution just short of H^u");
    app.add_option("--error-smoothness", pde.error_smoothness, "v, for the error in H^v; 0 is L2");
    app.add_option("--beta", pde.beta, "The penalty is the norm of H^(m beta)");
    app.add_option("--noise-variance", request.noise_variance, "Of each observation");
    app.add_option("-n,--points", request.n, "The number of observations")->check(CLI::Range(16, 4000));
    app.add_option("--gamma", request.gamma, "The ridge; 0 interpolates. By default the best");
    app.add_option("--wanted-risk", request.wanted_risk, "To plan for. By default a tenth of the least at n");
    app.add_option("--seed", request.seed, "Of the points");
    app.add_option("--plot", request.plot, "The picture, .png or .svg");
  };
  return run_example(argc, argv, "Reports the error to expect when an elliptic PDE is solved from noisy data.", declare,
                     [&] { report(request); });
}
