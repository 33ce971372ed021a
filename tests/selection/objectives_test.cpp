#include <mercer/mercer.hpp>
#include <mercer/selection/exact_objective.hpp>
#include <mercer/selection/low_rank_objective.hpp>
#include <numbers>

#include "selection/gradient_check.hpp"
#include "support/test.hpp"

namespace mercer::test::objectives {

/// Each criterion from a fitted model alone.
Score score_of(Criterion criterion, const Observations<double>& data, const Trend& trend) {
  return [=](const AnyKernel<double>& kernel, double noise) {
    const Model<double> model =
        GaussianProcess(kernel, {.noise_variance = noise, .trend = trend, .solver = Solver::dense}).fit(data);
    if (criterion == Criterion::likelihood) return -model.log_marginal_likelihood();
    const auto left_out = model.leave_one_out();
    const Eigen::ArrayXd miss = data.values() - left_out.mean;
    const Eigen::ArrayXd variance = left_out.variance;
    if (criterion == Criterion::leave_one_out) {
      return (miss.square() / variance + (2 * std::numbers::pi * variance).log()).sum() / 2;
    }
    // The diagonal of I − hat matrix is noise / variance, and a residual is that share of the miss.
    const Eigen::ArrayXd share = (noise / variance).head(data.pooled_size());
    const auto m = static_cast<double>(share.size());
    const double gcv = m * (share * miss.head(share.size())).square().sum() / std::pow(share.sum(), 2);
    return m / 2 * (1 + std::log(2 * std::numbers::pi * gcv));
  };
}

void check_dense(Criterion criterion, const AnyKernel<double>& kernel, const Observations<double>& data,
                 const Trend& trend = {}) {
  CAPTURE(criterion);
  check_objective(*dense_objective(problem_of(kernel, data, trend), criterion), score_of(criterion, data, trend),
                  kernel, 0.05);
}

TEST_CASE("the likelihood's gradient is by logarithms of variances", "[selection][F5]") {
  const SquaredExponential kernel({.length_scale = 2});
  const auto data = observe(column({0, 1, 2.5}), column({1, -1, 0.5}));
  const Evaluation found =
      dense_objective(problem_of(kernel, data), Criterion::likelihood)->evaluate({kernel.pointer(), 0.01});
  CHECK(relative_error(-found.value, -23.770948195660824) < 1e-9);
  CHECK(relative_error(-found.kernel(0), -61.605014110804832) < 1e-9);
  CHECK(relative_error(-found.kernel(1), 16.425669243836066) < 1e-9);
  CHECK(relative_error(-found.noise, 4.4438182757305262) < 1e-9);
}

TEST_CASE("the likelihood's gradient matches differences for every kernel, under operators too", "[selection]") {
  const Matern matern({.nu = 2.5, .length_scale = {0.5, 0.9}, .variance = 1.3});
  const SquaredExponential gauss({.length_scale = 0.6, .variance = 0.7});
  const Observations<double> values = noisy_values(14, 2);
  const Observations<double> mixed =
      values + noisy_values(5, 2, 2, partial(1)).with_noise(0.2) +
      noisy_values(5, 2, 3, coefficient([](const auto& x) { return 1 + x(0); }) * laplacian() + identity());
  const std::vector<AnyKernel<double>> smooth = {
      matern,
      gauss,
      Matern({.nu = 3.3, .length_scale = 0.7}),
      matern.power(1.2),
      SpectralKernel(DirichletBox({-0.2, -0.2}, {1.2, 1.2}), SobolevDecay{3, 0.3, 2}, {.modes = 6}),
      RationalQuadratic({.alpha = 1.5, .length_scale = {0.5, 0.8}}),
      Periodic({.period = {1.3, 0.9}, .length_scale = 1.2}),
      Wendland({.smoothness = 3, .length_scale = 1.5}),
      Polynomial({.degree = 3, .offset = 0.5}),
      Polyharmonic({.degree = 5}),
      matern + gauss,
      (matern + 2.0 * gauss) * on_columns(Periodic({.period = 0.8}), {1}),
      weighted(matern, [](const auto& x) { return 1 + x(0) * x(1); }),
  };
  for (const AnyKernel<double>& kernel : smooth) {
    check_dense(Criterion::likelihood, kernel, values);
    check_dense(Criterion::likelihood, kernel, mixed, Trend::constant);
  }
  const std::vector<AnyKernel<double>> rough = {Matern({.nu = 0.5}),
                                                Matern({.nu = 0.8}),
                                                Matern({.nu = 1.5}),
                                                Spherical({.length_scale = 2}),
                                                Cubic(),
                                                ThinPlate() + gauss,
                                                ArcCosine({.degree = 1}),
                                                NeuralTangent({.degree = 1})};
  for (const AnyKernel<double>& kernel : rough) check_dense(Criterion::likelihood, kernel, values);
}

TEST_CASE("every criterion matches its definition, with trends, exact rows and several tiles", "[selection]") {
  const Criterion criterion = GENERATE(Criterion::likelihood, Criterion::leave_one_out, Criterion::gcv);
  const Matern kernel({.nu = 2.5, .length_scale = {0.5, 0.9}, .variance = 1.3});
  const Observations<double> mixed =
      noisy_values(20, 2) + noisy_values(6, 2, 2, partial(0)).with_noise(0.3) + noisy_values(3, 2, 3).exact();
  check_dense(criterion, kernel, mixed);
  check_dense(criterion, kernel, mixed, Trend::linear);
  const Threads threads(GENERATE(1, 2));
  check_dense(criterion, kernel, noisy_values(259, 2), Trend::constant);
  if (criterion == Criterion::gcv) return;
  check_free_scale(*dense_objective(problem_of(kernel, noisy_values(20, 2), Trend::linear), criterion), kernel, 0.05);
}

TEST_CASE("stochastic traces are as near the exact likelihood as they claim", "[selection]") {
  const Matern kernel({.nu = 1.5, .length_scale = {0.2, 0.3}});
  const Problem<double> problem =
      problem_of(kernel, noisy_values(400, 2) + noisy_values(30, 2, 2, partial(0)).with_noise(0.3), Trend::linear);
  const Trial<double> trial{kernel.pointer(), 0.02};
  const Evaluation exact = dense_objective(problem, Criterion::likelihood)->evaluate(trial);
  const Evaluation estimate = iterative_objective(problem)->evaluate(trial);
  CHECK(estimate.standard_error > 0);
  CHECK(std::abs(estimate.value - exact.value) < 4 * estimate.standard_error);
  // Each of n eigenvalues of A⁻¹ dA is at most about 1, so a trace errs by about √(n / probes), and the gradient by
  // half.
  CHECK((gradient_of(estimate) - gradient_of(exact)).cwiseAbs().maxCoeff() < 2 * std::sqrt(430.0 / 31));
  CHECK(relative_error(gradient_of(estimate), gradient_of(exact)) < 0.1);
}

TEST_CASE("the likelihood from sums is the dense one, with every kind of row", "[selection]") {
  const SpectralKernel kernel(NeumannBox({0, 0}, {1, 1}), SobolevDecay{2.5, 0.3, 2}, {.modes = 5});
  const Observations<double> values = noisy_values(GENERATE(12, 150), 2);
  const Observations<double> mixed = values + noisy_values(40, 2, 2, partial(0)).with_noise(0.3) +
                                     noisy_values(3, 2, 3).exact() + noisy_values(4, 2, 4, laplacian());
  for (const Observations<double>& data : {values, mixed}) {
    for (const Trend& trend : {Trend::none, Trend::linear}) {
      check_objective(*spectral_objective(problem_of(kernel, data, trend)),
                      score_of(Criterion::likelihood, data, trend), kernel, 0.05);
    }
  }
  check_free_scale(*spectral_objective(problem_of(kernel, values)), kernel, 0.05);
}

TEST_CASE("with many modes the traces are probed, and come near the dense ones", "[selection]") {
  const SpectralKernel kernel(NeumannBox({0, 0}, {1, 1}), SobolevDecay{2.5, 0.3, 2}, {.modes = 29});
  const Problem<double> problem = problem_of(kernel, noisy_values(500, 2), Trend::constant);
  const Trial<double> trial{kernel.pointer(), 0.02};
  const Evaluation exact = dense_objective(problem, Criterion::likelihood)->evaluate(trial);
  const Evaluation estimate = spectral_objective(problem)->evaluate(trial);
  CHECK(estimate.standard_error > 0);
  CHECK(std::abs(estimate.value - exact.value) < 4 * estimate.standard_error);
  CHECK(relative_error(gradient_of(estimate), gradient_of(exact)) < 0.1);
}

/// `make` builds a low-rank estimator from a kernel and options.
template <class Make>
void check_low_rank(const Make& make) {
  const AnyKernel<double> kernel = Matern({.nu = 2.5, .length_scale = {0.5, 0.9}, .variance = 1.3});
  const Eigen::MatrixXd U = random_uniform(7, 2, 8);
  const Threads threads(2);
  // Enough rows for the gradient to start threads.
  const Observations<double> mixed = noisy_values(2800, 2) + noisy_values(9, 2, 2, partial(0)).with_noise(0.3);
  for (const auto& given : {std::pair(noisy_values(5, 2), Trend::none), std::pair(mixed, Trend::linear)}) {
    const Observations<double>& data = given.first;
    const auto estimator = [&](const AnyKernel<double>& k, double noise, const Eigen::MatrixXd& points) {
      return make(k, LowRankOptions{.noise_variance = noise, .inducing_points = points, .trend = given.second});
    };
    const auto score = [&](const AnyKernel<double>& k, double noise, const Eigen::MatrixXd& points) {
      return -estimator(k, noise, points).fit(data).log_marginal_likelihood();
    };
    const auto own = estimator(kernel, 0.05, U);
    const auto objective = low_rank_objective<double>(
        pose(own.plan(), data), own.remainder(), [&](const Problem<double>& posed) { return own.inducing_for(posed); });
    check_objective(
        *objective, [&](const AnyKernel<double>& k, double noise) { return score(k, noise, U); }, kernel, 0.05);
    if (!data.has_own_noise()) check_free_scale(*objective, kernel, 0.05);

    Eigen::MatrixXd expected(U.rows(), U.cols());
    for (Index i = 0; i < U.size(); ++i) {
      const auto moved = [&](double step) {
        Eigen::MatrixXd points = U;
        points(i) += step;
        return score(kernel, 0.05, points);
      };
      expected(i) = difference(moved, 1e-4);
    }
    CHECK(relative_error(objective->evaluate({kernel.pointer(), 0.05, U}).points, expected) < 1e-6);
  }
}

TEST_CASE("low-rank gradients match differences of each estimator's own likelihood", "[selection]") {
  check_low_rank([](const auto& kernel, const LowRankOptions& options) { return Nystrom(kernel, options); });
  check_low_rank([](const auto& kernel, const LowRankOptions& options) { return Fitc(kernel, options); });
  check_low_rank([](const auto& kernel, const LowRankOptions& options) { return Vfe(kernel, options); });
}

}  // namespace mercer::test::objectives
