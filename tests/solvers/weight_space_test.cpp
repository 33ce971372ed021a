#include <mercer/estimators/exact.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <numbers>
#include <tuple>

#include "support/data.hpp"
#include "support/test.hpp"
#include "support/textbook.hpp"

namespace mercer::test::weights {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Spectral = SpectralKernel<double>;

VectorXd wave(const MatrixXd& X) { return (3 * X.array() + 0.3).sin().rowwise().sum(); }
VectorXd noisy_wave(const MatrixXd& X) { return wave(X) + 0.1 * random_normal(X.rows(), 1, 9); }

Spectral unit_kernel(int domain, Index d, Index modes, double order = 2.5) {
  const VectorXd lower = VectorXd::Zero(d);
  const VectorXd upper = VectorXd::Ones(d);
  const SobolevDecay decay{.order = order, .length_scale = 0.3};
  if (domain == 0) return Spectral(Torus(lower, upper), decay, {.modes = modes / 2});
  if (domain == 1) return Spectral(DirichletBox(lower, upper), decay, {.modes = modes});
  return Spectral(NeumannBox(lower, upper), decay, {.modes = modes});
}

/// Ψ√Λ.
MatrixXd whitened(const Spectral& kernel, const Rows<double>& rows) {
  MatrixXd Psi(rows.size(), kernel.eigenvalues().size());
  for (const auto& [start, block] : rows) {
    kernel.node().features(block.dimension())->fill(block, Psi.middleRows(start, block.size()));
  }
  return Psi * kernel.eigenvalues().cwiseSqrt().asDiagonal();
}

MatrixXd whitened(const Spectral& kernel, const MatrixXd& X) {
  return whitened(kernel, Functionals<double>(SharedMatrix<double>::of(X)));
}

Textbook by_definition(const Spectral& kernel, const Observations<>& data, double noise, const MatrixXd& Q,
                       const MatrixXd& H = {}, const MatrixXd& H_Q = {}) {
  const Extended A = whitened(kernel, data.rows()).transpose().cast<long double>();
  const Extended B = whitened(kernel, Q).transpose().cast<long double>();
  Extended C = A.transpose().lazyProduct(A);
  C.diagonal() += data.noise(noise).cast<long double>();
  return textbook(C, B.transpose().lazyProduct(A), B.transpose().lazyProduct(B), data.values(), H, H_Q);
}

/// Mean and variance from the normal equations of explicit features.
std::pair<VectorXd, VectorXd> by_features(const Spectral& kernel, const Observations<>& data, double noise,
                                          const MatrixXd& Q) {
  const VectorXd weights = data.noise(noise).cwiseSqrt().cwiseInverse();
  const MatrixXd Phi = weights.asDiagonal() * whitened(kernel, data.rows());
  MatrixXd L = MatrixXd::Identity(Phi.cols(), Phi.cols());
  linalg::add_lower_product<double>(L, 1, Phi.transpose(), Phi);
  REQUIRE(linalg::factor_cholesky<double>(L));
  MatrixXd b = linalg::product<double>(Phi.transpose(), weights.cwiseProduct(data.values()).eval());
  MatrixXd V = whitened(kernel, Q).transpose();
  linalg::solve_columns<double>(L, linalg::Triangle::lower, b);
  linalg::solve_columns<double>(L, linalg::Triangle::lower, V);
  return {linalg::product<double>(V.transpose(), b), V.colwise().squaredNorm().transpose()};
}

/// `count` points on each side of the square from `lower` to `upper`.
MatrixXd square(Index count, double lower, double upper) {
  const VectorXd t = VectorXd::LinSpaced(count + 1, lower, upper);
  MatrixXd B(4 * count, 2);
  B << t.head(count), VectorXd::Constant(count, lower), VectorXd::Constant(count, upper), t.head(count), t.tail(count),
      VectorXd::Constant(count, upper), VectorXd::Constant(count, lower), t.tail(count);
  return B;
}

TEST_CASE("every solver agrees with explicit features on every box", "[weights]") {
  const int domain = GENERATE(0, 1, 2);
  const Index d = GENERATE(1, 2, 3);
  const Spectral kernel = unit_kernel(domain, d, d == 1 ? 300 : d == 2 ? 24 : 8, 3.5);
  const MatrixXd X = random_uniform(500, d, 1);
  const MatrixXd Q = random_uniform(300, d, 2);
  const Observations data =
      observe(X, noisy_wave(X)) + observe(identity() - 0.01 * laplacian(), 1 - X.array(), wave(X));
  const auto [mean, variance] = by_features(kernel, data, 0.01, Q);
  for (const Solver solver : {Solver::dense, Solver::spectral, Solver::iterative, Solver::automatic}) {
    CAPTURE(domain, d, solver);
    const Model model =
        GaussianProcess(kernel, {.noise_variance = 0.01, .solver = solver, .tolerance = 1e-10}).fit(data);
    CHECK(relative_error(model.predict(Q), mean) < 1e-7);
    CHECK(relative_error(model.variance(Q.topRows(5)), variance.head(5)) < 1e-7);
    CHECK((solver == Solver::automatic || model.report().solver == solver));
  }
}

TEST_CASE("pooled, weighted and exact rows with a trend follow the definition", "[weights]") {
  const Index modes = GENERATE(6, 16, 26);
  const bool has_trend = GENERATE(false, true);
  const std::size_t memory = modes == 26 ? 4'000'000 : 0;  // too little for a factor of all the modes
  CAPTURE(modes, has_trend);
  const Spectral kernel = unit_kernel(2, 2, modes);
  const MatrixXd X = random_uniform(130, 2, 3);
  const MatrixXd Q = random_uniform(7, 2, 4);
  const VectorXd y = noisy_wave(X);
  VectorXd own = 0.05 * random_uniform(20, 1, 5);
  own(3) = 0;
  const Observations first =
      observe(X.topRows(90), y.head(90)) + observe(X.middleRows(90, 5), y.segment(90, 5)).exact();
  const Observations second = observe(X.middleRows(95, 20), y.segment(95, 20)).with_noise(own) +
                              observe(partial(1), X.bottomRows(15), y.tail(15)).with_noise(0.5);
  const Observations data = first + second;
  MatrixXd H(130, 3);
  H << VectorXd::Ones(130), X;
  H.bottomRows(15).rowwise() = Eigen::RowVector3d(0, 0, 1);
  MatrixXd H_Q(7, 3);
  H_Q << VectorXd::Ones(7), Q;
  const Textbook expected = by_definition(kernel, data, 0.02, Q, has_trend ? H : MatrixXd(), H_Q);

  const GaussianProcess estimator(kernel, {.noise_variance = 0.02,
                                           .trend = has_trend ? Trend::linear : Trend::none,
                                           .solver = Solver::spectral,
                                           .tolerance = 1e-11,
                                           .memory_limit = memory});
  for (const Model<>& model : {estimator.fit(data), estimator.fit(first).update(second)}) {
    CHECK(relative_error(model.predict(Q), expected.mean) < 1e-8);
    CHECK(relative_error(model.covariance(Q), expected.covariance) < 1e-8);
    const Estimate likelihood = model.log_marginal_likelihood_estimate();
    CHECK((likelihood.standard_error > 0) == (memory > 0));
    CHECK(std::abs(likelihood.value - expected.log_likelihood) < 1e-7 + 4 * likelihood.standard_error);
    const LeaveOneOut left_out = model.leave_one_out(data);
    CHECK(relative_error(left_out.mean, expected.left_out_mean) < 1e-7);
    CHECK(relative_error(left_out.variance, expected.left_out_variance) < 1e-7);
    CHECK_ERROR(InvalidInput, "sums", model.refit(y));
  }

  // The standard error of a sample covariance is at most √(2 / count) of the largest variance.
  const Model model = estimator.fit(data);
  const Index count = memory > 0 ? 100 : 2000;
  const MatrixXd draws = model.sample(Q, count, 1).colwise() - expected.mean;
  CHECK(relative_error(draws.lazyProduct(draws.transpose()) / count, expected.covariance) < 4 * std::sqrt(2.0 / count));
  CHECK(relative_error(model.sample(X.middleRows(90, 5), 1, 1), y.segment(90, 5)) < 1e-9);
}

TEST_CASE("a small block of boundary values beside many samples keeps the fast path", "[weights]") {
  // u = exp(x₀) sin(x₁) + x₀² has Δu = 2.
  const auto u = [](const MatrixXd& X) -> VectorXd {
    return X.col(0).array().exp() * X.col(1).array().sin() + X.col(0).array().square();
  };
  const Spectral kernel(DirichletBox({-0.5, -0.5}, {1.5, 1.5}),
                        SobolevDecay{.order = 5, .length_scale = 0.3, .variance = 100}, {.modes = 36});
  const MatrixXd X = random_uniform(6400, 2, 1);
  const MatrixXd B = square(100, 0, 1);
  const MatrixXd Q = random_uniform(50, 2, 2);
  const Observations inside = observe(laplacian(), X, VectorXd::Constant(6400, 2) + 0.01 * random_normal(6400, 1, 3));
  const Observations edge = observe(B, u(B));
  const GaussianProcess estimator(kernel, {.noise_variance = 1e-4});
  const Model exact = estimator.fit(inside + edge.exact());
  CHECK(exact.report().solver == Solver::spectral);
  CHECK(relative_error(exact.predict(B), u(B)) < 1e-8);
  CHECK(((exact.predict(Q) - u(Q)).array().abs() < 5 * exact.variance(Q).array().sqrt()).all());
  CHECK(relative_error(estimator.fit(inside + edge.with_noise(1e-16)).predict(B), u(B)) < 1e-7);
  const Observations pooled = inside + edge;
  CHECK(relative_error(estimator.fit(pooled).predict(Q), by_features(kernel, pooled, 1e-4, Q).first) < 1e-6);
}

TEST_CASE("variable coefficients go through explicit features", "[weights]") {
  const Threads threads(GENERATE(1, 2));
  const Spectral kernel = unit_kernel(1, 2, 7);
  const MatrixXd X = random_uniform(GENERATE(1, 4801), 2, 1);
  const Operator op = coefficient([](const auto& x) { return 1 + x(1); }) * partial(0) + identity();
  const Observations data = observe(op, X, noisy_wave(X));
  const MatrixXd Q = random_uniform(9, 2, 2);
  const Model model = GaussianProcess(kernel, {.noise_variance = 0.01, .solver = Solver::spectral}).fit(data);
  CHECK(relative_error(model.predict(Q), by_features(kernel, data, 0.01, Q).first) < 1e-9);
}

TEST_CASE("a wide gap and almost no noise lose no accuracy", "[weights]") {
  // Each point is seen 400 times, so the answer is that for one copy with a 400th of the noise.
  const Spectral kernel = unit_kernel(2, 1, 200, 1);
  const MatrixXd X = 0.3 * VectorXd::LinSpaced(40, 0, 1);
  const MatrixXd Q = random_uniform(20, 1, 2);
  const double noise = GENERATE(1e-4, 1e-9, 1e-18);
  CAPTURE(noise);
  const Textbook expected = by_definition(kernel, observe(X, wave(X)), noise / 400, Q);
  const Model model =
      GaussianProcess(kernel, {.noise_variance = noise}).fit(observe(X.replicate(400, 1), wave(X).replicate(400, 1)));
  CHECK(relative_error(model.predict(Q), expected.mean) < 1e-7);
  CHECK(relative_error(model.covariance(Q), expected.covariance) < 1e-7);
}

TEST_CASE("a large mean does not cancel the likelihood", "[weights]") {
  const Spectral kernel = unit_kernel(1, 2, 20);
  const MatrixXd X = random_uniform(20000, 2, 1);
  const VectorXd shifted = noisy_wave(X).array() + 1e7;
  const GaussianProcess estimator(kernel, {.noise_variance = 0.01, .trend = Trend::constant});
  CHECK(relative_error(estimator.fit(observe(X, shifted)).log_marginal_likelihood(),
                       estimator.fit(observe(X, shifted.array() - 1e7)).log_marginal_likelihood()) < 1e-9);
}

TEST_CASE("interpolation is accurate where the Gram matrix is singular to rounding", "[weights]") {
  // A function in the span of the rows is its own interpolant, and these have a condition number of about 1e18.
  const Spectral kernel(Torus(0, 1), SobolevDecay{.order = 5, .length_scale = 1}, {.modes = 100});
  const MatrixXd X = (VectorXd::LinSpaced(24, 0, 23) + 0.5 * random_uniform(24, 1, 1)) / 24;
  const MatrixXd Q = random_uniform(30, 1, 2);
  const MatrixXd source = X.topRows(1);
  const Model model = MinNormInterpolator(kernel).fit(observe(X, kernel(X, source)));
  CHECK(model.report().rank == 24);
  CHECK(relative_error(model.predict(Q), kernel(Q, source)) < 1e-13);
  const VectorXd rough = random_normal(24, 1, 3);
  CHECK(relative_error(model.refit(rough).predict(X), rough) < 1e-6);
}

TEST_CASE("exact rows that cannot be met say why", "[weights][F11][F12]") {
  const MinNormInterpolator estimator(unit_kernel(1, 1, 8), {.solver = Solver::spectral});
  const VectorXd x = column({0.1, 0.4, 0.4, 0.8});
  CHECK(relative_error(estimator.fit(observe(x, column({1, 2, 2, 3}))).predict(x), column({1, 2, 2, 3})) < 1e-12);
  CHECK_ERROR(InvalidInput, "rows 1 and 2 are duplicates", estimator.fit(observe(x, column({1, 2, 2.5, 3}))));
  CHECK(estimator.fit(observe(column({0, 0.5, 1}), column({0, 1, 1e-16}))).report().rank == 1);
  CHECK_ERROR(InvalidInput, "larger box", estimator.fit(observe(column({0, 0.5, 1}), column({0, 1, 0.1}))));
  CHECK_ERROR(InvalidInput, "more exact conditions",
              estimator.fit(observe(random_uniform(9, 1, 1), random_normal(9, 1, 2))));
  // 1, cos and sin at points half a period apart: a square system, whose third row follows from the others.
  const MinNormInterpolator periodic(Spectral(Torus(0, 1), SobolevDecay{}, {.modes = 1}));
  CHECK_ERROR(NumericalError, "singular", periodic.fit(observe(column({0, 0.5, 1}), column({1, 2, 3}))));
}

TEST_CASE("iterations that stop early are an error", "[weights][F23]") {
  const MatrixXd X = 0.5 * random_uniform(3000, 2, 1);
  CHECK_ERROR(NumericalError, "converge",
              SobolevRidge(unit_kernel(2, 2, 40, 1.5), {.gamma = 1e-7, .solver = Solver::spectral, .max_iterations = 2})
                  .fit(observe(X, wave(X))));
}

TEST_CASE("GCV from sums finds the gamma of the dense solver", "[weights]") {
  const Index modes = GENERATE(12, 35);
  const bool mixed = GENERATE(false, true);
  CAPTURE(modes, mixed);
  const Spectral kernel = unit_kernel(2, 2, modes, 2);
  const MatrixXd X = random_uniform(250, 2, 1);
  const MatrixXd B = random_uniform(6, 2, 2);
  Observations data = observe(X, noisy_wave(X));
  if (mixed) data += observe(B, wave(B)).exact();
  const auto gamma = [&](Solver solver) {
    return SobolevRidge(kernel, {.trend = mixed ? Trend::linear : Trend::none, .solver = solver})
        .fit(data)
        .report()
        .gamma;
  };
  // Each search is good to 1%; with many modes the traces come from probes.
  CHECK(relative_error(gamma(Solver::spectral), gamma(Solver::dense)) < (modes == 12 ? 0.03 : 0.3));
}

TEST_CASE("GCV finds the minimum that keeps fine detail", "[weights]") {
  // With more modes than are searched exactly, and with detail in modes that have 1e-17 of the largest eigenvalue.
  const auto [modes, order, wave_number] =
      GENERATE(std::tuple<Index, double, int>{1250, 2, 600}, std::tuple<Index, double, int>{120, 4.5, 90});
  CAPTURE(modes);
  const VectorXd x = random_uniform(10 * modes, 1, 1);
  const VectorXd truth = wave(x).array() + 0.5 * (wave_number * std::numbers::pi * x).array().cos();
  const VectorXd y = truth + 0.1 * random_normal(x.size(), 1, 2);
  const SobolevRidge ridge(unit_kernel(2, 1, modes, order));
  // Least squares on all the modes has the mean square error 0.1² / 10, and leaving the detail out 0.5² / 2.
  for (const Model<>& model : {ridge.fit(observe(x, y)), ridge.accumulator().add(observe(x, y)).fit()}) {
    CHECK((model.predict(x) - truth).array().square().mean() < 1.4 * 0.001);
  }
}

TEST_CASE("a ridge with no penalty and more rows than modes is least squares", "[weights]") {
  const Spectral kernel = unit_kernel(2, 1, 9);
  const MatrixXd X = random_uniform(200, 1, 1);
  const VectorXd y = noisy_wave(X);
  const VectorXd residual = y - SobolevRidge(kernel, {.gamma = 0}).fit(observe(X, y)).predict(X);
  CHECK(kernel.features(X).transpose().lazyProduct(residual).norm() < 1e-12 * y.norm());
  CHECK_ERROR(InvalidInput, "exact", SobolevRidge(kernel, {.gamma = 0}).accumulator().add(observe(X, y)).fit());
}

TEST_CASE("the satellite temperatures give their reference predictions", "[weights]") {
  const auto train = load_or_skip("heaton_satellite_train");
  const auto held_out = load_or_skip("heaton_satellite_test");
  if (!train || !held_out) return;
  const MatrixXd X = train->columns({"lon", "lat"});
  const MatrixXd Q = held_out->columns({"lon", "lat"});
  const VectorXd y = train->column("temp");
  const VectorXd lower = X.colwise().minCoeff().cwiseMin(Q.colwise().minCoeff());
  const VectorXd upper = X.colwise().maxCoeff().cwiseMax(Q.colwise().maxCoeff());
  const Spectral kernel(NeumannBox(lower, upper), SobolevDecay{.order = 1.5, .length_scale = 1}, {.modes = {250, 150}});
  const Model model = SobolevRidge(kernel, {.gamma = 1e-7, .trend = Trend::known(y.mean())}).fit(observe(X, y));
  const VectorXd mean = model.predict(Q);
  CAPTURE(model.report());
  // From explicit features in NumPy, by conjugate gradients to a relative residual of 1e-12.
  CHECK(relative_error(mean.head(3), column({47.5267888, 46.5539484, 46.1973612})) < 1e-7);
  CHECK(relative_error((mean - held_out->column("temp")).norm() / std::sqrt(Q.rows()), 1.47156128) < 1e-7);
}

TEST_CASE("a loose first pass is refined when the system amplifies its errors", "[weights]") {
  // Each point is seen 300 times, so the answer is that for one copy.
  const Spectral kernel = unit_kernel(2, 2, 40, 2);
  const MatrixXd X = 0.6 * random_uniform(1000, 2, 1);
  const MatrixXd Q = random_uniform(20, 2, 2);
  const VectorXd y = noisy_wave(X);
  const Model model = SobolevRidge(kernel, {.gamma = 1e-7, .solver = Solver::iterative})
                          .fit(observe(X.replicate(300, 1), y.replicate(300, 1)));
  CHECK(model.report().residual <= 1e-8);
  CHECK(relative_error(model.predict(Q), by_features(kernel, observe(X, y), 1e-4, Q).first) < 1e-6);
}

TEST_CASE("single precision sums in double", "[weights][F3]") {
  const Eigen::MatrixXf X = random_uniform<float>(30000, 2, 1);
  const Eigen::VectorXf y = noisy_wave(X.cast<double>()).cast<float>();
  const Eigen::MatrixXf Q = X.topRows(300);
  const SpectralKernel<float> kernel(NeumannBox({0, 0}, {1, 1}), SobolevDecay{.order = 2.5, .length_scale = 0.3},
                                     {.modes = 24});
  const Model single = SobolevRidge(kernel, {.gamma = 1e-6, .trend = Trend::linear}).fit(observe(X, y));
  const Model wide = SobolevRidge(unit_kernel(2, 2, 24), {.gamma = 1e-6, .trend = Trend::linear})
                         .fit(observe(X.cast<double>(), y.cast<double>()));
  CHECK(relative_error(single.predict(Q), wide.predict(Q.cast<double>())) < 1e-4);
  CHECK(relative_error(single.variance(Q), wide.variance(Q.cast<double>())) < 1e-4);
}

}  // namespace mercer::test::weights
