#include <mercer/mercer.hpp>

#include "support/set_a.hpp"

namespace mercer::test::stationary {

using Eigen::MatrixXd;
using Eigen::VectorXd;

TEST_CASE_METHOD(SetA, "the spectral solver never returns a periodic image", "[stationary][F27]") {
  const auto model =
      GaussianProcess(SquaredExponential(), {.noise_variance = noise, .solver = Solver::spectral}).fit(observe(x, y));
  CHECK(model.report().solver == Solver::spectral);
  check_posterior(model, 1.5, mean, variance, 1e-7);
  CHECK(relative_error(model.log_marginal_likelihood(), likelihood) < 1e-7);
  CHECK((model.predict(column({6, 40, 1e15})) - column({0.0029938760493840349, 0, 0})).norm() < 1e-8);
  CHECK(model.variance(column({40, 1e15})) == column({1, 1}));
  CHECK_ERROR(InvalidInput, "outside", model.update(observe(column({30}), column({1}))));
  const GaussianProcess rough(Matern({.nu = 0.5}), {.noise_variance = noise, .solver = Solver::spectral});
  CHECK_ERROR(ResourceError, "tolerance", rough.fit(observe(random_uniform(3, 2, 1), y)));
  CHECK_ERROR(InvalidInput, "three dimensions", rough.fit(observe(random_uniform(3, 4, 1), y)));
}

TEST_CASE("a term with a huge variance does not coarsen the grid for the others", "[stationary][F27]") {
  const auto kernel = SquaredExponential({.length_scale = 0.1}) + 1e6 * SquaredExponential({.length_scale = 3});
  const VectorXd x = random_uniform(600, 1, 1);
  const auto data = observe(x, (9 * x.array()).sin() + 0.1 * random_normal(600, 1, 2).array());
  const VectorXd Q = VectorXd::LinSpaced(17, -0.3, 1.3);
  const auto variance = [&](Solver solver) {
    return GaussianProcess(kernel, {.noise_variance = 0.01, .solver = solver}).fit(data).variance(Q);
  };
  // The least is 2e-4, and both solvers round the prior's 1e6 some hundred times.
  CHECK(relative_error(variance(Solver::spectral).cwiseQuotient(variance(Solver::dense)), VectorXd::Ones(17)) < 5e-4);
}

TEST_CASE("the spectral solver agrees with the dense one for stationary kernels", "[stationary]") {
  const Index d = GENERATE(1, 2, 3);
  CAPTURE(d);
  const AnyKernel<double> kernel = std::array<AnyKernel<double>, 3>{
      Matern({.nu = 3.5, .length_scale = 0.2}) + 0.5 * SquaredExponential(),
      SquaredExponential({.length_scale = {0.2, 0.5}}), SquaredExponential({.length_scale = 0.7})}[d - 1];
  const MatrixXd X = 100 + random_uniform(400, d, 1).array();
  const VectorXd y = (5 * X.col(0)).array().sin() + 0.1 * random_normal(400, 1, 2).array();
  const auto data =
      observe(X, y) + observe(partial(0), X.topRows(30), 5 * (5 * X.col(0).head(30)).array().cos()).with_noise(0.1);
  const auto fit = [&](Solver solver) {
    return GaussianProcess(kernel, {.noise_variance = 0.01, .trend = Trend::constant, .solver = solver}).fit(data);
  };
  const auto model = fit(Solver::spectral);
  const auto expected = fit(Solver::dense);
  MatrixXd Q = 100 + random_uniform(6, d, 3).array();
  Q.col(0) += column({0, 0, 0.6, -2, 9, -60});
  const double tolerance = 1e-6;  // the solver's, times the slack that a residual has
  CHECK(relative_error(model.predict(Q), expected.predict(Q)) < tolerance);
  CHECK(relative_error(model.predict(partial(0), Q), expected.predict(partial(0), Q)) < tolerance);
  CHECK(relative_error(model.covariance(Q), expected.covariance(Q)) < tolerance);
  CHECK(relative_error(model.variance(Q.topRows(2)), expected.variance(Q.topRows(2))) < 100 * tolerance);
}

TEST_CASE("automatic takes the spectral solver when it is cheapest, and loses no call", "[stationary]") {
  const VectorXd x = random_uniform(2500, 1, 1);
  const VectorXd y = (9 * x).array().sin() + 0.1 * random_normal(2500, 1, 2).array();
  const auto fit = [&](Solver solver) {
    return GaussianProcess(SquaredExponential({.length_scale = 0.1}), {.noise_variance = 0.01, .solver = solver})
        .fit(observe(x, y));
  };
  const auto model = fit(Solver::automatic);
  const auto expected = fit(Solver::dense);
  const auto more = observe(column({3}), column({1}));
  const VectorXd Q = column({0.3, 1.1, 3.05});
  CHECK(model.report().solver == Solver::spectral);
  CHECK(relative_error(model.weights(), expected.weights()) < 1e-7);
  CHECK(relative_error(model.log_marginal_likelihood(), expected.log_marginal_likelihood()) < 1e-7);
  CHECK(relative_error(model.leave_one_out().mean, expected.leave_one_out().mean) < 1e-7);
  CHECK(relative_error(model.refit(x).predict(Q), expected.refit(x).predict(Q)) < 1e-7);
  CHECK(relative_error(model.update(more).predict(Q), expected.update(more).predict(Q)) < 1e-7);
}

TEST_CASE("derivatives that the grid does not resolve are completed or refused", "[stationary][F27]") {
  const VectorXd x = random_uniform(2100, 1, 1);
  const VectorXd y = (9 * x).array().sin() + 0.1 * random_normal(2100, 1, 2).array();
  const VectorXd Q = column({-50, 0.1, 0.37, 0.5, 0.93, 1.2});
  const auto fit = [&](Solver solver) {
    return GaussianProcess(Matern({.nu = 2.5, .length_scale = 0.4}), {.noise_variance = 0.01, .solver = solver})
        .fit(observe(x, y));
  };
  const auto model = fit(Solver::automatic);
  const auto expected = fit(Solver::dense);
  REQUIRE(model.report().solver == Solver::spectral);
  for (const Operator& op : {partial(0), coefficient(Q) * laplacian(), partial(0, 0, 0), partial(0, 0, 0, 0)}) {
    CHECK(relative_error(model.predict(op, Q), expected.predict(op, Q)) < 1e-5);
  }
  const auto without_rows = fit(Solver::spectral);
  CHECK(relative_error(without_rows.predict(laplacian(), Q), expected.predict(laplacian(), Q)) < 1e-3);
  CHECK_ERROR(NumericalError, "Lower tolerance", without_rows.predict(partial(0, 0, 0, 0), Q));
}

}  // namespace mercer::test::stationary
