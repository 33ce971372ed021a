#include <mercer/operators/observations.hpp>
#include <mercer/operators/user_function.hpp>

#include "support/test.hpp"

namespace mercer::test::operators {

/// op applied to f = sin(x) exp(2y).
Eigen::MatrixXd applied(const Operator& op, const Eigen::MatrixXd& X) {
  const UserFunction f([](const auto& x) { return sin(x(0)) * exp(2 * x(1)); });
  return apply_functionals("f", f, place("test", "X", op, SharedMatrix<double>::of(X)));
}

TEST_CASE("the operator algebra acts as calculus says", "[operators]") {
  const Eigen::MatrixXd X = random_uniform(9, 2, 1);
  const Eigen::MatrixXd V = random_normal(9, 2, 2);
  const Eigen::ArrayXd f = X.col(0).array().sin() * (2 * X.col(1).array()).exp();
  const Eigen::ArrayXd f_x = X.col(0).array().cos() * (2 * X.col(1).array()).exp();
  const Operator varying = coefficient([](const auto& x) { return 1 + x(1); });
  const double tolerance = 1e-14;

  CHECK(relative_error(applied(-laplacian(), X), -3 * f) < tolerance);
  CHECK(relative_error(applied(laplacian() * laplacian(), X), 9 * f) < tolerance);
  CHECK(relative_error(applied(partial(1, 0, 1) - 2.5 * identity(), X), 4 * f_x - 2.5 * f) < tolerance);
  CHECK(relative_error(applied((partial(0) + partial(1)) * (partial(0) - partial(1)), X), -5 * f) < tolerance);
  CHECK(relative_error(applied(partial(0) - varying * partial(1, 1), X), f_x - 4 * (1 + X.col(1).array()) * f) <
        tolerance);
  CHECK(relative_error(applied(coefficient(V.col(0)) * varying, X), V.col(0).array() * (1 + X.col(1).array()) * f) <
        tolerance);
  CHECK(relative_error(applied(directional(V), X), V.col(0).array() * f_x + 2 * V.col(1).array() * f) < tolerance);
}

TEST_CASE("operators without a meaning are refused", "[operators]") {
  const Eigen::MatrixXd X = random_uniform(4, 2, 1);
  const Eigen::VectorXd y = X.col(0);
  CHECK_ERROR(InvalidInput, "left", partial(0) * coefficient(y));
  CHECK_ERROR(InvalidInput, "right", fractional_laplacian(0.5) * partial(0));
  CHECK_ERROR(InvalidInput, "axis", partial(-1));
  CHECK_ERROR(InvalidInput, "dimension", observe(partial(2), X, y));
  CHECK_ERROR(InvalidInput, "dimension", observe(directional(y), X, y));
  CHECK_ERROR(InvalidInput, "size", observe(coefficient(y.head(3)), X, y));
  CHECK_ERROR(InvalidInput, "finite", observe(coefficient([](const auto&) { return infinite; }), X, y));
  CHECK_ERROR(InvalidInput, "spectral", applied(SpectralOperator([](double mu) { return mu; }), X));
  const UserFunction plain([](const Eigen::VectorXd& x) { return x(0); });
  CHECK_ERROR(InvalidInput, "generic",
              apply_functionals("f", plain, observe(partial(0), X, y).blocks()[0].functionals));
}

TEST_CASE("joined blocks keep their order and their own noise", "[operators]") {
  const Eigen::VectorXd x = column({0, 1});
  const auto data =
      observe(x, column({1, 2})) + observe(x, column({3, 4})).exact() +
      (observe(x, column({5, 6})) + observe(partial(0), x, column({7, 8}))).with_noise(column({0.1, 0.2, 0.3, 0.4}));
  CHECK(data.values() == column({1, 2, 3, 4, 5, 6, 7, 8}));
  CHECK(data.noise(9) == column({9, 9, 0, 0, 0.1, 0.2, 0.3, 0.4}));
  CHECK(data.pooled_size() == 2);
  CHECK(data.select(Indices{1, 5, 6}).noise(9) == column({9, 0.2, 0.3}));
  CHECK_ERROR(InvalidInput, "row 1", observe(x, x).with_noise(column({1, -1})));
  CHECK_ERROR(InvalidInput, "size", data.with_noise(x));
  CHECK_ERROR(InvalidInput, "dimension", data + observe(random_uniform(2, 2, 1), x));
}

}  // namespace mercer::test::operators
