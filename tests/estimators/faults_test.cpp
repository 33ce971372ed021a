// Each kind of fault that kernel libraries are known for, against values from 50-digit arithmetic.
#include <mercer/mercer.hpp>
#include <thread>

#include "support/set_a.hpp"

namespace mercer::test::faults {

/// Each fault is checked with every solver that takes a closed-form kernel in function space.
struct EverySolver : SetA {
  Solver solver = GENERATE(Solver::dense, Solver::iterative);

  template <class K>
  [[nodiscard]] auto process(const K& kernel, double noise_variance = noise, const Trend& trend = {}) const {
    return GaussianProcess(kernel,
                           {.noise_variance = noise_variance, .trend = trend, .solver = solver, .tolerance = 1e-12});
  }

  template <class K>
  [[nodiscard]] auto interpolator(const K& kernel) const {
    return MinNormInterpolator(kernel, {.solver = solver, .tolerance = 1e-12});
  }

  /// The iterative solver's likelihood is stochastic, and says by how much.
  static void check_likelihood(const Model<double>& model, double expected) {
    const auto [value, error] = model.log_marginal_likelihood_estimate();
    CHECK(std::abs(value - expected) <= 1e-9 * std::abs(expected) + 4 * error);
  }
};

TEST_CASE_METHOD(EverySolver, "large offsets lose nothing", "[faults][F1]") {
  const double offset = 1700000000000;
  const auto model = process(SquaredExponential({.length_scale = 0.7})).fit(observe(x.array() + offset, y));
  check_posterior(model, 1.5 + offset, -0.85734459780490552, 0.29398881642708635);
  check_likelihood(model, -4.4505695491068751);
  const auto spline = interpolator(Cubic()).fit(observe(x.array() + offset, y));
  CHECK(relative_error(spline.predict(column({4 + offset}))(0), 3.35) < 1e-9);
}

TEST_CASE_METHOD(EverySolver, "tiny units meet no absolute threshold", "[faults][F2]") {
  const SquaredExponential kernel({.length_scale = 1e-12, .variance = 1e-16});
  const auto model = process(kernel, 1e-18).fit(observe(1e-12 * x, 1e-8 * y));
  check_posterior(model, 1.5e-12, 1e-8 * mean, 1e-16 * variance);
  check_likelihood(model, 49.488420118858277);
}

TEST_CASE_METHOD(EverySolver, "single precision works at an offset", "[faults][F3]") {
  const GaussianProcess estimator(SquaredExponential<float>(), {.noise_variance = noise, .solver = solver});
  const auto model = estimator.fit(observe(x.cast<float>().array() + 4096, y.cast<float>()));
  check_posterior(model, 4097.5, mean, variance, 1e-4);
}

TEST_CASE_METHOD(EverySolver, "determinants do not underflow", "[faults][F4]") {
  const auto data = observe(Eigen::VectorXd::LinSpaced(400, 0, 39900), Eigen::VectorXd::Zero(400));
  check_likelihood(process(SquaredExponential({.variance = 0.001}), 0.001).fit(data), 875.34620640256925);
}

TEST_CASE_METHOD(EverySolver, "a ridge shifts by n times gamma", "[faults][F5]") {
  const auto ridge = SobolevRidge(SquaredExponential(), {.gamma = 0.01, .solver = solver}).fit(observe(x, y));
  CHECK(relative_error(ridge.predict(query)(0), -0.94629715696148481) < 1e-9);
  CHECK(relative_error(ridge.report().gamma, 0.01) < 1e-15);
  check_likelihood(process(SquaredExponential({.length_scale = 2})).fit(observe(x, y)), -23.770948195660824);
}

TEST_CASE_METHOD(EverySolver, "an observed slope has the right sign", "[faults][F8]") {
  const auto data = observe(column({0}), column({0})) + observe(partial(0), column({0}), column({1}));
  const auto model = process(Matern({.nu = 2.5}), 0).fit(data);
  check_posterior(model, 0.5, 0.34621584301077976, 0.11356491551693065);
  check_posterior(model, -0.5, -0.34621584301077976, 0.11356491551693065);
}

TEST_CASE_METHOD(EverySolver, "an operator too rough for the kernel is refused", "[faults][F9]") {
  const auto slope = observe(partial(0), column({1}), column({1}));
  CHECK_ERROR(InvalidInput, "smooth", process(Matern({.nu = 0.5})).fit(observe(column({0}), column({0})) + slope));
  const auto model = process(Matern({.nu = 1})).fit(observe(x, y));
  CHECK_ERROR(InvalidInput, "smooth", model.variance(partial(0), query));
  CHECK_ERROR(InvalidInput, "smooth", model.update(slope));
}

TEST_CASE_METHOD(EverySolver, "repeats merge without noise and all count with it", "[faults][F11]") {
  const auto exact = process(SquaredExponential(), 0).fit(observe(x, y) + observe(column({1}), column({-1})));
  check_posterior(exact, 1.5, -1.0370537093412792, 0.066614388884292493);
  CHECK(exact.report().rank == 3);
  const auto noisy = process(SquaredExponential()).fit(observe(column({0, 1, 1, 2.5}), column({1, -1, -0.5, 0.5})));
  check_posterior(noisy, 1.5, -0.78764873936510108, 0.072580046972222775);
  check_likelihood(noisy, -10.277735689707467);
}

TEST_CASE_METHOD(EverySolver, "contradictory repeats are named", "[faults][F12]") {
  const auto data = observe(column({0, 1, 1, 2.5}), column({1, -1, -0.5, 0.5}));
  CHECK_ERROR(InvalidInput, "rows 1 and 2 are duplicates", interpolator(SquaredExponential()).fit(data));
  CHECK_ERROR(InvalidInput, "rows 1 and 2 are duplicates", interpolator(Cubic()).fit(data));
  CHECK_ERROR(InvalidInput, "rows 1 and 3 are duplicates",
              interpolator(Matern()).fit(observe(x, y)).update(observe(column({1}), column({0}))));
}

TEST_CASE_METHOD(EverySolver, "an interpolant that misses its data is a failure", "[faults][F13]") {
  const auto data = observe(Eigen::VectorXd::LinSpaced(8, 0, 7), column({1, -1, 1, -1, 1, -1, 1, -1}));
  CHECK_ERROR(NumericalError, "condition", interpolator(SquaredExponential({.length_scale = 100})).fit(data));
  CHECK_ERROR(NumericalError, "condition", process(SquaredExponential({.length_scale = 100}), 1e-30).fit(data));
}

TEST_CASE_METHOD(EverySolver, "variances are never negative", "[faults][F14]") {
  const auto model = process(SquaredExponential({.variance = 1e6}), 1e-10).fit(observe(x, y));
  const Eigen::VectorXd Q = column({1, 0, 0.3, 2.5});
  CHECK(model.variance(Q).minCoeff() >= 0);
  CHECK(model.variance(Q)(0) <= 1e-8);
  const Eigen::MatrixXd covariance = model.covariance(Q);
  CHECK(covariance == covariance.transpose());
  CHECK(covariance.diagonal() == model.variance(Q));
}

TEST_CASE_METHOD(EverySolver, "a singular covariance can be sampled", "[faults][F15]") {
  const Index count = 20000;
  const Eigen::ArrayXXd draws =
      process(SquaredExponential(), 0).fit(observe(x, y)).sample(column({1, 1.5, 1.5}), count, 1);
  CHECK((draws.row(0) + 1).abs().maxCoeff() < 1e-6);
  CHECK((draws.row(1) - draws.row(2)).abs().maxCoeff() < 1e-6);
  const double spread = (draws.row(1) + 1.0370537093412792).square().mean();
  CHECK(relative_error(spread, 0.066614388884292493) < 4 * std::sqrt(2.0 / count));
}

TEST_CASE_METHOD(EverySolver, "latent and noisy variances are apart", "[faults][F16]") {
  const auto model = process(SquaredExponential()).fit(observe(x, y));
  check_posterior(model, 1.5, mean, variance);
  check_posterior(model, 0, 0.97200177414595869, 0.0098388599020065978);
  CHECK(relative_error(model.predictive_variance(query)(0), 0.086839436567803117) < 1e-9);
  CHECK(relative_error(model.covariance(identity(), x, identity(), x)(0, 0), 0.0098388599020065978) < 1e-9);
}

TEST_CASE_METHOD(EverySolver, "results are in the caller's units", "[faults][F17]") {
  const auto data = observe(10 * x, 100 * y).with_noise(column({100, 400, 900}));
  const auto model =
      GaussianProcess(SquaredExponential({.length_scale = 10, .variance = 1e4}), {.solver = solver}).fit(data);
  check_posterior(model, 15, -95.564100015019257, 1088.4111772679452);
  check_likelihood(model, -19.4565321465484);
  CHECK(relative_error(model.predict(partial(0), 10 * query)(0), 7.1338294193836449) < 1e-9);
  CHECK(relative_error(model.variance(partial(0), 10 * query)(0), 22.973876655665933) < 1e-9);
  CHECK_ERROR(InvalidInput, "noise_variance", model.predictive_variance(query));
}

TEST_CASE_METHOD(EverySolver, "data without spread are valid", "[faults][F18]") {
  const auto single = process(SquaredExponential()).fit(observe(column({0}), column({3})));
  check_posterior(single, 1.5, 0.96431425948024672, 0.895644332116966);
  check_likelihood(single, -5.3793592431857122);
  const auto kriging = process(SquaredExponential(), noise, Trend::constant);
  const double expected = kriging.fit(observe(x, column({3, 3, 3}))).variance(query)(0);
  check_posterior(kriging.fit(observe(x, column({0.1, 0.1, 0.1}))), 1.5, 0.1, expected);
  CHECK(relative_error(kriging.fit(observe(column({2}), column({3}))).predict(query)(0), 3) < 1e-15);
}

TEST_CASE_METHOD(SetA, "an iteration that has not converged is an error", "[faults][F23]") {
  const Eigen::MatrixXd X = random_uniform(600, 5, 1);
  const GaussianProcess estimator(Matern({.nu = 0.5}),
                                  {.noise_variance = 1e-4, .solver = Solver::iterative, .max_iterations = 1});
  CHECK_ERROR(NumericalError, "converge", estimator.fit(observe(X, random_normal(600, 1, 2))));
}

TEST_CASE_METHOD(EverySolver, "zero and tiny values are solved", "[faults][F24]") {
  CHECK(process(SquaredExponential()).fit(observe(x, 0 * y)).weights().isZero(0));
  CHECK(relative_error(process(SquaredExponential()).fit(observe(x, 1e-170 * y)).weights(),
                       1e-170 * column({2.7998225854041312, -3.1130933831939168, 1.3739186424540984})) < 1e-9);
}

TEST_CASE_METHOD(EverySolver, "points on a line do not determine a plane", "[faults][F28]") {
  Eigen::MatrixXd X(4, 2);
  X << 0, 0.1, 0.1, 0.4, 0.2, 0.7, 0.7, 2.2;
  CHECK_ERROR(InvalidInput, "polynomial", interpolator(ThinPlate()).fit(observe(X, column({0, 1, 0, 2}))));
  X.col(1).setConstant(5);
  CHECK_ERROR(InvalidInput, "polynomial", interpolator(ThinPlate()).fit(observe(X, column({0, 1, 0, 2}))));
  CHECK_ERROR(InvalidInput, "polynomial", process(Matern(), noise, Trend::linear).fit(observe(query, query)));
}

TEST_CASE_METHOD(EverySolver, "splines are right at their ends and nodes", "[faults][F29]") {
  const auto cubic = interpolator(Cubic()).fit(observe(column({2.5, 0, 1}), column({0.5, 1, -1})));
  CHECK(relative_error(cubic.predict(column({1.5, 4, -1})), column({-1, 3.35, 3.6})) < 1e-9);
  Eigen::MatrixXd X(4, 2);
  X << 0, 0, 1, 0, 0, 1, 1, 1;
  const auto plate = interpolator(ThinPlate()).fit(observe(X, column({0, 0, 0, 1})));
  CHECK(relative_error(plate.predict(Eigen::RowVector2d(0.25, 0.25))(0), 0.082969438501674809) < 1e-9);
  CHECK(relative_error(plate.predict(partial(0), X.row(3))(0), 0.75) < 1e-9);
}

TEST_CASE_METHOD(EverySolver, "NaN and invalid parameters are refused", "[faults][F32]") {
  const auto estimator = process(SquaredExponential());
  CHECK_ERROR(InvalidInput, "y(1) is NaN", observe(x, column({1, std::nan(""), 0.5})));
  CHECK_ERROR(InvalidInput, "finite", estimator.fit(observe(x, y)).predict(column({infinite})));
  CHECK_ERROR(InvalidInput, "length", SquaredExponential({.length_scale = 0}));
  CHECK_ERROR(InvalidInput, "noise", process(SquaredExponential(), -0.01));
  CHECK_ERROR(InvalidInput, "noise_variance is not set", GaussianProcess(Matern()).fit(observe(x, y)));
  CHECK_ERROR(InvalidInput, "gamma", SobolevRidge(Matern(), {.gamma = std::nan("")}));
  CHECK_ERROR(InvalidInput, "tolerance", SobolevRidge(Matern(), {.tolerance = 1e-30}));
  const auto borrowed = observe(x, y);
  x(2) = infinite;
  CHECK_ERROR(InvalidInput, "finite", estimator.fit(borrowed));
}

TEST_CASE_METHOD(EverySolver, "shapes are checked, and no queries give no results", "[faults][F33]") {
  const auto estimator = process(SquaredExponential());
  const auto model = estimator.fit(observe(x, y));
  const Eigen::VectorXd none;
  CHECK_ERROR(InvalidInput, "size", observe(x, y.head(2)));
  CHECK_ERROR(InvalidInput, "size", observe(x, y.transpose()));
  CHECK_ERROR(InvalidInput, "size", model.refit(query));
  CHECK_ERROR(InvalidInput, "dimension", model.predict(Eigen::RowVector2d(1, 2)));
  CHECK_ERROR(InvalidInput, "empty", estimator.fit(observe(none, none)));
  CHECK_ERROR(InvalidInput, "empty", Model<double>().predict(query));
  CHECK(model.predict(none).size() + model.variance(none).size() + model.covariance(none).size() == 0);
  CHECK(model.sample(none, 3, 1).cols() == 3);
}

TEST_CASE_METHOD(EverySolver, "a model owns its data and kernel", "[faults][F34]") {
  Model<double> model;
  {
    Eigen::VectorXd points = x;
    SquaredExponential kernel;
    model = process(kernel).fit(observe(points, y));
    kernel = SquaredExponential({.length_scale = 2});
    CHECK(relative_error(process(kernel).fit(observe(points, y)).predict(query)(0), -0.85573397900212704) < 1e-9);
    points.array() += 1;
  }
  check_posterior(model, 1.5, mean, variance);
}

TEST_CASE_METHOD(EverySolver, "answers do not depend on threads, batch or chance", "[faults][F35][threads]") {
  const auto model = process(SquaredExponential()).fit(observe(x, y));
  const Eigen::VectorXd Q = column({1.5, 1e15});
  std::vector<Eigen::VectorXd> results(8, Eigen::VectorXd(5));
  std::vector<std::thread> team;
  team.reserve(results.size());
  for (Eigen::VectorXd& result : results) {
    team.emplace_back([&] { result << model.predict(Q), model.variance(Q), model.log_marginal_likelihood(); });
  }
  for (std::thread& thread : team) thread.join();
  for (const Eigen::VectorXd& result : results) CHECK(result == results[0]);
  CHECK(relative_error(results[0].head(4), column({mean, 0, variance, 1})) < 1e-9);
  CHECK(model.sample(Q, 2, 7) == model.sample(Q, 2, 7));
  CHECK(model.sample(Q, 2, 7) != model.sample(Q, 2, 8));
}

TEST_CASE_METHOD(SetA, "a million queries work in blocks, and too large a problem is refused", "[faults][F36]") {
  const auto model = GaussianProcess(SquaredExponential(), {.noise_variance = noise}).fit(observe(x, y));
  const Eigen::VectorXd ones = Eigen::VectorXd::Ones(1000000);
  CHECK(relative_error(model.predict(1.5 * ones), mean * ones) < 1e-9);
  CHECK(relative_error(model.variance(1.5 * ones), variance * ones) < 1e-9);
  CHECK_ERROR(ResourceError, "large", model.covariance(ones));
  const auto data = observe(random_uniform(1000, 5, 1), ones.head(1000));
  CHECK_ERROR(ResourceError, "Solver::iterative",
              SobolevRidge(Matern(), {.gamma = 1, .solver = Solver::dense, .memory_limit = 4000000}).fit(data));
  CHECK(SobolevRidge(Matern(), {.gamma = 1, .memory_limit = 4000000}).fit(data).report().solver == Solver::iterative);
  CHECK_ERROR(ResourceError, "large", SobolevRidge(Matern(), {.gamma = 1, .memory_limit = 1000}).fit(data));
}

TEST_CASE_METHOD(EverySolver, "a fit can be cancelled", "[faults]") {
  const auto halfway = [](const Progress& progress) { return progress.fraction < 0.5; };
  const Eigen::MatrixXd X = random_uniform(500, 5, 1);
  CHECK_ERROR(Cancelled, "cancelled",
              SobolevRidge(Matern(), {.gamma = 1e-6, .solver = solver, .progress = halfway}).fit(observe(X, X.col(0))));
}

}  // namespace mercer::test::faults
