// The calls that need no points: estimates, orders, plans, tails and rates.
#include "risk/fourier.hpp"

namespace mercer::test::risk_spectrum {

using Eigen::VectorXd;
using std::numbers::pi;

constexpr risk::PowerLaw law{.lambda = 3, .p = -0.5, .r = 1, .beta = 1, .error_beta = 0.5};

risk::Problem<double> power_problem(Index modes, double gamma) {
  return {.eigenvalues = powers(modes, -3),
          .symbol = powers(modes, 0.5),
          .target = powers(modes, -2),
          .error_beta = 0.5,
          .gamma = gamma,
          .noise_variance = 0.1};
}

TEST_CASE("the estimate and the order of a flat spectrum have closed forms", "[risk]") {
  // M = 40 equal modes and n = 10: L = n/M, κ = M/n − 1 and Ω = n / (M − n).
  const risk::Problem<double> problem{.eigenvalues = VectorXd::Ones(40), .target = VectorXd::Unit(40, 5)};
  const risk::EstimatedRisk estimate = risk::estimate(problem, 10);
  CHECK(relative_error(estimate.kappa, 3) <= 1e-14);
  CHECK(relative_error(estimate.effective_dimension, 10) <= 1e-14);
  CHECK(relative_error(estimate.variance, 1.0 / 3) <= 1e-14);
  CHECK(relative_error(estimate.bias, 0.75) <= 1e-14);
  CHECK(!estimate.reliable());
  const risk::RiskOrder order = risk::order(problem, 10);
  CHECK((order.k == 0 && order.bias == 2 && order.variance == 4));
  CHECK_ERROR(InvalidInput, "more modes than points", risk::estimate(problem, 40));
  CHECK_ERROR(InvalidInput, "n is 0", risk::estimate(problem, 0));
}

TEST_CASE("the estimate crosses a wide gap in the spectrum", "[risk]") {
  // One point and two modes: κ = √(s₁ s₂), and Ω = 1 / (2 √(s₂ / s₁)) to first order.
  const risk::EstimatedRisk estimate = risk::estimate(risk::Problem<double>{.eigenvalues = column({1, 1e-60})}, 1);
  CHECK(relative_error(estimate.kappa, 1e-30) <= 1e-12);
  CHECK(relative_error(estimate.variance, 0.5e30) <= 1e-12);
}

TEST_CASE("the estimate is near the mean over designs where it says that it is reliable", "[risk]") {
  constexpr Index n = 96;
  constexpr int designs = 100;
  const auto problem = power_problem(4 * n + 1, 0.02);
  const risk::EstimatedRisk estimate = risk::estimate(problem, n);
  REQUIRE(estimate.reliable());
  risk::ExactRisk mean;
  for (int seed = 0; seed < designs; ++seed) {
    const auto exact = risk::exact(problem, fourier_features(random_uniform(n, 1, seed), 4 * n + 1));
    mean.bias += exact.bias / designs;
    mean.variance += exact.variance / designs;
  }
  CHECK(relative_error(estimate.variance, mean.variance) <= 0.02);
  CHECK(relative_error(estimate.bias, mean.bias) <= 0.2);
}

TEST_CASE("a power-law tail stands in for the modes left out", "[risk]") {
  const auto with_tail = [](Index modes) {
    const auto problem = power_problem(modes, 1e-4);
    return risk::estimate(problem, 200, risk::power_law_tail(problem, risk::rates(law)));
  };
  const risk::EstimatedRisk many = risk::estimate(power_problem(1000000, 1e-4), 200);
  CHECK(relative_error(with_tail(2000).variance, many.variance) <=
        3e-4);  // the tail errs by s_M / κ = 2e-3 of its own small share
  CHECK(relative_error(with_tail(2000).bias, many.bias) <= 3e-4);
  CHECK(relative_error(risk::estimate(power_problem(2000, 1e-4), 200).variance, many.variance) > 1e-2);
  CHECK_ERROR(InvalidInput, "not far below kappa", with_tail(100));
}

TEST_CASE("the best gamma and the samples needed are least", "[risk]") {
  // One mode and many points: the best ridge is the Bayesian one, σ² / (n f²), to first order in 1 / n.
  const risk::Problem<double> single{.eigenvalues = column({1}), .target = column({2}), .noise_variance = 0.5};
  CHECK(relative_error(risk::best_gamma(single, 1000).gamma, 0.5 / 4000) <= 1e-4);

  auto problem = power_problem(2000, 0);
  const risk::EstimatedRisk plan = risk::samples_needed(problem, 0.01);
  CHECK(plan.total() <= 0.01);
  CHECK(risk::best_gamma(problem, plan.n - 1).total() > 0.01);
  problem.gamma = plan.gamma;
  CHECK(relative_error(risk::estimate(problem, plan.n).total(), plan.total()) <= 1e-12);
  for (const double factor : {1e-6, 1e-2, 0.99, 1.01, 1e2}) {
    problem.gamma = plan.gamma * factor;
    CHECK(risk::estimate(problem, plan.n).total() > plan.total());
  }
  const risk::Problem<double> lacking{.eigenvalues = column({1, 0}), .target = column({1, 1})};
  CHECK_ERROR(InvalidInput, "bias of 1", risk::samples_needed(lacking, 0.5));
}

TEST_CASE("the estimated risk falls at the predicted rate", "[risk]") {
  const auto problem = power_problem(50000, 0);
  const auto few = risk::best_gamma(problem, 1000000);
  const auto many = risk::best_gamma(problem, 100000000);
  const VectorXd n = column({1e6, 1e8});
  const risk::Rates rates = risk::rates(law);
  CHECK(std::abs(risk::log_slope(n, column({few.total(), many.total()})) - rates.ridge_risk) <= 0.01);
  CHECK(std::abs(risk::log_slope(n, column({few.gamma, many.gamma})) + rates.t_opt) <= 0.01);
  const risk::RidgeRates best = risk::ridge_rates(law, rates.t_opt);
  CHECK(relative_error(best.bias, best.variance) <= 1e-14);
  CHECK_ERROR(InvalidInput, "0 < t < a", risk::ridge_rates(law, 2));
}

TEST_CASE("infinite sums match their closed forms", "[risk]") {
  CHECK(relative_error(risk::hurwitz_zeta(2, 1), pi * pi / 6) <= 1e-15);
  CHECK(relative_error(risk::hurwitz_zeta(4, 0.5), std::pow(pi, 4) / 6) <= 1e-15);
  CHECK(risk::hurwitz_zeta(1e12, 1) == 1);
  CHECK(relative_error(risk::power_law_ranks(2, 0).R, 2.5) <= 1e-15);  // ζ(2)² / ζ(4)
  CHECK(relative_error(risk::power_law_ranks(3, 1000000).r, 5e5) <= 1e-5);
  CHECK(relative_error(1 + 2 * risk::torus_tail(1, 0), 0.5 / std::tanh(0.5)) <= 1e-15);
  CHECK(relative_error(risk::cosh_kernel(-3), 0.5 / std::tanh(0.5)) <= 1e-15);
  double direct = 0;
  for (int j = 20; j > 0; --j) direct += std::pow(1 + 4 * pi * pi * j * j, -60);
  CHECK(relative_error(risk::torus_tail(60, 0), direct) <= 1e-13);
  CHECK_ERROR(InvalidInput, "t > 1", risk::hurwitz_zeta(1, 1));
}

TEST_CASE("a PDE's smoothness decides its rates", "[risk]") {
  const auto rates = [](const risk::Pde& pde) { return risk::rates(risk::power_law(pde)); };
  CHECK(rates({.dimension = 3}).overfitting == risk::Overfitting::benign);
  CHECK(rates({.dimension = 3}).ridge_risk == -1);
  CHECK(rates({.dimension = 3, .kernel_smoothness = 4.9, .error_smoothness = 2}).overfitting ==
        risk::Overfitting::tempered);
  CHECK(rates({.dimension = 3, .error_smoothness = 3}).overfitting == risk::Overfitting::catastrophic);
  // Unsaturated from m β = q + (u − v) / 2 on, with the rate −2 (u − v) / (2 (u − q) + d).
  const risk::Rates smooth =
      rates({.dimension = 2, .kernel_smoothness = 5, .target_smoothness = 8, .error_smoothness = 2});
  CHECK((!smooth.saturated && relative_error(smooth.beta_threshold, 1) <= 1e-15));
  CHECK(relative_error(smooth.ridge_risk, -12.0 / 14) <= 1e-15);
  CHECK(rates({.dimension = 2, .target_smoothness = 8, .error_smoothness = 2}).saturated);
  CHECK_ERROR(InvalidInput, "a > 1", rates({.dimension = 2, .kernel_smoothness = risk::relu_smoothness(1, 2)}));
  CHECK_ERROR(InvalidInput, "b <= a", rates({.error_smoothness = 5}));
  CHECK_ERROR(InvalidInput, "c > 0", rates({.target_smoothness = 2}));
  CHECK_ERROR(InvalidInput, "c > b", rates({.error_smoothness = 4}));
}

TEST_CASE("the decay of a measured spectrum is fitted where it can be trusted", "[risk]") {
  const risk::DecayFit exact = risk::fit_decay(3 * powers(10, -2.5).reverse());
  CHECK(relative_error(exact.exponent, 2.5) + relative_error(exact.scale, 3) + exact.misfit <= 1e-13);
  constexpr Index count = 512;
  const VectorXd x = random_uniform(count, 1, 1);
  const Eigen::MatrixXd K = (x.replicate(1, count).rowwise() - x.transpose()).unaryExpr(&risk::cosh_kernel);
  CHECK(std::abs(risk::fit_decay(linalg::symmetric_eigen<double>(K, false).values).exponent - 2) <= 0.1);
  CHECK_ERROR(InvalidInput, "positive eigenvalues", risk::fit_decay(column({1, 0, 0})));
}

}  // namespace mercer::test::risk_spectrum
