#include <Eigen/LU>
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/set_a.hpp"

namespace mercer::test::svgp {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A Gaussian that Svgp knows only by its density.
struct OwnGaussian {
  double variance;

  [[nodiscard]] double log_density(double y, double f) const {
    return -(std::pow(y - f, 2) / variance + std::log(2 * std::numbers::pi * variance)) / 2;
  }
};

VectorXd counts(const VectorXd& x, double level) {
  return (level * (2 * (6 * x).array().sin()).exp() * (0.5 + random_uniform(x.size(), 1, 2).array())).floor();
}

TEST_CASE("with a Gaussian likelihood Svgp reaches Vfe's bound", "[svgp]") {
  const MatrixXd X = random_uniform(230, 2, 1);
  const auto data = observe(X, (4 * X.col(0)).array().sin() + 0.2 * random_normal(230, 1, 2).array()) +
                    observe(partial(1), X.topRows(20), VectorXd::Zero(20));
  const Trend trend = GENERATE(Trend::known(2), Trend::linear);
  const Matern kernel({.length_scale = 0.5});
  const auto expected = Vfe(kernel, {.noise_variance = 0.04, .rank = 15, .trend = trend}).fit(data);
  const SvgpOptions options{.rank = 15, .batch_size = 64, .trend = trend};
  for (const auto& model :
       {Svgp(kernel, Gaussian{0.04}, options).fit(data), Svgp(kernel, OwnGaussian{0.04}, options).fit(data)}) {
    CHECK(relative_error(model.log_marginal_likelihood(), expected.log_marginal_likelihood()) < 1e-9);
    CHECK(relative_error(model.predict(2 * X), expected.predict(2 * X)) < 1e-8);
    CHECK(relative_error(model.variance(2 * X), expected.variance(2 * X)) < 1e-8);
  }
}

TEST_CASE_METHOD(SetA, "a minibatch is weighted by its own size", "[svgp][F21]") {
  const auto estimator = Svgp(SquaredExponential(), Gaussian{noise}, {.inducing_points = column({0, 2})});
  CHECK(relative_error(estimator.minibatch_bound(observe(x, y), 3), -258.34906032063188) < 1e-9);
  CHECK(relative_error(estimator.minibatch_bound(observe(x.head(2), y.head(2)), 3), -295.84906032063188) < 1e-9);
  CHECK(relative_error(estimator.minibatch_bound(observe(x.tail(1), y.tail(1)), 3), -183.34906032063188) < 1e-9);
  const auto batched =
      Svgp(SquaredExponential(), OwnGaussian{noise}, {.inducing_points = column({0, 2}), .batch_size = 2});
  const auto model = batched.fit(observe(x, y));
  const double estimates = 2 * batched.minibatch_bound(model, observe(x.head(2), y.head(2)), 3) +
                           batched.minibatch_bound(model, observe(x.tail(1), y.tail(1)), 3);
  CHECK(relative_error(model.log_marginal_likelihood(), -133.2686718768664) < 1e-9);
  CHECK(relative_error(estimates / 3, -133.2686718768664) < 1e-9);
}

TEST_CASE("counts of any size reach the optimum of the bound", "[svgp]") {
  const VectorXd x = VectorXd::LinSpaced(40, 0, 1);
  const VectorXd y = counts(x, GENERATE(1.0, 3000.0));
  const Matern kernel({.nu = 0.5, .length_scale = 0.4, .variance = 9});
  const auto model =
      Svgp(kernel, Poisson{0.5}, {.inducing_points = x, .batch_size = GENERATE(7, 40), .tolerance = 1e-14})
          .fit(observe(x, y));
  // Opper and Archambeau: at the optimum K⁻¹m = y − rate and S⁻¹ = K⁻¹ + diag(rate).
  const MatrixXd precision = kernel(x, x).inverse();
  const VectorXd mean = model.predict(x);
  const MatrixXd S = model.covariance(x);
  const VectorXd rate = Poisson{0.5}.mean(model, x);
  CHECK(relative_error(precision * mean + rate, y) < 1e-5);
  CHECK(relative_error(S.inverse(), precision + MatrixXd(rate.asDiagonal())) < 1e-5);
  double bound =
      -((precision * S).trace() + mean.dot(precision * mean) - 40 - std::log((precision * S).determinant())) / 2;
  for (Index i = 0; i < 40; ++i) bound += y(i) * (mean(i) + std::log(0.5)) - rate(i) - std::lgamma(y(i) + 1);
  CHECK(relative_error(model.log_marginal_likelihood(), bound) < 1e-7);
}

TEST_CASE("neither a vague prior nor huge counts stall the ascent", "[svgp]") {
  const auto [level, variance] = GENERATE(std::pair(3.0, 3000.0), std::pair(1e13, 1.0));
  const VectorXd x = VectorXd::LinSpaced(40, 0, 1);
  const VectorXd y = 1 + counts(x, level).array();
  const Matern kernel({.nu = 0.5, .length_scale = 0.4, .variance = variance});
  const auto model = Svgp(kernel, Poisson{}, {.inducing_points = x}).fit(observe(x, y));
  CHECK(relative_error(kernel(x, x).inverse() * model.predict(x) + Poisson{}.mean(model, x), y) < 1e-3);
}

TEST_CASE("under a kernel with no variance to speak of, a constant has the variance of its estimate", "[svgp]") {
  const VectorXd x = random_uniform(200, 1, 1);
  const VectorXd y = counts(x, 2);
  const auto model =
      Svgp(Matern({.variance = 1e-10}), Poisson{}, {.rank = 9, .trend = Trend::constant}).fit(observe(x, y));
  CHECK(relative_error(model.variance(x.head(1))(0), 1 / y.sum()) < 1e-3);  // the rates add up to the counts
}

TEST_CASE("normal expectations match closed forms", "[svgp]") {
  const double variance = GENERATE(1e-4, 1.0, 3.0);
  const double expected = std::exp(0.3 + variance / 2);
  const auto [value, by_mean, by_variance] = normal_expectation([](double f) { return std::exp(f); }, 0.3, variance);
  CHECK(relative_error(column({value, by_mean, 2 * by_variance}), VectorXd::Constant(3, expected)) < 1e-9);
}

TEST_CASE("a tuned Svgp is at a maximum of its bound", "[svgp]") {
  const VectorXd x = random_uniform(150, 1, 1);
  const auto data = observe(x, counts(x, 2));
  const auto tuned = tune(Svgp(Matern(), Poisson{}, {.inducing_points = VectorXd::LinSpaced(20, 0, 1)}), data);
  const double best = tuned.estimator.fit(data).log_marginal_likelihood();
  const auto [nu, length, variance] = tuned.estimator.kernel().options();
  for (const double change : {0.95, 1.05}) {
    for (const Matern<>& kernel :
         {Matern({nu, change * length[0], variance}), Matern({nu, length, change * variance})}) {
      CHECK(Svgp(kernel, Poisson{}, tuned.estimator.options()).fit(data).log_marginal_likelihood() < best);
    }
  }
}

TEST_CASE_METHOD(SetA, "values that a likelihood cannot give are refused", "[svgp]") {
  CHECK_ERROR(InvalidInput, "y(2) is 0.5", Svgp(Matern(), Bernoulli{}).fit(observe(x, y)));
  CHECK_ERROR(InvalidInput, "y(1) is -1", Svgp(Matern(), Poisson{}).fit(observe(x, y)));
  const auto labels = observe(x, column({1, 0, 1}));
  CHECK_ERROR(InvalidInput, "Gaussian", Svgp(Matern(), Bernoulli{}).fit(labels.exact()));
  CHECK_ERROR(InvalidInput, "noise", Svgp(Matern(), Bernoulli{}).fit(labels).predictive_variance(x));
  CHECK_ERROR(InvalidInput, "Gaussian", Svgp(Matern(), Bernoulli{}).fit(labels).leave_one_out());
}

TEST_CASE("a trend that can raise the likelihood without end is refused", "[svgp]") {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(20, -1, 1);
  const auto fit = [&](const auto& likelihood, const Trend& trend, const Eigen::VectorXd& y) {
    return Svgp(Matern(), likelihood, {.rank = 8, .trend = trend}).fit(observe(x, y));
  };
  Eigen::VectorXd labels = x.array().sign();
  Eigen::VectorXd counts = Eigen::VectorXd::Zero(20);
  CHECK_ERROR(NumericalError, "the trend separates", fit(Bernoulli{}, Trend::linear, labels));
  CHECK_ERROR(NumericalError, "the trend separates", fit(Bernoulli{}, Trend::constant, counts));
  CHECK_ERROR(NumericalError, "the trend separates", fit(Poisson{}, Trend::constant, counts));
  counts(0) = 3;
  CHECK_ERROR(NumericalError, "the trend separates", fit(Poisson{}, Trend::linear, counts));

  // With a constant trend the expected counts add up to the observed ones. Odd labels give an odd mean.
  CHECK(relative_error(Poisson{}.mean(fit(Poisson{}, Trend::constant, counts), x).sum(), 3.0) < 1e-3);
  std::swap(labels(9), labels(10));
  const Eigen::VectorXd mean = fit(Bernoulli{}, Trend::linear, labels).predict(x);
  CHECK(relative_error(mean.reverse(), -mean) < 1e-2);
}

TEST_CASE("the banana classes", "[svgp][data]") {
  const auto table = load_or_skip("banana");
  if (!table) return;
  const auto train = table->where("test", 0);
  const auto held_out = table->where("test", 1);
  const auto model = Svgp(SquaredExponential({.length_scale = 0.833, .variance = 60.4}), Bernoulli{}, {.rank = 64})
                         .fit(observe(train.columns({"x1", "x2"}), train.column("label")));
  const Eigen::ArrayXd probability = Bernoulli{}.mean(model, held_out.columns({"x1", "x2"}));
  CHECK(((probability > 0.5) != (held_out.column("label").array() > 0)).cast<double>().mean() <= 0.12);
}

}  // namespace mercer::test::svgp
