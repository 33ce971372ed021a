#include <Eigen/LU>
#include <functional>
#include <mercer/mercer.hpp>
#include <numbers>

#include "support/test.hpp"

namespace mercer::test::accumulator {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Chunks of several kinds, far from the origin, each in a strip of its own.
std::vector<Observations<>> chunks() {
  std::vector<Observations<>> result;
  for (const Index size : {1, 700, 3, 40, 900}) {
    MatrixXd X = random_uniform(size, 2, size);
    X.col(0) = (X.col(0).array() + static_cast<double>(result.size())) / 5;
    VectorXd y = 50 + (4 * X.array()).sin().rowwise().sum() + 0.1 * random_normal(size, 1, size).array();
    X.array() += 1000;
    result.push_back(size == 40 ? observe(partial(1), X, y.array() - 50).owned() : observe(X, y).owned());
  }
  result[2] = result[2].exact();
  result[4] = result[4].with_noise(0.01 + 0.1 * random_uniform(900, 1, 1).array());
  return result;
}

template <class Estimator>
void check_streams(const Estimator& estimator) {
  const std::vector<Observations<>> parts = chunks();
  const MatrixXd Q = 1000 + random_uniform(11, 2, 7).array();
  Observations all;
  Accumulator one = estimator.accumulator();
  Accumulator merged = estimator.accumulator();
  for (const Observations<>& part : parts) {
    all += part;
    one.add(part);
    merged += estimator.accumulator().add(part) + estimator.accumulator();
    if (all.size() == 704) CHECK(relative_error(one.fit().predict(Q), estimator.fit(all).predict(Q)) < 1e-8);
  }
  const Model expected = estimator.fit(all);
  for (const Model<>& model : {one.fit(), merged.fit()}) {
    CHECK(relative_error(model.predict(Q), expected.predict(Q)) < 1e-8);
    CHECK(relative_error(model.variance(Q), expected.variance(Q)) < 1e-8);
    CHECK(relative_error(model.log_marginal_likelihood(), expected.log_marginal_likelihood()) < 1e-8);
    CHECK(relative_error(model.report().gamma, expected.report().gamma) < 1e-8);
  }
}

SpectralKernel<double> spectral(Index modes) {
  return SpectralKernel(DirichletBox({999.5, 999.5}, {1001.5, 1001.5}), SobolevDecay{.order = 3, .length_scale = 0.3},
                        {.modes = modes});
}

TEST_CASE("streamed and merged fits equal the fit to all rows at once", "[accumulator]") {
  const MatrixXd U = 1000 + random_uniform(30, 2, 2).array();
  const Matern kernel({.length_scale = 0.5});
  check_streams(SobolevRidge(spectral(20), {.gamma = 1e-5, .trend = Trend::quadratic}));
  check_streams(GaussianProcess(spectral(7), {.noise_variance = 0.01, .trend = Trend::known(50)}));
  check_streams(Nystrom(kernel, {.noise_variance = 0.01, .inducing_points = U, .trend = Trend::linear}));
  check_streams(Fitc(kernel, {.noise_variance = 0.01, .inducing_points = U, .trend = Trend::constant}));
}

TEST_CASE("Fitc merges or names exact repeats, however the rows arrive", "[accumulator][F11][F12]") {
  const bool is_pooled = GENERATE(false, true);
  const Fitc estimator(SquaredExponential{},
                       {.noise_variance = is_pooled ? 0 : 0.1, .inducing_points = column({0, 2})});
  const auto exact = [&](const VectorXd& x, const VectorXd& y) {
    return (is_pooled ? observe(x, y) : observe(x, y).exact()).owned();
  };
  const Observations first =
      observe(column({1}), column({0.3})).with_noise(0.1) + exact(column({0, 1}), column({1, -1}));
  const Observations last = exact(column({2.5}), column({0.5}));
  const auto routes = [&](const Observations<>& more) {
    return std::vector<std::function<Model<>()>>{
        [=] { return estimator.fit(first + more); }, [=] { return estimator.fit(first).update(more); },
        [=] { return estimator.accumulator().add(first).add(more).fit(); },
        [=] { return (estimator.accumulator().add(first) + estimator.accumulator().add(more)).fit(); },
        [=] { return estimator.accumulator().add(first).fit().update(more); }};
  };

  // The definition, on the distinct rows.
  const VectorXd x = column({1, 0, 1, 2.5});
  const VectorXd u = column({0, 2});
  const VectorXd q = column({1.5});
  const SquaredExponential k;
  const MatrixXd cardinal = k(u, u).inverse() * k(u, x);
  MatrixXd A = k(x, u) * cardinal;
  A.diagonal() = column({1.1, 1, 1, 1});
  const VectorXd y = column({0.3, 1, -1, 0.5});
  const double mean = (k(q, u) * cardinal * A.inverse() * y)(0);
  const double likelihood =
      -(y.dot(A.inverse() * y) + std::log(A.determinant()) + 4 * std::log(2 * std::numbers::pi)) / 2;

  const Observations repeats = last + exact(column({1, 0}), column({-1, 1}));
  for (const auto& route : routes(repeats)) {
    const Model model = route();
    CHECK(relative_error(model.predict(q)(0), mean) < 1e-9);
    CHECK(relative_error(model.log_marginal_likelihood(), likelihood) < 1e-9);
    const VectorXd variance = model.leave_one_out(first + repeats).variance;
    CHECK((variance.array() == 0).matrix() == (column({0, 1, 1, 0, 1, 1}).array() == 1).matrix());
    CHECK_ERROR(InvalidInput, "rows 3 and 6 are duplicates", model.update(exact(column({2.5}), column({0.6}))));
  }
  for (const auto& route : routes(last + exact(column({1}), column({-0.5})))) {
    CHECK_ERROR(InvalidInput, "rows 2 and 4 are duplicates", route());
  }
}

TEST_CASE("a stream may begin with a chunk that is wholly masked", "[accumulator]") {
  const GaussianProcess estimator(spectral(7), {.noise_variance = 0.01, .trend = Trend::linear});
  const MatrixXd X = 1000 + random_uniform(200, 2, 7).array();
  const Accumulator masked = estimator.accumulator().add(observe(X, VectorXd::Constant(200, 1e20)).with_noise(1e60));
  const Observations seen = chunks()[1];
  const VectorXd expected = estimator.fit(seen).predict(X);
  CHECK(relative_error(Accumulator(masked).add(seen).fit().predict(X), expected) < 1e-8);
  CHECK(relative_error((masked + estimator.accumulator().add(seen)).fit().predict(X), expected) < 1e-8);
  CHECK(relative_error((estimator.accumulator().add(seen) + masked).fit().predict(X), expected) < 1e-8);
}

TEST_CASE("a stream drops the terms of a trend that its rows do not see", "[accumulator]") {
  const SobolevRidge estimator(spectral(8), {.trend = GENERATE(Trend(Trend::constant), Trend(Trend::linear))});
  const MatrixXd X = 1000 + random_uniform(300, 2, 1).array();
  const Observations slopes = observe(partial(0), X, (5 * X.col(0)).array().sin() + random_normal(300, 1, 1).array());
  const Model model = estimator.accumulator().add(slopes).fit();
  CHECK(relative_error(model.predict(partial(0), X), estimator.fit(slopes).predict(partial(0), X)) < 1e-6);
  CHECK_ERROR(InvalidInput, "trend", model.predict(X));
}

TEST_CASE("an accumulator refuses what it cannot sum, and stays as it was", "[accumulator][F33]") {
  const GaussianProcess estimator(spectral(4), {.noise_variance = 0.1});
  const Observations data = chunks()[1];
  Accumulator sums = estimator.accumulator();
  CHECK_ERROR(InvalidInput, "empty", sums.fit());
  sums.add(data).add({});
  CHECK_ERROR(InvalidInput, "outside", sums.add(data + observe(MatrixXd::Zero(1, 2), column({1}))));
  CHECK_ERROR(InvalidInput, "dimension", sums.add(observe(column({1000}), column({1}))));
  CHECK_ERROR(InvalidInput, "different", sums += GaussianProcess(spectral(5), {.noise_variance = 0.1}).accumulator());
  CHECK(sums.size() == data.size());
  CHECK_ERROR(InvalidInput, "features", GaussianProcess(Matern(), {.noise_variance = 1}).accumulator().add(data));
  CHECK_ERROR(InvalidInput, "inducing_points", Vfe(Matern(), {.noise_variance = 1}).accumulator());
}

}  // namespace mercer::test::accumulator
