// The faults of the exact estimators, against values from 50-digit arithmetic. rules_test.cpp has those of all.
#include <mercer/mercer.hpp>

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

TEST_CASE_METHOD(EverySolver, "a spline's tail loses nothing at a large offset", "[faults][F1]") {
  const double offset = 1700000000000;
  const auto spline = interpolator(Cubic()).fit(observe(x.array() + offset, y));
  CHECK(relative_error(spline.predict(column({4 + offset}))(0), 3.35) < 1e-9);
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

TEST_CASE_METHOD(EverySolver, "merged repeats count once in the rank", "[faults][F11]") {
  CHECK(process(SquaredExponential(), 0).fit(observe(x, y) + observe(column({1}), column({-1}))).report().rank == 3);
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
  const auto own_noise = GaussianProcess(Matern()).fit(observe(x, y).with_noise(noise));
  CHECK_ERROR(InvalidInput, "noise_variance", own_noise.predictive_variance(query));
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

}  // namespace mercer::test::faults
