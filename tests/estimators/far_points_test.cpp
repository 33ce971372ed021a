// One row or query whose prior variance dwarfs the others' must not set the rounding for them all.
#include <mercer/mercer.hpp>

#include "support/test.hpp"

namespace mercer::test::far_points {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd noisy_wave(const MatrixXd& X) {
  return (6 * X.array()).sin().rowwise().prod() + 0.1 * random_normal(X.rows(), 1, 3).array();
}

AnyKernel<double> growing() { return Matern({.nu = 1.5, .length_scale = 0.3}) + Polynomial({.degree = 2}); }

/// The mean square of the draws at the first queries, over their mean variance.
double spread_ratio(const Model<double>& model, const VectorXd& Q, Index first, Index count) {
  const MatrixXd draws = model.sample(Q, count, 1).topRows(first).colwise() - model.predict(Q.head(first));
  return draws.squaredNorm() / static_cast<double>(count) / model.variance(Q.head(first)).sum();
}

TEST_CASE("a far query leaves the draws at the others their spread", "[far][F15][F35]") {
  const VectorXd x = VectorXd::LinSpaced(40, 0, 1);
  const Model model = GaussianProcess(Cubic(), {.noise_variance = 0}).fit(observe(x, noisy_wave(x)));
  VectorXd Q = random_uniform(GENERATE(3, 100), 1, 1);
  Q(0) = 0.5;
  Q.tail(1) << 1000;
  CHECK(std::abs(spread_ratio(model, Q, 1, 4000) - 1) < 4 * std::sqrt(2.0 / 4000));
}

TEST_CASE("so do many, among too many queries for a covariance", "[far][F15][F35]") {
  const VectorXd x = VectorXd::LinSpaced(60, 0, 1);
  const GaussianProcess estimator(Matern({.length_scale = 0.3}), {.noise_variance = 1e-8, .solver = Solver::iterative});
  VectorXd Q = random_uniform(600, 1, 1);
  Q.tail(480) = 1 + 2 * Q.tail(480).array();
  // Some forty gaps hold a query, and are nearly independent.
  CHECK(std::abs(spread_ratio(estimator.fit(observe(x, x)), Q, 120, 40) - 1) < 4 * std::sqrt(2.0 / (40 * 20)));
}

TEST_CASE("a far inducing point does not make the others dependent", "[far][F20]") {
  MatrixXd X = random_uniform(100, 2, 1);
  const VectorXd y = noisy_wave(X);
  X.row(3).setConstant(1e4);
  const MatrixXd Q = random_uniform(9, 2, 2);
  const Model model = Vfe(growing(), {.noise_variance = 0.01, .inducing_points = X}).fit(observe(X, y));
  CHECK(model.inducing_points().rows() == 100);
  CHECK(relative_error(model.predict(Q),
                       GaussianProcess(growing(), {.noise_variance = 0.01}).fit(observe(X, y)).predict(Q)) < 1e-6);
}

TEST_CASE("a far row does not cut short the search for gamma", "[far]") {
  VectorXd x = random_uniform(100, 1, 1);
  const VectorXd y = noisy_wave(x);
  const auto noise = [&](Index rows) {
    return static_cast<double>(rows) * SobolevRidge(growing()).fit(observe(x.head(rows), y.head(rows))).report().gamma;
  };
  x(99) = 1e5;
  CHECK(relative_error(noise(100), noise(99)) < 0.5);  // it fixes one term of the polynomial
  CHECK_ERROR(NumericalError, "far from the rest", SobolevRidge(Cubic()).fit(observe(x, y)));
}

TEST_CASE("a spline's search for gamma may end at interpolation", "[far]") {
  const MatrixXd X = random_uniform(12, 2, GENERATE(1, 2, 3));
  const VectorXd y = (3 * X.rowwise().sum()).array().sin();
  CHECK(relative_error(SobolevRidge(ThinPlate()).fit(observe(X, y)).predict(X), y) < 1e-6);

  const VectorXd x = VectorXd::LinSpaced(2, 0, 1).replicate(30, 1);  // the trend alone passes through both means
  const VectorXd noisy = noisy_wave(x);
  const VectorXd means = noisy.reshaped(2, 30).rowwise().mean();
  CHECK(relative_error(SobolevRidge(Cubic()).fit(observe(x, noisy)).predict(x.head(2)), means) < 1e-4);
}

TEST_CASE("an update far beyond the first rows equals one fit", "[far]") {
  MatrixXd X = random_uniform(60, 2, 1);
  X.topRows(10) *= GENERATE(1e-2, 1e-3);
  const VectorXd y = noisy_wave(X);
  const GaussianProcess estimator(Matern({.length_scale = 0.3}), {.noise_variance = 1e-4, .trend = Trend::quadratic});
  const Model model = estimator.fit(observe(X.topRows(10), y.head(10))).update(observe(X.bottomRows(50), y.tail(50)));
  CHECK(relative_error(model.predict(X), estimator.fit(observe(X, y)).predict(X)) < 1e-9);
}

}  // namespace mercer::test::far_points
