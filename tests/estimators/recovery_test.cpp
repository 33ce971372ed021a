#include <Eigen/Cholesky>
#include <mercer/mercer.hpp>

#include "support/test.hpp"

namespace mercer::test::recovery {

using Eigen::MatrixXd;
using Eigen::VectorXd;

TEST_CASE("the error bound holds for random functions of known norm", "[recovery]") {
  const Matern kernel({.nu = 2.5, .length_scale = 0.4});
  const MatrixXd X = random_uniform(25, 2, 1);
  const MatrixXd Q = random_uniform(60, 2, 2);
  const double noise = GENERATE(0.0, 0.01);
  const auto fitted = GaussianProcess(kernel, {.noise_variance = noise}).fit(observe(X, X.col(0)));
  for (std::uint64_t seed = 10; seed < 210; ++seed) {
    const MatrixXd centres = random_uniform(6, 2, seed);
    const VectorXd a = random_normal(6, 1, seed);
    const VectorXd errors = random_signs(25, 1, seed);  // so eta² = 25, whatever the noise
    const double norm = std::sqrt(a.dot(kernel(centres, centres) * a));
    const auto model = fitted.refit(kernel(X, centres) * a + std::sqrt(noise) * errors);
    for (const Operator& op : {identity(), partial(0)}) {
      const VectorXd error = (gram(kernel, op, Q, identity(), centres) * a - model.predict(op, Q)).cwiseAbs();
      const VectorXd bound = noise > 0 ? model.error_bound(op, Q, norm, 5) : model.error_bound(op, Q, norm);
      REQUIRE((bound - error).minCoeff() >= 0);
    }
  }
}

TEST_CASE("the extremal function attains the bound", "[recovery]") {
  // Any interpolant on the data and one point more differs from the fit by a multiple of the extremal function.
  const Matern kernel({.nu = 1.5, .length_scale = 0.4});
  const MatrixXd points = random_uniform(21, 2, 1);
  const VectorXd values = random_normal(21, 1, 2);
  const double norm = std::sqrt(values.dot(kernel(points, points).llt().solve(values)));
  const auto model = MinNormInterpolator(kernel).fit(observe(points.topRows(20), values.head(20)));
  const MatrixXd last = points.bottomRows(1);
  CHECK(relative_error(model.error_bound(last, norm)(0), std::abs(values(20) - model.predict(last)(0))) < 1e-9);
  CHECK_ERROR(InvalidInput, "contradict", model.error_bound(last, 0.99 * model.norm()));
  CHECK_ERROR(InvalidInput, "eta",
              SobolevRidge(kernel, {.gamma = 1}).fit(observe(points, values)).error_bound(last, norm));
}

TEST_CASE("the squared norm of a cubic spline is a twelfth of its bending energy", "[recovery]") {
  const VectorXd x = column({0, 0.4, 1.5, 1.7, 3});
  const auto model = MinNormInterpolator(Cubic()).fit(observe(x, column({1, 0, 2, 2.5, -1})));
  // s'' is linear between knots, so the integral of its square is exact; and the fourth derivative of |x|³ is 12 δ.
  const VectorXd m = model.predict(partial(0, 0), x);
  double energy = 0;
  for (Index i = 0; i < 4; ++i) energy += (x(i + 1) - x(i)) * (m(i) * m(i) + m(i) * m(i + 1) + m(i + 1) * m(i + 1)) / 3;
  CHECK(relative_error(12 * model.norm() * model.norm(), energy) < 1e-11);
}

}  // namespace mercer::test::recovery
