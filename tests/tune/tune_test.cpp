#include <mercer/tune.hpp>
#include <numbers>

#include "selection/gradient_check.hpp"
#include "support/test.hpp"

namespace mercer::test::tuning {

/// No parameter that was free to move can be changed by 2% to the benefit of the fitted model's own likelihood.
template <class E>
void check_maximum(const Tuned<E>& tuned, const Observations<double>& data) {
  CAPTURE(tuned.report);
  CHECK(tuned.report.converged);
  const double best = tuned.estimator.fit(data).log_marginal_likelihood();
  CHECK(std::abs(tuned.report.log_likelihood - best) < 1e-6 * static_cast<double>(data.size()));
  const detail::ParameterList list = detail::erased(tuned.estimator).list(0);
  for (Index p = 0; p < std::ssize(tuned.report.parameters); ++p) {
    if (tuned.report.parameters[p].fixed || tuned.report.parameters[p].at_bound) continue;
    for (const double factor : {0.98, 1.02}) {
      Eigen::VectorXd values = list.values();
      values(p) *= factor;
      const E other = detail::with_parameters<E>(tuned.estimator, {list.with_values(values), values(list.noise())});
      CHECK(other.fit(data).log_marginal_likelihood() < best + 1e-3);
    }
  }
}

TEMPLATE_TEST_CASE("the units of the data change only the units of the tuned parameters", "[tune][F31]", float,
                   double) {
  using Scalar = TestType;
  const Vector<Scalar> x = column<Scalar>({0, 1, 2, 3, 4, 5, 6, 7});
  const Vector<Scalar> y = column<Scalar>({0.1, 0.7, 1.1, 0.8, 0.4, -0.5, -0.7, -1.1});
  for (const auto& [length, size] : {std::pair{1.0, 1.0}, {1e4, 1e3}, {1e-9, 1e-7}}) {
    const auto data = observe(Scalar(length) * x, Scalar(size) * y);
    const auto tuned = tune(GaussianProcess(SquaredExponential<Scalar>()), data);
    CAPTURE(tuned.report);
    CHECK(tuned.report.converged);
    CHECK(tuned.report.at_bounds.empty());
    const auto found = tuned.estimator.kernel().options();
    CHECK(relative_error(found.length_scale[0], 2.3731851054981211 * length) < 1e-3);
    CHECK(relative_error(found.variance, 0.77383627594244149 * size * size) < 1e-3);
    CHECK(relative_error(*tuned.estimator.options().noise_variance, 0.01858586831732895 * size * size) < 1e-3);
    CHECK(std::abs(tuned.estimator.fit(data).log_marginal_likelihood() + 3.547197340648536 + 8 * std::log(size)) <
          1e-3);
  }
}

TEST_CASE("a far point, or a fill value under a huge noise, does not hide the optimum", "[tune][F31]") {
  const Eigen::MatrixXd X = random_uniform(300, 2, 2);
  const Eigen::VectorXd y = (15 * X.array()).sin().rowwise().prod() + 0.1 * random_normal(300, 1, 3).array();
  const auto length = [](const Observations<double>& data) {
    return tune(GaussianProcess(SquaredExponential()), data).estimator.kernel().options().length_scale[0];
  };
  const Observations<double> extra =
      GENERATE(true, false) ? observe(Eigen::MatrixXd::Constant(1, 2, -9999), column({0.5}))
                            : observe(Eigen::MatrixXd::Constant(1, 2, 0.5), column({1e20})).with_noise(1e60);
  CHECK(relative_error(length(observe(X, y) + extra), length(observe(X, y))) < 0.01);  // it is one row in 300
}

TEST_CASE("a period is found across a wide gap, and beside a far point", "[tune]") {
  Eigen::VectorXd x = 10 * random_uniform(120, 1, 1);
  const auto [moved, distance] = GENERATE(std::pair(60, 300.0), std::pair(1, 1e3));
  x.head(moved).array() += distance;
  const Eigen::VectorXd y = (2 * std::numbers::pi / 0.77 * x.array()).sin() + 0.1 * random_normal(120, 1, 2).array();
  const auto tuned = tune(GaussianProcess(Periodic(), {.trend = Trend::constant}), observe(x, y));
  CHECK(relative_error(tuned.report.parameters["period"].value, 0.77) < 0.01);
}

TEST_CASE("each axis may have its own units and offset, through subsamples too", "[tune][F31]") {
  const Observations<double> data = noisy_values(420, 2);
  const Eigen::MatrixXd X = (data.rows().points() * Eigen::Vector2d(1e-5, 1e6).asDiagonal()).array() + 10;
  const GaussianProcess process(Matern({.length_scale = {1, 1}}), {.trend = Trend::constant});
  const auto plain = tune(process, data);
  const auto scaled = tune(process, observe(X, 1e4 * data.values().array() + 1e7));
  CHECK(plain.report.subsample_evaluations > 0);
  check_maximum(plain, data);
  const std::vector<double> units = {1, 1e-5, 1e6, 1e8, 1e8};
  for (std::size_t p = 0; p < units.size(); ++p) {
    CHECK(relative_error(scaled.report.parameters[p].value, units[p] * plain.report.parameters[p].value) < 1e-3);
  }
}

TEST_CASE("data without spread give finite parameters and a model", "[tune][F18]") {
  const GaussianProcess process(SquaredExponential<double>(), {.trend = Trend::constant});
  const auto constant = observe(column({0, 1, 2.5}), column({0.1, 0.1, 0.1}));
  const auto tuned = tune(process, constant);
  CHECK(tuned.report.outcome == Outcome::no_information);
  CHECK(relative_error(tuned.estimator.fit(constant).predict(column({1.5}))(0), 0.1) < 1e-12);

  Eigen::MatrixXd flat = Eigen::MatrixXd::Constant(3, 2, 7);
  flat.col(0) = column({0, 1, 2.5});
  for (const auto& data : {constant, observe(column({0}), column({3})), observe(column({1, 1, 1}), column({1, 2, 4})),
                           observe(column({0, 1}), column({0, 0})), observe(flat, column({1, -1, 0.5}))}) {
    for (const Trend& trend : {Trend::none, Trend::constant}) {
      const Matern kernel({.length_scale = Eigen::VectorXd::Ones(data.dimension())});
      const auto found = tune(GaussianProcess(kernel, {.trend = trend}), data);
      for (const Parameter& parameter : found.report.parameters)
        CHECK((parameter.value > 0 && parameter.value < infinite));
      CHECK(std::isfinite(found.report.log_likelihood));
      CHECK(found.estimator.fit(data).predict(data.rows().points()).allFinite());
    }
  }
}

TEST_CASE("tuning reaches a maximum for sums, products, operators, trends and splines", "[tune]") {
  const Observations<double> values = noisy_values(50, 2);
  const Matern matern({.length_scale = {1, 1}});
  const auto check = [](const auto& kernel, const Observations<double>& data, const Trend& trend = {}) {
    check_maximum(tune(GaussianProcess(AnyKernel<double>(kernel), {.trend = trend}), data), data);
  };
  check(matern, values, Trend::linear);
  check(matern, values.with_noise(0.01));
  check(matern, values + noisy_values(10, 2, 2).with_noise(0.02), Trend::known(0.5));
  check(SpectralKernel(NeumannBox({0, 0}, {1, 1}), SobolevDecay{}, {.modes = 6}), values);
  check(on_columns(Matern(), {0}) + on_columns(SquaredExponential(), {1}), values);
  check(3.0 * matern * RationalQuadratic() + Polynomial({.degree = 1}), values);
  check(ThinPlate(), values);
  check(Cubic() + Matern({.nu = 0.5}), values);
  const Eigen::MatrixXd X = random_uniform(30, 2, 5);
  const Eigen::VectorXd curvature =
      -16 * (4 * X.array()).sin().rowwise().sum().matrix() + 0.1 * random_normal(30, 1, 5);
  check(SquaredExponential(), values + observe(laplacian(), X, curvature));
}

TEST_CASE("a ridge tunes gamma in place of the variance, and agrees with the Gaussian process", "[tune]") {
  const Observations<double> data = noisy_values(60, 2);
  const double beta = GENERATE(1.0, 0.8);
  const auto ridge = tune(SobolevRidge(Matern({.variance = 3}), {.beta = beta}), data);
  const auto process = tune(GaussianProcess(Matern().power(beta)), data);
  CHECK(ridge.estimator.kernel().options().variance == 3);
  CHECK(std::abs(ridge.report.log_likelihood - process.report.log_likelihood) < 1e-3);
  const Eigen::MatrixXd Q = random_uniform(9, 2, 9);
  CHECK(relative_error(ridge.estimator.fit(data).predict(Q), process.estimator.fit(data).predict(Q)) < 1e-3);
  CHECK(relative_error(ridge.estimator.fit(data).variance(Q), process.estimator.fit(data).variance(Q)) < 1e-2);

  // The fit's own search for gamma knows nothing of gradients.
  const auto gcv = tune(ridge.estimator, data, {.criterion = Criterion::gcv, .fixed = {"length_scale"}});
  const double gamma = SobolevRidge(ridge.estimator.kernel(), {.beta = beta}).fit(data).report().gamma;
  CHECK(relative_error(*gcv.estimator.options().gamma, gamma) < 0.03);
}

TEST_CASE("an interpolant is tuned up to where its matrix is singular, and still fits", "[tune]") {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(25, 0, 1000);
  const Eigen::VectorXd q = Eigen::VectorXd::LinSpaced(77, 0, 1000);
  const auto data = observe(x, (x / 200).array().sin());
  const auto tuned = tune(MinNormInterpolator(SquaredExponential()), data);
  CHECK(tuned.report.rejected > 0);
  CHECK(tuned.report.outcome == Outcome::precision_limit);
  CHECK(relative_error(tuned.estimator.fit(data).predict(q), (q / 200).array().sin()) < 1e-4);
}

TEST_CASE("leave-one-out tuning does better by its own measure than the likelihood", "[tune]") {
  const Observations<double> data = noisy_values(60, 2);
  const auto density = [&](const auto& tuned) {
    const auto left_out = tuned.estimator.fit(data).leave_one_out();
    const Eigen::ArrayXd variance = left_out.variance;
    const Eigen::ArrayXd miss = data.values() - left_out.mean;
    return -(miss.square() / variance + (2 * std::numbers::pi * variance).log()).sum() / 2;
  };
  const auto tuned = tune(GaussianProcess(Matern()), data, {.criterion = Criterion::leave_one_out});
  CHECK(relative_error(tuned.report.log_likelihood, density(tuned)) < 1e-6);
  CHECK(density(tuned) > density(tune(GaussianProcess(Matern()), data)));
}

TEST_CASE("the smoothness moves only on request", "[tune]") {
  const Eigen::VectorXd x = random_uniform(150, 1, 1);
  const Eigen::MatrixXd L = Matern({.nu = 0.7, .length_scale = 0.3})(x, x).llt().matrixL();
  const auto data = observe(x, L * random_normal(150, 1, 1));
  CHECK(tune(GaussianProcess(Matern()), data).estimator.kernel().options().nu == 2.5);
  const auto tuned = tune(GaussianProcess(Matern()), data, {.smoothness = true});
  check_maximum(tuned, data);
  CHECK(std::abs(tuned.report.parameters["nu"].value - 0.7) < 0.2);
}

TEST_CASE("a period is found without a hint", "[tune]") {
  const Eigen::ArrayXd t = 5000 * random_uniform(120, 1, 1).array();
  const Eigen::ArrayXd y =
      (2 * std::numbers::pi * t / 365).sin().exp() + t / 1000 + 0.1 * random_normal(120, 1, 1).array();
  const auto tuned = tune(GaussianProcess(Periodic() + SquaredExponential()), observe(t, y));
  CHECK(std::abs(tuned.report.parameters["Periodic.period"].value - 365) < 1);
}

TEST_CASE("parameters are named, fixed and bounded", "[tune]") {
  const GaussianProcess process(Matern({.length_scale = {1, 2}}) + Matern({.nu = 0.5, .variance = 0.01}));
  std::string names;
  for (const Parameter& parameter : parameters(process)) names += parameter.name + ' ';
  CHECK(names ==
        "Matern#1.nu Matern#1.length_scale[0] Matern#1.length_scale[1] Matern#1.variance Matern#2.nu "
        "Matern#2.length_scale Matern#2.variance noise_variance ");

  const Observations<double> data = noisy_values(50, 2);
  const auto tuned =
      tune(process, data, {.fixed = {"Matern#2", "length_scale[1]"}, .bounds = {{"noise_variance", 0.5}}});
  check_maximum(tuned, data);
  const Parameters& found = tuned.report.parameters;
  CHECK(found["Matern#1.length_scale[1]"].value == 2);
  CHECK(found["Matern#2.variance"].value == 0.01);
  CHECK(!found["Matern#1.length_scale[0]"].fixed);
  CHECK(found["noise_variance"].value == 0.5);
  CHECK(std::count(tuned.report.at_bounds.begin(), tuned.report.at_bounds.end(), "noise_variance") == 1);
}

TEST_CASE("a warm start at the optimum stays there, and a limit is reported", "[tune]") {
  const Observations<double> data = noisy_values(50, 2);
  const auto cold = tune(GaussianProcess(Matern()), data);
  const auto warm = tune(cold.estimator, data, {.warm_start = true});
  CHECK(warm.report.evaluations <= 5);
  CHECK(warm.report.log_likelihood >= cold.report.log_likelihood - 1e-9);
  const auto cut = tune(GaussianProcess(Matern()), data, {.warm_start = true, .max_evaluations = 1});
  CHECK(!cut.report.converged);
  CHECK(cut.report.outcome == Outcome::evaluation_limit);
}

TEST_CASE("tuning by stochastic traces comes within their error of the exact optimum", "[tune]") {
  const Observations<double> data = noisy_values(450, 2);
  const auto exact = tune(GaussianProcess(Matern({.nu = 1.5})), data);
  const auto tuned = tune(GaussianProcess(Matern({.nu = 1.5}), {.solver = Solver::iterative}), data);
  CHECK(tuned.report.converged);
  CHECK(tuned.report.standard_error > 0);
  const GaussianProcess dense(tuned.estimator.kernel(), {.noise_variance = tuned.estimator.options().noise_variance});
  CHECK(dense.fit(data).log_marginal_likelihood() > exact.report.log_likelihood - 0.5);
}

TEST_CASE("tuning reports progress, can be cancelled, and explains bad input", "[tune]") {
  const Observations<double> data = noisy_values(20, 2);
  const GaussianProcess process{Matern()};
  int calls = 0;
  const auto cancel = [&](const Progress& progress) {
    CHECK((progress.fraction >= 0 && progress.fraction <= 1));
    return ++calls < 12;
  };
  CHECK_ERROR(Cancelled, "tuning", tune(process, data, {.progress = cancel}));
  CHECK(calls == 12);
  CHECK_ERROR(InvalidInput, "length_scale", tune(process, data, {.fixed = {"lengthscale"}}));
  CHECK_ERROR(InvalidInput, "Give it a value", tune(process, data, {.fixed = {"noise_variance"}}));
  CHECK_ERROR(InvalidInput, "bounds of variance", tune(process, data, {.bounds = {{"variance", 2, 1}}}));
  CHECK_ERROR(InvalidInput, "tolerance", tune(process, data, {.tolerance = 0}));
  CHECK_ERROR(InvalidInput, "has none", tune(process, data, {.inducing_points = true}));
  CHECK_ERROR(InvalidInput, "empty", tune(process, Observations<double>()));
  CHECK_ERROR(InvalidInput, "GCV", tune(process, data.exact(), {.criterion = Criterion::gcv}));
  CHECK_ERROR(InvalidInput, "smooth", tune(GaussianProcess(Matern({.nu = 0.5})), noisy_values(9, 2, 1, partial(0))));
  CHECK_ERROR(InvalidInput, "duplicate",
              tune(MinNormInterpolator(Matern()), observe(column({0, 1, 1}), column({0, 1, 2}))));
}

}  // namespace mercer::test::tuning
