#include <mercer/mercer.hpp>

#include "support/test.hpp"

namespace mercer::test::bounded {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd wave(const MatrixXd& X) { return (5 * X.col(0)).array().sin() * (3 * X.col(1)).array().cos(); }

TEST_CASE("equal, finite and crossed bounds", "[bounded][F30]") {
  const VectorXd x = column({0, 1, 2.5});
  const BoundedInterpolator estimator{SquaredExponential()};
  const auto model = estimator.fit(between(x, column({1, -1, 0.5}), column({1, 2, 3})));
  CHECK(relative_error(model.predict(column({0, 1, 2.5, 1.5})),
                       column({1, 0.74270186269745963, 0.5, 0.59528575477134711})) < 1e-9);
  CHECK(relative_error(model.norm() * model.norm(), 1.2083958190837431) < 1e-9);
  CHECK(model.active_rows() == Indices{0, 2});
  CHECK_ERROR(InvalidInput, "bound", between(x, column({1, -1, 0.5}), column({1, -2, 3})));
  CHECK_ERROR(InvalidInput, "bound", between(x, std::nan(""), 1));
  CHECK_ERROR(InvalidInput, "epsilon", within(x, x, -1));
  CHECK_ERROR(InvalidInput, "error_bound", model.variance(x));
  const auto unbounded = estimator.fit(between(x, -infinite, infinite));
  CHECK(unbounded.predict(x).isZero(0));
  CHECK(unbounded.error_bound(x, 2) == column({2, 2, 2}));
}

TEST_CASE("a huge bound is as good as an infinite one", "[bounded][F30]") {
  const VectorXd x = column({0, 1, 2.5, 3});
  const VectorXd lower = column({1, -1, 0.5, -2});
  const BoundedInterpolator estimator(SquaredExponential{},
                                      {.trend = GENERATE(Trend(Trend::constant), Trend::known(3.0))});
  const auto fitted = [&](double huge) {
    return estimator.fit(between(x, lower, column({huge, -0.5, huge, -1}))).predict(x);
  };
  CHECK(relative_error(fitted(1e20), fitted(infinite)) < 1e-8);
  CHECK((fitted(1e20) - lower).minCoeff() > -1e-8);
}

TEST_CASE("bounds that are never met neither loosen nor slow a fit with a trend", "[bounded][F1][F30]") {
  const VectorXd x = VectorXd::LinSpaced(12, 0, 1);
  const VectorXd y = 1e9 + (6 * x.array()).sin();
  const BoundedInterpolator estimator(Matern({.length_scale = 0.3}), {.trend = Trend::linear});
  const auto model = estimator.fit(between(VectorXd::LinSpaced(50, -1, 100), 0, infinite) + within(x, y, 0.05));
  CHECK((model.predict(x) - y).cwiseAbs().maxCoeff() < 0.05 + 100 * machine_epsilon<double> * 1e9);
  CHECK(model.report().iterations < 100);
}

// For a convex problem these conditions are also sufficient.
TEST_CASE("a bounded fit meets the KKT conditions", "[bounded]") {
  const int kind = GENERATE(0, 1, 2, 3);
  const double epsilon = GENERATE(0.01, 0.2);
  CAPTURE(kind, epsilon);
  const AnyKernel<double> kernel = std::array<AnyKernel<double>, 4>{
      SquaredExponential({.length_scale = 0.2}), Matern({.nu = 1.5}), Matern({.length_scale = 0.3}), ThinPlate()}[kind];
  const MatrixXd X = random_uniform(1500, 2, 1);
  const VectorXd y = wave(X) + epsilon * (1.8 * random_uniform(1500, 1, 2).array() - 0.9).matrix();
  const auto model =
      BoundedInterpolator(kernel, {.trend = std::array{Trend::none, Trend::constant, Trend::linear, Trend::none}[kind]})
          .fit(within(X, y, epsilon));
  const VectorXd errors = model.predict(X) - y;
  const Indices active = model.active_rows();
  const VectorXd c = model.weights();
  CHECK(errors.cwiseAbs().maxCoeff() < epsilon + 1e-7);
  CHECK((errors(active) + epsilon * c.cwiseSign()).cwiseAbs().maxCoeff() < 1e-7);
  CHECK(active.size() < 300);
  if (kind >= 1) CHECK(std::abs(c.sum()) < 1e-8 * c.norm());
  if (kind >= 2) CHECK((X(active, Eigen::indexing::all).transpose() * c).norm() < 1e-8 * c.norm());
}

TEMPLATE_TEST_CASE("a monotone fit through equalities", "[bounded]", float, double) {
  const auto x = column<TestType>({0, 0.3, 0.45, 0.55, 1});
  const auto y = column<TestType>({0, 0.02, 0.05, 0.95, 1});
  const Vector<TestType> grid = Vector<TestType>::LinSpaced(41, 0, 1);
  const Matern<TestType> kernel({.nu = 1.5, .length_scale = 0.2});
  const auto model = BoundedInterpolator(kernel).fit(observe(x, y) + between(partial(0), grid, 0, infinite));
  CHECK(MinNormInterpolator(kernel).fit(observe(x, y)).predict(partial(0), grid).minCoeff() < -0.1);
  CHECK(model.predict(partial(0), grid).minCoeff() > -10 * default_tolerance<TestType>);
  CHECK(relative_error(model.predict(x), y) < default_tolerance<TestType>);
}

TEST_CASE("bounds that are not met change nothing, with noise and a known mean too", "[bounded]") {
  const MatrixXd X = random_uniform(200, 2, 1);
  const auto data = observe(X, 50 + wave(X).array()).with_noise(0.01);
  const Trend trend = GENERATE(Trend::known(50), Trend::linear);
  const auto bounded = BoundedInterpolator(Matern(), {.trend = trend}).fit(data + between(X, 40, 60));
  const auto plain = GaussianProcess(Matern(), {.trend = trend}).fit(data);
  CHECK(relative_error(bounded.predict(2 * X), plain.predict(2 * X)) < 1e-8);
  CHECK(relative_error(bounded.error_bound(2 * X, 100, 1), plain.error_bound(2 * X, 100, 1)) < 1e-7);
}

TEST_CASE("rows far noisier than the kernel still set the trend", "[bounded]") {
  const Eigen::VectorXd x = random_uniform(40, 1, 1);
  const Eigen::VectorXd y = (6 * x.array()).sin() + 3 * x.array();
  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(21, 0, 1);
  const double noise = GENERATE(1e6, 1e11);
  const Matern kernel({.length_scale = 0.3});
  const auto bounded = BoundedInterpolator(kernel, {.trend = Trend::linear})
                           .fit(observe(x, y).with_noise(noise) + between(identity(), grid, -100, 100));
  const auto kriged = GaussianProcess(kernel, {.noise_variance = noise, .trend = Trend::linear}).fit(observe(x, y));
  CHECK(relative_error(bounded.predict(grid), kriged.predict(grid)) < 1e-8);
}

TEST_CASE("a trend that fits between the bounds needs no kernel", "[bounded]") {
  const VectorXd x = VectorXd::LinSpaced(50, 0, 1);
  const VectorXd y = 1e6 + 2 * x.array() + 0.08 * (40 * x.array()).sin();
  const auto model = BoundedInterpolator(Cubic()).fit(within(x, y, 0.1));
  CHECK((model.predict(x) - y).cwiseAbs().maxCoeff() < 0.1 + 1e-7);
  CHECK(model.norm() < 1e-6);
}

TEST_CASE("infeasible bounds are named", "[bounded]") {
  const BoundedInterpolator estimator{Matern()};
  const auto apart = between(column({0, 1, 2}), 1, 2) + between(column({3, 1}), -1, 0.5);
  CHECK_ERROR(InvalidInput, "rows 1, 4 together", estimator.fit(apart));
  const auto no_line = within(column({0, 1, 2}), column({0, 1, 0}), 0.1);
  CHECK_ERROR(InvalidInput, "rows 0, 1, 2 together", BoundedInterpolator(Polynomial({.degree = 1})).fit(no_line));
}

TEST_CASE("the error bound of a bounded fit holds", "[bounded]") {
  const Matern kernel({.length_scale = 0.4});
  const MatrixXd X = random_uniform(150, 2, 1);
  const MatrixXd Q = random_uniform(300, 2, 2);
  for (std::uint64_t seed = 10; seed < 30; ++seed) {
    const MatrixXd centres = random_uniform(6, 2, seed);
    const VectorXd a = random_normal(6, 1, seed);
    const VectorXd y =
        kernel(X, centres) * a + 0.05 * random_signs(150, 1, seed).cwiseProduct(random_uniform(150, 1, 3));
    const auto model =
        BoundedInterpolator(kernel, {.trend = seed % 2 == 0 ? Trend::none : Trend::constant}).fit(within(X, y, 0.05));
    const VectorXd bound = model.error_bound(Q, std::sqrt(a.dot(kernel(centres, centres) * a)));
    REQUIRE((bound - (model.predict(Q) - kernel(Q, centres) * a).cwiseAbs()).minCoeff() >= 0);
    CHECK(bound.mean() < 1);  // and it says something: the functions are of size 1 to 3
  }
}

}  // namespace mercer::test::bounded
