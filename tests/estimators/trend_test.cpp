#include <mercer/mercer.hpp>

#include "support/test.hpp"

namespace mercer::test::trend {

using Eigen::MatrixXd;
using Eigen::VectorXd;

const auto bowl = [](const auto& x) { return 3 - x(0) + 2 * x(1) + 0.5 * x(0) * x(0) + 4 * x(0) * x(1) - x(1) * x(1); };

VectorXd bowl_at(const MatrixXd& X) {
  VectorXd values(X.rows());
  for (Index i = 0; i < X.rows(); ++i) values(i) = bowl(X.row(i));
  return values;
}

TEST_CASE("a polynomial trend is reproduced, in the caller's coordinates", "[trend]") {
  const MatrixXd X = 10 + 3 * random_uniform(20, 2, 1).array();
  const MatrixXd Q = 50 * random_uniform(5, 2, 2);
  const auto model = GaussianProcess(Matern(), {.noise_variance = 0.1, .trend = Trend::quadratic})
                         .fit(observe(X, bowl_at(X)) + observe(laplacian(), X.topRows(3), VectorXd::Constant(3, -1)));
  CHECK(relative_error(model.trend_coefficients(), column({3, -1, 2, 0.5, 4, -1})) < 1e-10);
  CHECK(relative_error(model.predict(Q), bowl_at(Q)) < 1e-11);
  CHECK(relative_error(model.predict(partial(0, 1), Q), VectorXd::Constant(5, 4)) < 1e-11);
  CHECK(model.norm() < 1e-10);
}

TEST_CASE("a user's basis works under operators, and may repeat the tail", "[trend]") {
  const VectorXd x = 4 * random_uniform(12, 1, 1);
  const auto terms = [](const auto& p) { return std::array{sin(p(0)), exp(p(0)), 2 * p(0)}; };
  const auto data = observe(x, 2 * x.array().sin() - x.array().exp()) +
                    observe(partial(0), x.head(2), 2 * x.head(2).array().cos() - x.head(2).array().exp());
  const auto model = SobolevRidge(Matern(), {.gamma = 1e-3, .trend = Trend::basis(terms)}).fit(data);
  CHECK(relative_error(model.trend_coefficients(), column({2, -1, 0})) < 1e-10);
  const auto spline = SobolevRidge(Cubic(), {.gamma = 1e-3, .trend = Trend::basis(terms)}).fit(data);
  CHECK(relative_error(spline.predict(column({6}))(0), 2 * std::sin(6) - std::exp(6)) < 1e-9);
}

TEST_CASE("a known mean is subtracted and added back", "[trend]") {
  const MatrixXd X = random_uniform(15, 2, 1);
  const MatrixXd Q = random_uniform(4, 2, 2);
  const VectorXd y = random_normal(15, 1, 3);
  const auto fit = [&](const Trend& trend, const VectorXd& values, double curvature) {
    return GaussianProcess(Matern(), {.noise_variance = 0.1, .trend = trend})
        .fit(observe(X, values))
        .update(observe(laplacian(), Q, VectorXd::Constant(4, curvature)));
  };
  const auto centred = fit(Trend::none, y, 0);
  const auto curved = fit(Trend::known(bowl), y + bowl_at(X), -1);
  const auto raised = fit(Trend::known(7), y.array() + 7, 0);
  CHECK(relative_error(curved.predict(Q), centred.predict(Q) + bowl_at(Q)) < 1e-12);
  CHECK(relative_error(curved.leave_one_out().mean.head(15), centred.leave_one_out().mean.head(15) + bowl_at(X)) <
        1e-12);
  CHECK(relative_error(curved.log_marginal_likelihood(), centred.log_marginal_likelihood()) < 1e-12);
  CHECK(relative_error(raised.predict(Q), centred.predict(Q).array() + 7) < 1e-12);
  CHECK(relative_error(raised.predict(partial(0), Q), centred.predict(partial(0), Q)) < 1e-12);
  CHECK(relative_error(raised.refit(VectorXd::Zero(19)).predict(X.array() + 1e6), VectorXd::Constant(15, 7)) < 1e-12);
}

TEST_CASE("terms that no operator sees are dropped until one does", "[trend]") {
  const MatrixXd X = random_uniform(10, 2, 1);
  const MatrixXd Q = random_uniform(3, 2, 2);
  const MinNormInterpolator estimator(Matern({.nu = 3.5}), {.trend = Trend::quadratic});
  const auto slopes = observe(partial(0), X, X.col(0) + 4 * X.col(1) - VectorXd::Ones(10)) +
                      observe(partial(1), X, 4 * X.col(0) - 2 * X.col(1) + 2 * VectorXd::Ones(10));
  const auto model = estimator.fit(slopes);
  CHECK(relative_error(model.trend_coefficients(), column({-1, 2, 0.5, 4, -1})) < 1e-9);
  CHECK(relative_error(model.predict(laplacian(), Q), VectorXd::Constant(3, -1)) < 1e-9);
  CHECK_ERROR(InvalidInput, "trend", model.predict(Q));
  CHECK(relative_error(model.update(observe(X.topRows(1), bowl_at(X.topRows(1)))).predict(Q), bowl_at(Q)) < 1e-9);

  // The Laplacian sees x² + y², and no harmonic function.
  const auto sources = observe(laplacian(), X, VectorXd::Constant(10, 6));
  CHECK(relative_error(estimator.fit(sources).predict(laplacian(), Q), VectorXd::Constant(3, 6)) < 1e-12);
  CHECK_ERROR(InvalidInput, "trend", estimator.fit(sources).predict(partial(0, 0), Q));
  const Trend harmonic = Trend::basis([](const auto& x) { return exp(0.3 * x(0)) * sin(0.3 * x(1)); });
  CHECK(MinNormInterpolator(Matern({.nu = 3.5}), {.trend = harmonic}).fit(sources).trend_coefficients().size() == 0);
}

}  // namespace mercer::test::trend
