// CompactGaussianProcess against the dense fit, which it must equal.
#include <mercer/sparse.hpp>

#include "support/data.hpp"
#include "support/test.hpp"

namespace mercer::test::compact {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd wave(const MatrixXd& X) { return (4 * X.array()).sin().rowwise().sum(); }

TEST_CASE("the sparse Cholesky fit is the dense one", "[sparse]") {
  const Index d = GENERATE(1, 2, 3);
  const Trend trend = GENERATE(Trend(Trend::none), Trend(Trend::linear));
  const Index n = GENERATE(20, 1800);
  const Wendland kernel({.smoothness = 2, .length_scale = 0.02 * d * d, .variance = 2});
  const MatrixXd X = random_uniform(n, d, 1);
  const MatrixXd E = random_uniform(5, d, 2);
  const auto data =
      observe(X, wave(X)) + observe(E, wave(E)).exact() + observe(E.topRows(2), wave(E.topRows(2))).exact() +
      observe(partial(0), X.topRows(9), wave(X.bottomRows(9))).with_noise(1 + random_uniform(9, 1, 3).array());
  const Model<double> model = CompactGaussianProcess(kernel, {.noise_variance = 0.01, .trend = trend}).fit(data);
  const Model<double> dense =
      GaussianProcess(kernel, {.noise_variance = 0.01, .trend = trend, .solver = Solver::dense}).fit(data);
  const MatrixXd Q = 1.5 * random_uniform(300, d, 4);
  CHECK(model.report().solver == Solver::sparse);
  CHECK(relative_error(model.predict(Q), dense.predict(Q)) < 1e-8);
  CHECK(relative_error(model.variance(Q), dense.variance(Q)) < 1e-8);
  CHECK(relative_error(model.variance(partial(0), Q), dense.variance(partial(0), Q)) < 1e-8);
  CHECK(relative_error(model.covariance(Q.topRows(9)), dense.covariance(Q.topRows(9))) < 1e-8);
  CHECK(relative_error(model.log_marginal_likelihood(), dense.log_marginal_likelihood()) < 1e-8);
  CHECK(relative_error(model.leave_one_out().mean, dense.leave_one_out().mean) < 1e-8);
  CHECK(relative_error(model.trend_coefficients(), dense.trend_coefficients()) < 1e-8);
  const auto more = observe(Q.topRows(2), column({1, 2}));
  CHECK(relative_error(model.update(more).predict(Q), dense.update(more).predict(Q)) < 1e-8);
}

TEST_CASE("the sparse Cholesky fit works in float, and far from the origin", "[sparse][F1][F3]") {
  const MatrixXd X = (1024 * random_uniform(500, 2, 1)).array().round() / 1024;
  const MatrixXd Q = (1024 * random_uniform(20, 2, 2)).array().round() / 1024;
  const Model<double> dense =
      GaussianProcess(Spherical({.length_scale = {0.1, 0.2}}), {.noise_variance = 0.01}).fit(observe(X, wave(X)));
  const Model<float> model =
      CompactGaussianProcess(Spherical<float>({.length_scale = {0.1, 0.2}}), {.noise_variance = 0.01})
          .fit(observe((X.array() + 4096).cast<float>(), wave(X).cast<float>()));
  CHECK(relative_error(model.predict((Q.array() + 4096).cast<float>()), dense.predict(Q)) < 1e-4);
  CHECK(relative_error(model.variance((Q.array() + 4096).cast<float>()), dense.variance(Q)) < 1e-4);
}

TEST_CASE("the sparse Cholesky fit pivots if it must, and refuses what it cannot do", "[sparse][F12]") {
  const Wendland kernel({.smoothness = 2, .length_scale = 2});
  const VectorXd x = column({0, 1, 1 + 1e-13, 2.5});
  const CompactGaussianProcess exact(kernel, {.noise_variance = 0});
  CHECK(relative_error(exact.fit(observe(x, wave(x))).predict(x), wave(x)) < 1e-6);
  CHECK_ERROR(InvalidInput, "duplicate", exact.fit(observe(column({0, 1, 1}), column({1, 2, 3}))));
  CHECK_ERROR(InvalidInput, "compact support",
              CompactGaussianProcess(Matern(), {.noise_variance = 1}).fit(observe(x, x)));
  CHECK_ERROR(ResourceError, "memory",
              CompactGaussianProcess(kernel, {.noise_variance = 1, .memory_limit = 10}).fit(observe(x, x)));
}

TEST_CASE("the sparse Cholesky fit reproduces gstat's kriging of the Meuse data", "[sparse][data]") {
  const auto meuse = load_or_skip("meuse");
  const auto grid = load_or_skip("meuse_grid_kriged");
  if (!meuse || !grid) return;
  const Model<double> model = CompactGaussianProcess(Spherical({.length_scale = 897.0209, .variance = 0.59060780}),
                                                     {.noise_variance = 0.05066243, .trend = Trend::constant})
                                  .fit(observe(meuse->columns({"x", "y"}), meuse->column("zinc").array().log()));
  CHECK(relative_error(model.predict(grid->columns({"x", "y"})), grid->column("pred")) < 1e-6);
  CHECK(relative_error(model.predictive_variance(grid->columns({"x", "y"})), grid->column("var")) < 1e-6);
}

}  // namespace mercer::test::compact
