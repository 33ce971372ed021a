// Files that earlier versions wrote still open, and give values known from mathematics. They are never written again.
#include <Eigen/Cholesky>
#include <filesystem>
#include <numbers>

#include "io/families.hpp"
#include "support/set_a.hpp"
#include "support/test.hpp"

namespace mercer::test::kept_files {

using namespace families;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;

/// Opens a kept file. `fit` says what it holds; with MERCER_KEEP_FILES set, it writes one that is not there yet.
template <class Fit>
auto kept(const std::string& name, const Fit& fit) {
  const auto path = std::filesystem::path(__FILE__).parent_path() / "version1" / (name + ".mercer");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs
  if (std::getenv("MERCER_KEEP_FILES") != nullptr && !std::filesystem::exists(path)) save(fit(), path, name);
  CHECK(load_metadata(path) == name);
  return load_with_functions<typename decltype(fit())::Scalar>(path);
}

TEST_CASE("kept files of exact posteriors", "[io]") {
  const SetA a;
  const SquaredExponential<> kernel;
  const auto check = [&](const std::string& name, const auto& estimator, double tolerance) {
    CAPTURE(name);
    const Model<double> model = kept(name, [&] {
                                  return estimator.fit(observe(a.x.head(2), a.y.head(2)));
                                }).update(observe(a.x.tail(1), a.y.tail(1)));
    check_posterior(model, 1.5, SetA::mean, SetA::variance, tolerance);
    CHECK(relative_error(model.log_marginal_likelihood(), SetA::likelihood) < tolerance);
  };
  check("dense", GaussianProcess(kernel, {.noise_variance = SetA::noise}), 1e-9);
  check("iterative", GaussianProcess(kernel, {.noise_variance = SetA::noise, .solver = Solver::iterative}), 1e-6);
  // Inducing points at all the rows miss nothing.
  check("fitc", Fitc(kernel, {.noise_variance = SetA::noise, .inducing_points = a.x}), 1e-9);
  check("vfe", Vfe(kernel, {.noise_variance = SetA::noise, .inducing_points = a.x}), 1e-9);
  const GaussianProcess series(kernel, {.noise_variance = SetA::noise, .solver = Solver::spectral});
  check_posterior(kept("stationary", [&] { return series.fit(observe(a.x, a.y)); }), 1.5, SetA::mean, SetA::variance,
                  1e-5);
}

TEST_CASE("kept files keep large offsets and the caller's units", "[io][F37]") {
  const SetA a;
  constexpr double offset = 1.7e12;
  const GaussianProcess near(SquaredExponential({.length_scale = 0.7}), {.noise_variance = SetA::noise});
  check_posterior(kept("offset", [&] { return near.fit(observe(a.x.array() + offset, a.y)); }), offset + 1.5,
                  -0.85734459780490552, 0.29398881642708635);
  const GaussianProcess large(SquaredExponential({.length_scale = 10, .variance = 1e4}));
  const auto data = observe(10 * a.x, 100 * a.y).with_noise(column({100, 400, 900}));
  check_posterior(kept("units", [&] { return large.fit(data); }), 15, -95.564100015019257, 1088.4111772679452);
}

TEST_CASE("kept files with closed forms", "[io]") {
  const VectorXd x = column({0, 1, 2});
  const auto hump = observe(x, column({0, 1, 0}));
  const auto at = [](const Model<double>& model, double query) { return model.predict(column({query}))(0); };
  // The natural cubic spline is (3x − x³) / 2 on the first interval.
  CHECK(relative_error(at(kept("spline", [&] { return MinNormInterpolator(Cubic()).fit(hump); }), 0.5), 0.6875) <
        1e-12);
  const MinNormInterpolator random(RandomReluFeatures({.count = 20}) + RandomFourierFeatures({.count = 8, .nu = 1.5}));
  CHECK(relative_error(kept("random_features", [&] { return random.fit(hump); }).predict(x), hump.values()) < 1e-9);

  // One row gives k(x, 1) / k(1, 1). So do rows beyond each other's support, and one active bound.
  const auto one = observe(column({1}), column({1}));
  const MinNormInterpolator own(weighted(RadialKernel(profile), weight), {.trend = Trend::known(mean)});
  const double cauchy = 2.0 / 10 * 17 / 4;  // w(1) φ(3) w(4) / w(1)²
  CHECK(relative_error(at(kept("functions", [&] { return own.fit(one); }), 4), 12 - 2 * cauchy) < 1e-12);
  const CompactGaussianProcess compact(Wendland({.length_scale = 0.5}), {.noise_variance = 1});
  const double wendland = std::pow(0.5, 4) * 3;
  check_posterior(kept("compact", [&] { return compact.fit(hump); }), 1.25, wendland / 2, 1 - wendland * wendland / 2);
  const BoundedInterpolator bounded(SquaredExponential<>{});
  const Model<double> above = kept("bounded", [&] { return bounded.fit(between(x, column({-1, 1, -1}), 3)); });
  CHECK(relative_error(at(above, 3), std::exp(-2)) < 1e-7);

  // The exponential kernel is Markov, so between two exact rows the posterior is a bridge.
  const VectorXd grid = VectorXd::LinSpaced(17, 0, 16);
  const Vecchia markov(Matern({.nu = 0.5}), {.noise_variance = 0, .neighbours = 10});
  check_posterior(kept("vecchia", [&] { return markov.fit(observe(grid, grid)); }), 7.5, 7.5 / std::cosh(0.5),
                  std::tanh(0.5), 1e-6);

  // For one count y, the best q = N(m, v) has m = y − r and 1/v = 1 + r, with the rate r = exp(m + v/2).
  const Svgp poisson(SquaredExponential<>{}, Poisson{});
  const Model<double> count = kept("poisson", [&] { return poisson.fit(observe(column({0}), column({3}))); });
  const double v = count.variance(column({0}))(0);
  const double rate = std::exp(at(count, 0) + v / 2);
  CHECK(relative_error(column({at(count, 0), 1 / v}), column({3 - rate, 1 + rate})) < 1e-4);
}

TEST_CASE("kept files of sums", "[io]") {
  constexpr double noise = 30;
  // Bayesian linear regression on features Φ(X), whose prior variances are 1.
  const auto check = [&](const std::string& name, const SpectralKernel<>& kernel, Index dimension,
                         const auto& features_of) {
    CAPTURE(name);
    MatrixXd X(dimension == 2 ? 12000 : 100, dimension);  // so many rows that a box keeps moments
    for (Index i = 0; i < X.size(); ++i) X(i) = std::pow(std::sin(0.37 * static_cast<double>(i * i % 1009)), 2);
    if (dimension == 3) X.rowwise().normalize();
    const VectorXd y = (3 * X.col(0) - X.col(1)).array().sin();
    const GaussianProcess estimator(kernel, {.noise_variance = noise, .solver = Solver::spectral});
    const Model<double> model = kept(name, [&] { return estimator.fit(observe(X, y)); });
    const MatrixXd Phi = features_of(X);
    const Eigen::LLT<MatrixXd> precision(MatrixXd::Identity(Phi.cols(), Phi.cols()) + Phi.transpose() * Phi / noise);
    const MatrixXd seen = Phi.topRows(5);
    CHECK(relative_error(model.predict(X.topRows(5)), seen * precision.solve(Phi.transpose() * y / noise)) < 1e-8);
    CHECK(relative_error(model.covariance(X.topRows(5)), seen * precision.solve(seen.transpose())) < 1e-8);
  };
  // Products of sin kπx for negative k and of cos kπx for the others, with λ = 1 / (1 + μ).
  const auto waves = [](const std::vector<int>& numbers) {
    return [numbers](const MatrixXd& X) {
      const auto wave = [&](Index axis, int k) -> Eigen::ArrayXd {
        return (k == 0 ? 1 : std::sqrt(2)) * (pi * (k * X.col(axis).array() + (k < 0 ? 0.5 : 0))).cos();
      };
      MatrixXd Phi(X.rows(), numbers.size() * numbers.size());
      Index column = 0;
      for (const int j : numbers) {
        for (const int k : numbers)
          Phi.col(column++) = wave(0, j) * wave(1, k) / std::sqrt(1 + pi * pi * (j * j + k * k));
      }
      return Phi;
    };
  };
  const SobolevDecay first{.order = 1};
  check("dirichlet", {DirichletBox({0, 0}, {1, 1}), first, {.modes = 4}}, 2, waves({-1, -2, -3, -4}));
  check("neumann", {NeumannBox({0, 0}, {1, 1}), first, {.modes = 3}}, 2, waves({0, 1, 2, 3}));
  check("torus", {Torus({0, 0}, {2, 2}), first, {.modes = 2}}, 2, waves({-2, -1, 0, 1, 2}));
  // The harmonics of degree 1 are √3 x_i, with λ = 1/3.
  check("sphere", {Sphere(), first, {.modes = 1}}, 3,
        [](const MatrixXd& X) { return MatrixXd((MatrixXd(X.rows(), 4) << X, VectorXd::Ones(X.rows())).finished()); });
}

}  // namespace mercer::test::kept_files
